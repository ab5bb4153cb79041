//! A request to an endpoint, kept whole so that it can be verified and passed on.

use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use shiponce_gateways::Endpoint;

pub(crate) struct Webhook {
    pub endpoint: Arc<Endpoint>,
    pub head: Parts,
    pub body: Bytes,
}

impl Webhook {
    pub fn traceparent(&self) -> Option<&str> {
        self.head.headers.get("traceparent")?.to_str().ok()
    }
}
