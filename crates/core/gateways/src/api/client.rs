//! What a gateway's `api.rs` makes its requests with, and reads the responses with.

use std::{cell::Cell, sync::Arc, time::Duration};

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta};
use http::{Request, Response, header};
use secrecy::ExposeSecret;
use shiponce_domain::Time;
use url::Url;

use super::{
    error::{ApiError, Result},
    evidence::Evidence,
    settings::Credentials,
};
use crate::{
    Endpoint,
    json::{Object, list_items},
};

const MAX_QUOTED_CHARACTERS: usize = 200;

/// The network and the clock.
#[async_trait(?Send)]
pub trait Transport {
    /// Sends the request within the rate limit. Only a 2xx, a 400 or a 404 is returned as a
    /// response, because only the gateway's own code can tell what those mean.
    async fn send(&self, rate: Rate, request: Request<String>) -> Result<Response<String>>;

    fn now(&self) -> Time;
}

/// At most `count` requests for `resource` in any `period`.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub resource: &'static str,
    pub count: u32,
    pub period: Duration,
}

/// One account at one gateway.
pub(crate) struct Client {
    pub endpoint: Arc<Endpoint>,
    pub(super) origin: Url,
    pub(super) credentials: Credentials,
    pub(super) transport: Box<dyn Transport>,
    /// How far the gateway's clock was ahead of ours, in its last response.
    pub(super) clock_lead: Cell<TimeDelta>,
}

impl Client {
    /// The account's key, which is empty where the gateway has only a secret.
    pub fn key(&self) -> &str {
        let key = self.credentials.key.as_ref();
        key.map_or("", |key| key.expose_secret())
    }

    pub fn secret(&self) -> &str {
        self.credentials.secret.expose_secret()
    }

    pub fn now(&self) -> Time {
        self.transport.now()
    }

    pub fn url(&self, path: &[&str], query: &[(&str, &str)]) -> Url {
        let mut url = self.origin.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    pub async fn send(
        &self,
        rate: Rate,
        request: http::Result<Request<String>>,
    ) -> Result<Response<String>> {
        let request = request
            .map_err(|error| ApiError::Unreachable(format!("cannot build the request: {error}")))?;
        let response = self.transport.send(rate, request).await?;
        let date = response.headers().get(header::DATE);
        if let Some(date) =
            date.and_then(|date| DateTime::parse_from_rfc2822(date.to_str().ok()?).ok())
        {
            self.clock_lead.set(date.to_utc() - self.now());
        }
        Ok(response)
    }

    /// A subscription as it stood when it was asked for. By the gateway's clock that was in this second
    /// at the earliest, so an event of any earlier second is stale.
    pub fn subscription_evidence(&self, subscription: &str, asked_at: Time) -> Evidence {
        let fetched_at = (asked_at + self.clock_lead.get()).timestamp();
        Evidence::default()
            .with("subscription", subscription)
            .with("fetched_at", &fetched_at.to_string())
            .with("asked_at", &format!("\"{}\"", asked_at.to_rfc3339()))
    }

    pub fn failure(&self, what: &str, response: &Response<String>) -> ApiError {
        failure(&self.credentials, what, response)
    }
}

/// Quotes the gateway's message, without any key that it repeats.
pub(super) fn failure(
    credentials: &Credentials,
    what: &str,
    response: &Response<String>,
) -> ApiError {
    let body = Object::parse(response.body()).unwrap_or_default();
    let error = body.object("error").or(body);
    let mut message = ["message", "description", "msg"]
        .map(|name| error.text(name))
        .concat();
    for secret in [&credentials.secret].into_iter().chain(&credentials.key) {
        message = message.replace(secret.expose_secret(), "…");
    }
    let message: String = message.chars().take(MAX_QUOTED_CHARACTERS).collect();
    ApiError::Failed {
        what: what.to_owned(),
        answer: format!("{} {message:?}", response.status().as_u16()),
    }
}

pub(crate) fn object(text: &str) -> Result<Object<'_>> {
    Object::parse(text).map_err(|_| ApiError::Unexpected("it is not a JSON object".to_owned()))
}

/// A list that is missing is an error, or a wrong answer would pass for an empty window.
pub(crate) fn list_in<'a>(reply: &Object<'a>, name: &str) -> Result<Vec<Object<'a>>> {
    let items = reply.raw(name).and_then(list_items);
    items.ok_or_else(|| ApiError::Unexpected(format!("it has no list `{name}`")))
}

/// Whether an id can stand in a URL's path.
pub(crate) fn is_segment(id: &str) -> bool {
    !matches!(id, "" | "." | "..")
}
