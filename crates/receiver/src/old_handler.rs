//! Passing a request to the shop's old handler as it came, and bringing back the answer.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::{body::Body, response::Response};
use bytes::Bytes;
use http::{HeaderMap, Request, Uri, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

use crate::{metrics, webhook::Webhook};

pub(crate) const DEADLINE: Duration = Duration::from_secs(25);
const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
/// A forward outlives its client, so a handler that hangs would otherwise use up every socket.
const MAX_FORWARDS: usize = 512;
const MAX_ANSWER_BYTES: usize = 1 << 20;
/// These describe one connection, not the message.
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "expect",
];

type HttpClient = Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

/// hyper's client adds no header, follows no redirect and reads no proxy setting.
pub(crate) struct OldHandler {
    client: OnceLock<HttpClient>,
    room: Semaphore,
}

impl Default for OldHandler {
    fn default() -> Self {
        Self {
            client: OnceLock::new(),
            room: Semaphore::new(MAX_FORWARDS),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unanswered {
    /// It may still be at work.
    #[error("no answer within {DEADLINE:?}")]
    TimedOut,
    #[error("{0}")]
    Unreachable(String),
}

impl OldHandler {
    pub async fn forward(&self, webhook: &Webhook) -> Result<Response, Unanswered> {
        let response = self.exchange(webhook).await;
        let result = match &response {
            Ok(response) if response.status().is_success() => "accepted",
            Ok(_) => "refused",
            Err(error) => {
                tracing::warn!(%error, "the old handler did not answer");
                "unanswered"
            }
        };
        metrics::forwards(&webhook.endpoint, result).increment(1);
        response
    }

    async fn exchange(&self, webhook: &Webhook) -> Result<Response, Unanswered> {
        let _room = self.room.try_acquire().map_err(|_| {
            Unanswered::Unreachable(format!("it already has {MAX_FORWARDS} requests"))
        })?;
        let deadline = Instant::now() + DEADLINE;
        let request =
            request(webhook).map_err(|error| Unanswered::Unreachable(error.to_string()))?;
        let response = timeout_at(deadline, self.client.get_or_init(client).request(request)).await;
        let response = response
            .map_err(|_| Unanswered::TimedOut)?
            .map_err(|error| {
                Unanswered::Unreachable(
                    std::error::Error::source(&error)
                        .map_or(error.to_string(), ToString::to_string),
                )
            })?;
        let (mut head, body) = response.into_parts();
        strip_hop_by_hop(&mut head.headers);
        head.headers.remove(header::CONTENT_LENGTH);
        // The status is what counts. Losing a 2xx to a broken body would have the event handled twice.
        let body = timeout_at(deadline, Limited::new(body, MAX_ANSWER_BYTES).collect()).await;
        let body = body
            .ok()
            .and_then(Result::ok)
            .map(|whole| whole.to_bytes())
            .unwrap_or_default();
        Ok(Response::from_parts(head, Body::from(body)))
    }
}

fn client() -> HttpClient {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_DEADLINE));
    #[allow(
        deprecated,
        reason = "sqlx and lapin link ring, and one provider is enough"
    )]
    let ring = || Arc::new(rustls::crypto::ring::default_provider());
    let tls = HttpsConnectorBuilder::new().with_provider_and_native_roots(ring()).unwrap_or_else(|error| {
        tracing::warn!(%error, "found no root certificates, so only http:// handlers can be reached");
        let tls = rustls::ClientConfig::builder_with_provider(ring()).with_safe_default_protocol_versions();
        let tls =
            tls.expect("ring has TLS 1.2 and 1.3").with_root_certificates(rustls::RootCertStore::empty());
        HttpsConnectorBuilder::new().with_tls_config(tls.with_no_client_auth())
    });
    // A connection for each request: one that the handler closed while idle would cost a 502.
    let connector = tls.https_or_http().enable_http1().wrap_connector(tcp);
    Client::builder(TokioExecutor::new())
        .pool_max_idle_per_host(0)
        .build(connector)
}

fn request(
    Webhook {
        endpoint,
        head,
        body,
    }: &Webhook,
) -> http::Result<Request<Full<Bytes>>> {
    let target = endpoint.forward_to.clone().unwrap_or_default();
    let uri: Uri = match (head.uri.query(), target.query()) {
        (None, _) => target,
        (Some(query), None) => format!("{target}?{query}").parse()?,
        (Some(query), Some(_)) => format!("{target}&{query}").parse()?,
    };
    let mut request = Request::builder()
        .method(head.method.clone())
        .uri(uri)
        .body(Full::new(body.clone()))?;
    let headers = request.headers_mut();
    headers.clone_from(&head.headers);
    strip_hop_by_hop(headers);
    // `Host` must name the handler, or a shared ingress would send the request back here.
    if let Some(host) = headers.remove(header::HOST) {
        headers.entry("x-forwarded-host").or_insert(host);
    }
    Ok(request)
}

fn strip_hop_by_hop(headers: &mut HeaderMap) {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
}
