//! Passing a request to the shop's old handler as it came, and bringing back the answer.

use std::{error::Error as _, time::Duration};

use axum::response::Response;
use http::{HeaderMap, Request, Uri, header};
use shiponce_service::http_client::{Body, Client, Error, Limits};

use crate::webhook::Webhook;

pub(crate) const DEADLINE: Duration = Duration::from_secs(25);
const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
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

pub(crate) struct OldHandler {
    client: Client,
}

impl Default for OldHandler {
    fn default() -> Self {
        Self {
            client: Client::direct(Limits {
                connect_deadline: CONNECT_DEADLINE,
                deadline: DEADLINE,
                max_reply_bytes: MAX_ANSWER_BYTES,
            }),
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

impl From<Error> for Unanswered {
    fn from(error: Error) -> Self {
        match (&error, error.source()) {
            (Error::TimedOut(_), _) => Self::TimedOut,
            (_, Some(cause)) => Self::Unreachable(cause.to_string()),
            (_, None) => Self::Unreachable(error.to_string()),
        }
    }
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
        webhook.route.meter.forwards(result).increment(1);
        response
    }

    async fn exchange(&self, webhook: &Webhook) -> Result<Response, Unanswered> {
        let request = request(webhook).map_err(Error::Invalid)?;
        let (mut head, body) = self.client.send(request).await?.into_parts();
        strip_hop_by_hop(&mut head.headers);
        head.headers.remove(header::CONTENT_LENGTH);
        // The status is what counts. Losing a 2xx to a broken body would have the event handled twice.
        Ok(Response::from_parts(head, body.unwrap_or_default().into()))
    }
}

fn request(webhook: &Webhook) -> http::Result<Request<Body>> {
    let Webhook { route, head, body } = webhook;
    let target = route.endpoint.forward_to.clone().unwrap_or_default();
    let uri: Uri = match (head.uri.query(), target.query()) {
        (None, _) => target,
        (Some(query), None) => format!("{target}?{query}").parse()?,
        (Some(query), Some(_)) => format!("{target}&{query}").parse()?,
    };
    let mut request = Request::builder()
        .method(head.method.clone())
        .uri(uri)
        .body(Body::from(body.clone()))?;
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
