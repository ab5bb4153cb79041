//! A request to an endpoint, kept whole so that it can be verified and passed on.

use bytes::Bytes;
use http::request::Parts;

use crate::routes::Route;

pub(crate) struct Webhook {
    pub route: Route,
    pub head: Parts,
    pub body: Bytes,
}

impl Webhook {
    pub fn traceparent(&self) -> Option<&str> {
        self.head.headers.get("traceparent")?.to_str().ok()
    }
}
