//! One endpoint, and posting one message to it, signed as Standard Webhooks.

use std::{collections::BTreeMap, time::Duration};

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use chrono::{DateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, Uri, header};
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use sha2::{Digest, Sha256};
use shiponce_service::http_client::{self, Body, Client, Error, Limits, Reply, USER_AGENT};
use url::Url;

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
    /// Every header that is the same for each post.
    headers: HeaderMap,
    /// Each key signs, so the endpoint may know any one of them.
    keys: Vec<SecretSlice<u8>>,
    client: Client,
}

#[derive(Debug)]
pub(crate) struct Refusal {
    pub answer: String,
    pub status: Option<StatusCode>,
    pub retry_after: Option<Duration>,
    /// If false, no connection was made.
    pub was_reached: bool,
}

impl Target {
    /// Expects the secrets themselves. The error names the setting, and quotes nothing.
    pub fn new(
        url: &str,
        secrets: &[SecretString],
        own_headers: &BTreeMap<String, SecretString>,
        content_type: &str,
    ) -> Result<Self, &'static str> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let request = url.and_then(|url| http_client::request(Method::POST, &url).body(()).ok());
        let (mut head, ()) = request
            .ok_or("`deliver_to` must be an http:// or https:// URL")?
            .into_parts();
        let content_type = content_type
            .parse()
            .map_err(|_| "[broker] `content_type` cannot be a header")?;
        head.headers.insert(header::CONTENT_TYPE, content_type);
        head.headers.insert(header::USER_AGENT, USER_AGENT);
        for (name, value) in own_headers {
            let name: HeaderName = name
                .parse()
                .map_err(|_| "`headers` has a name that no header can have")?;
            if name.as_str().starts_with("webhook-")
                || [header::CONTENT_LENGTH, header::TRANSFER_ENCODING].contains(&name)
            {
                return Err(
                    "`headers` cannot set `webhook-…`, `content-length` or `transfer-encoding`",
                );
            }
            let mut value: HeaderValue = value
                .expose_secret()
                .parse()
                .map_err(|_| "`headers` has a value that no header can have")?;
            value.set_sensitive(true);
            head.headers.insert(name, value);
        }
        let keys: Option<Vec<_>> = secrets.iter().map(key).collect();
        Ok(Self {
            url: head.uri,
            headers: head.headers,
            keys: keys.ok_or("`secrets` must each be whsec_ and a key in base64")?,
            client: Client::keeping_connections(LIMITS),
        })
    }

    /// An error page may repeat the URL's query or the request's headers, and either may hold a token.
    fn without_tokens(&self, answer: &str) -> String {
        let pairs = self.url.query().unwrap_or_default().split('&');
        let of_query = pairs.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let is_secret = |(name, value): &(&HeaderName, &HeaderValue)| {
            value.is_sensitive() || *name == header::AUTHORIZATION
        };
        let of_headers = self
            .headers
            .iter()
            .filter(is_secret)
            .filter_map(|(_, value)| value.to_str().ok()?.rsplit(' ').next());
        of_query
            .chain(of_headers)
            .filter(|value| value.len() >= MIN_TOKEN_BYTES)
            .fold(answer.to_owned(), |text, value| text.replace(value, "…"))
    }

    fn refusal(&self, reply: &Reply) -> Refusal {
        let mut said =
            String::from_utf8_lossy(reply.body().as_deref().unwrap_or_default()).into_owned();
        if let Some(location) = reply
            .headers()
            .get(header::LOCATION)
            .filter(|_| reply.status().is_redirection())
        {
            said = format!(
                "redirects to {}; put that in `deliver_to`",
                String::from_utf8_lossy(location.as_bytes())
            );
        }
        let start: String = self
            .without_tokens(&said)
            .chars()
            .take(QUOTED_CHARACTERS)
            .collect();
        let answer = format!(
            "{} {}",
            reply.status().as_u16(),
            start.replace(char::is_control, " ")
        );
        Refusal {
            answer: answer.trim_end().to_owned(),
            status: Some(reply.status()),
            retry_after: retry_after(reply.headers(), Utc::now()),
            was_reached: true,
        }
    }

    pub(crate) async fn post(&self, post: &DuePost) -> Result<(), Refusal> {
        let reply = match self.request(post) {
            Ok(request) => self.client.send(request).await,
            Err(error) => Err(error.into()),
        };
        match reply {
            Ok(reply) if reply.status().is_success() => Ok(()),
            Ok(reply) => Err(self.refusal(&reply)),
            Err(error) => Err(Refusal {
                answer: error.to_string(),
                status: None,
                retry_after: None,
                was_reached: !matches!(error, Error::Unreachable(_)),
            }),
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
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signatures.join(" "));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if let Some(traceparent) = &post.traceparent {
            request = request.header("traceparent", traceparent);
        }
        request.body(bytes::Bytes::copy_from_slice(&post.body).into())
    }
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
        let headers = [("x-key".to_owned(), "Bearer s3cr3t-key".into())].into();
        let target = Target::new(
            "http://shop/hook?v=2&token=eCwWELxi",
            &[],
            &headers,
            "text/plain",
        )
        .unwrap();
        assert_eq!(
            target.without_tokens("No route for /hook?v=2&amp;token=eCwWELxi with s3cr3t-key"),
            "No route for /hook?v=2&amp;token=… with …"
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
