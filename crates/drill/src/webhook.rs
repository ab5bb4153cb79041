//! Posting a signed webhook as its gateway would.

use shiponce_gateways::{Endpoint, Outgoing};
use shiponce_http_client::{Call, Client};
use url::{Url, form_urlencoded};

/// Posts to `target` as it is or, if it has no path, to the endpoint's path there.
pub fn post<'a>(
    client: &'a Client,
    target: &Url,
    endpoint: &Endpoint,
    outgoing: &Outgoing,
) -> Call<'a> {
    let mut url = target.clone();
    if url.path() == "/" {
        url.set_path(&endpoint.path());
    }
    if !outgoing.query.is_empty() {
        let pairs = form_urlencoded::parse(outgoing.query.as_bytes());
        url.query_pairs_mut().extend_pairs(pairs);
    }
    let mut call = client.post(url).body(outgoing.body.clone());
    for (name, value) in &outgoing.headers {
        call = call.header(name, value);
    }
    call
}
