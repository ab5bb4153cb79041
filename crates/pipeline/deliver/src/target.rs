//! One endpoint, and posting one message to it, signed as Standard Webhooks.

use std::{error::Error as _, time::Duration};

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use chrono::{DateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use http::{HeaderMap, HeaderValue, Request, StatusCode, Uri, header};
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use sha2::{Digest, Sha256};
use shiponce_service::http_client::{Body, Client, Error, Limits, Reply, USER_AGENT};

use crate::posts::DuePost;

const LIMITS: Limits = Limits {
    connect_deadline: Duration::from_secs(5),
    deadline: Duration::from_secs(30),
    max_reply_bytes: 64 << 10,
};
const QUOTED_CHARACTERS: usize = 200;
/// A shorter value in a query, such as the 2 of `v=2`, would be found all over an answer.
const MIN_TOKEN_BYTES: usize = 6;

pub struct Target {
    url: Uri,
    content_type: HeaderValue,
    /// Each key signs, so the endpoint may know any one of them.
    keys: Vec<SecretSlice<u8>>,
    client: Client,
}

#[derive(Debug)]
pub(crate) struct Refusal {
    pub answer: String,
    pub retry_after: Option<Duration>,
    /// If false, the endpoint was not reached, or asked for fewer requests.
    pub may_be_the_messages_fault: bool,
}

impl Target {
    /// Expects the secrets themselves. The error names the setting, and quotes nothing.
    pub fn new(
        url: &str,
        secrets: &[SecretString],
        content_type: &str,
    ) -> Result<Self, &'static str> {
        let keys: Option<Vec<_>> = secrets.iter().map(key).collect();
        Ok(Self {
            url: url.parse().ok().filter(is_usable).ok_or(
                "`deliver_to` must be an http:// or https:// URL with no user or password",
            )?,
            content_type: content_type
                .parse()
                .map_err(|_| "[broker] `content_type` cannot be a header")?,
            keys: keys.ok_or("`secrets` must each be whsec_ and a key in base64")?,
            client: Client::keeping_connections(LIMITS),
        })
    }

    pub(crate) async fn post(&self, post: &DuePost) -> Result<(), Refusal> {
        let reply = match self.request(post) {
            Ok(request) => self.client.send(request).await,
            Err(error) => Err(error.into()),
        };
        match reply {
            Ok(reply) if reply.status().is_success() => Ok(()),
            Ok(reply) => Err(Refusal::of_reply(&reply, &self.url)),
            Err(error) => Err(Refusal::of_error(&error)),
        }
    }

    fn request(&self, post: &DuePost) -> http::Result<Request<Body>> {
        // A message's own id holds dots, which the standard forbids.
        let id = format!("msg_{}", hex::encode(Sha256::digest(&post.message_id)));
        let timestamp = Utc::now().timestamp();
        let signatures: Vec<String> = self
            .keys
            .iter()
            .map(|key| signature(key, &id, timestamp, &post.body))
            .collect();
        let mut request = Request::post(&self.url)
            .header(header::CONTENT_TYPE, &self.content_type)
            .header(header::USER_AGENT, USER_AGENT)
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signatures.join(" "));
        if let Some(traceparent) = &post.traceparent {
            request = request.header("traceparent", traceparent);
        }
        request.body(bytes::Bytes::copy_from_slice(&post.body).into())
    }
}

fn is_usable(url: &Uri) -> bool {
    let is_http = matches!(url.scheme_str(), Some("http" | "https"));
    let has_host_without_login = url
        .authority()
        .is_some_and(|authority| !authority.as_str().contains('@'));
    is_http && has_host_without_login
}

fn key(secret: &SecretString) -> Option<SecretSlice<u8>> {
    let encoded = secret
        .expose_secret()
        .trim_start_matches("whsec_")
        .trim_end_matches('=');
    let key = BASE64_STANDARD_NO_PAD.decode(encoded).ok()?;
    (!key.is_empty()).then(|| key.into())
}

fn signature(key: &SecretSlice<u8>, id: &str, timestamp: i64, body: &[u8]) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key.expose_secret())
        .expect("an HMAC takes a key of any length")
        .chain_update(format!("{id}.{timestamp}."))
        .chain_update(body);
    format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))
}

impl Refusal {
    fn of_reply(reply: &Reply, url: &Uri) -> Self {
        let body = String::from_utf8_lossy(reply.body().as_deref().unwrap_or_default());
        let start: String = without_query(&body, url)
            .chars()
            .take(QUOTED_CHARACTERS)
            .collect();
        let quoted = start.replace(char::is_control, " ");
        let answer = format!("{} {quoted}", reply.status().as_u16());
        Self {
            answer: answer.trim_end().to_owned(),
            retry_after: retry_after(reply.headers(), Utc::now()),
            may_be_the_messages_fault: !matches!(
                reply.status(),
                StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
            ),
        }
    }

    fn of_error(error: &Error) -> Self {
        let causes = std::iter::successors(error.source(), |cause| (*cause).source());
        let never_connected = matches!(error, Error::Unreachable(cause) if cause.is_connect());
        Self {
            answer: causes
                .last()
                .map_or_else(|| error.to_string(), ToString::to_string),
            retry_after: None,
            may_be_the_messages_fault: !never_connected,
        }
    }
}

/// An error page may repeat the URL, whose query may hold a token.
fn without_query(answer: &str, url: &Uri) -> String {
    let pairs = url.query().unwrap_or_default().split('&');
    pairs
        .map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value))
        .filter(|value| value.len() >= MIN_TOKEN_BYTES)
        .fold(answer.to_owned(), |text, value| text.replace(value, "…"))
}

/// Reads `Retry-After`, which is in seconds or a date.
fn retry_after(headers: &HeaderMap, now: DateTime<Utc>) -> Option<Duration> {
    let text = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => (DateTime::parse_from_rfc2822(text).ok()?.to_utc() - now)
            .to_std()
            .ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_that_repeats_the_url_loses_its_token() {
        let url = Uri::from_static("http://shop/hook?v=2&token=eCwWELxi");
        assert_eq!(
            without_query("No route for /hook?v=2&amp;token=eCwWELxi", &url),
            "No route for /hook?v=2&amp;token=…"
        );
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_that_is_still_to_come() {
        let now = "2026-01-05T10:00:00Z".parse().unwrap();
        for (text, seconds) in [
            ("7", Some(7)),
            ("Mon, 05 Jan 2026 10:01:00 GMT", Some(60)),
            ("Mon, 05 Jan 2026 09:00:00 GMT", None),
            ("soon", None),
        ] {
            let headers =
                HeaderMap::from_iter([(header::RETRY_AFTER, HeaderValue::from_static(text))]);
            assert_eq!(
                retry_after(&headers, now),
                seconds.map(Duration::from_secs),
                "{text}"
            );
        }
    }
}
