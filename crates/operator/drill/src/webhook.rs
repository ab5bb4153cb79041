//! Posting a signed webhook as its gateway would.

use http::{Method, Request};
use shiponce_gateways::{Endpoint, Outgoing};
use shiponce_service::http_client::{self, Body};
use url::{Url, form_urlencoded};

/// Posts to `target` as it is or, if it has no path, to the endpoint's path there.
pub fn post(target: &Url, endpoint: &Endpoint, outgoing: &Outgoing) -> http::Result<Request<Body>> {
    let mut url = target.clone();
    if url.path() == "/" {
        url.set_path(&endpoint.path());
    }
    if !outgoing.query.is_empty() {
        let pairs = form_urlencoded::parse(outgoing.query.as_bytes());
        url.query_pairs_mut().extend_pairs(pairs);
    }
    let mut request = http_client::request(Method::POST, &url);
    for (name, value) in &outgoing.headers {
        request = request.header(name, value);
    }
    request.body(outgoing.body.clone().into())
}
