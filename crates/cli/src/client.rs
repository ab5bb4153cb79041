//! Making HTTP requests: test webhooks, and reading a receiver's counters.

use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::{Client, RequestBuilder, Response, StatusCode, redirect::Policy};
use shiponce_gateways::{Endpoint, Outgoing};
use url::Url;

const MAX_ANSWER_BYTES: usize = 4 << 20;

pub fn new(deadline: Duration) -> Result<Client> {
    let builder = || {
        Client::builder()
            .timeout(deadline)
            .redirect(Policy::none())
            .no_proxy()
            .pool_max_idle_per_host(0)
    };
    // A machine with no root certificates can still speak plain HTTP.
    Ok(builder()
        .build()
        .or_else(|_| builder().tls_certs_only([]).build())?)
}

/// Takes `host:port` for `http://host:port`.
pub fn url(text: &str) -> Result<Url> {
    let url: Url = if text.contains("://") {
        text.parse()
    } else {
        format!("http://{text}").parse()
    }?;
    ensure!(
        matches!(url.scheme(), "http" | "https"),
        "expected an http:// or https:// URL"
    );
    Ok(url)
}

/// Posts to `target` as it is or, if it has no path, to the endpoint's path there.
pub fn post(
    client: &Client,
    target: &Url,
    endpoint: &Endpoint,
    outgoing: &Outgoing,
) -> RequestBuilder {
    let mut url = target.clone();
    if url.path() == "/" {
        url.set_path(&endpoint.path());
    }
    if !outgoing.query.is_empty() {
        url.query_pairs_mut()
            .extend_pairs(url::form_urlencoded::parse(outgoing.query.as_bytes()));
    }
    let request = client.post(url).body(outgoing.body.clone());
    outgoing
        .headers
        .iter()
        .fold(request, |request, (name, value)| {
            request.header(name, value)
        })
}

pub async fn answer(request: RequestBuilder) -> Result<(StatusCode, String)> {
    // The URL may hold PayU's token.
    let mut response: Response = request.send().await.map_err(reqwest::Error::without_url)?;
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(reqwest::Error::without_url)?
    {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= MAX_ANSWER_BYTES, "the answer is over 4 MiB");
    }
    Ok((
        response.status(),
        String::from_utf8_lossy(&body).into_owned(),
    ))
}
