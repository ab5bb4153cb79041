//! An OAuth access token, kept until shortly before it expires.

use std::cell::RefCell;

use chrono::TimeDelta;
use http::{Request, Response, header};
use secrecy::{ExposeSecret, SecretString};
use shiponce_domain::Time;

use super::{ApiError, Client, Rate, Result, object};

const MARGIN: TimeDelta = TimeDelta::minutes(1);
const LONGEST_USE: TimeDelta = TimeDelta::hours(1);

#[derive(Default)]
pub(crate) struct AccessToken(RefCell<Option<(SecretString, Time)>>);

impl AccessToken {
    /// Sends a GET with the token under this scheme. `ask` is the request for a new token.
    pub async fn get(
        &self,
        client: &Client,
        rate: Rate,
        (scheme, url): (&str, &str),
        ask: impl Fn() -> http::Result<Request<String>>,
    ) -> Result<Response<String>> {
        let mut may_be_stale = self.0.borrow().is_some();
        loop {
            let token = self.current(client, rate, &ask).await?;
            let request = Request::get(url)
                .header(
                    header::AUTHORIZATION,
                    format!("{scheme} {}", token.expose_secret()),
                )
                .header(header::CONTENT_TYPE, "application/json")
                .body(String::new());
            match client.send(rate, request).await {
                // A gateway may end a token early.
                Err(ApiError::BadKey(_)) if may_be_stale => {
                    self.0.take();
                    may_be_stale = false;
                }
                result => return result,
            }
        }
    }

    async fn current(
        &self,
        client: &Client,
        rate: Rate,
        ask: impl Fn() -> http::Result<Request<String>>,
    ) -> Result<SecretString> {
        let now = client.now();
        if let Some((token, _)) = self.0.borrow().as_ref().filter(|(_, until)| now < *until) {
            return Ok(token.clone());
        }
        let response = client.send(rate, ask()).await?;
        if !response.status().is_success() {
            return Err(ApiError::BadKey("a token".to_owned()));
        }
        let reply = object(response.body())?;
        let token = SecretString::from(reply.text("access_token"));
        if token.expose_secret().is_empty() {
            return Err(ApiError::Unexpected("it has no `access_token`".to_owned()));
        }
        let lifetime = reply
            .field("expires_in")
            .count()
            .ok()
            .map(|seconds| TimeDelta::seconds(seconds.into()));
        let end = reply
            .field("expires_at")
            .time()
            .or(lifetime.map(|lifetime| now + lifetime));
        let until = end.map_or(now, |end| end - MARGIN).min(now + LONGEST_USE);
        self.0.replace(Some((token.clone(), until)));
        Ok(token)
    }
}
