//! The one HTTP client.
//!
//! [`Client::send`] sends a request as it is given: it adds only `Host` and the body's framing,
//! keeps the query's bytes, and follows no redirect. So it can forward a
//! signed webhook. reqwest could not: it adds `Accept`, and escapes the query anew.
//!
//! Each request is bounded by the client's [`Limits`], and as a rule has a connection of its own.

mod body;
mod error;
mod proxy;
#[cfg(test)]
mod tests;
mod transport;

use std::{sync::OnceLock, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, header, request::Builder};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;
use tokio::time::{sleep, timeout_at};
use url::{Position, Url};

use self::transport::Transport;
pub use self::{body::Body, error::Error};

/// How shiponce names itself in a request of its own.
pub const USER_AGENT: HeaderValue =
    HeaderValue::from_static(concat!("shiponce/", env!("CARGO_PKG_VERSION")));

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The time allowed for opening the TCP connection. Missing it is [`Error::Unreachable`].
    pub connect_deadline: Duration,
    /// The time allowed for the whole exchange, from connecting to the reply's last byte.
    pub deadline: Duration,
    pub max_reply_bytes: usize,
}

/// The status and headers stand even where the body was late, broken or too large.
pub type Reply = Response<Result<Bytes, Error>>;

pub struct Client {
    limits: Limits,
    keeps_connections: bool,
    uses_proxies: bool,
    /// The transport is made by the first request, because reading the root certificates costs time and memory.
    transport: OnceLock<Transport>,
}

impl Client {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            keeps_connections: false,
            uses_proxies: true,
            transport: OnceLock::new(),
        }
    }

    /// A client that reuses connections. Its caller must retry, because a request fails if the server
    /// closes a kept connection just as it is used.
    pub fn keeping_connections(limits: Limits) -> Self {
        Self {
            keeps_connections: true,
            ..Self::new(limits)
        }
    }

    /// A client that reads no proxy setting, for a server beside this one.
    pub fn direct(limits: Limits) -> Self {
        Self {
            uses_proxies: false,
            ..Self::new(limits)
        }
    }

    /// The whole reply, as text. One whose body cannot be read whole is an error.
    pub async fn text(
        &self,
        request: http::Result<Request<Body>>,
    ) -> Result<Response<String>, Error> {
        let (head, body) = self.send(request?).await?.into_parts();
        Ok(Response::from_parts(
            head,
            String::from_utf8_lossy(&body?).into_owned(),
        ))
    }

    pub async fn send(&self, mut request: Request<Body>) -> Result<Reply, Error> {
        // Unlike adding to an `Instant`, this saturates.
        let deadline = sleep(self.limits.deadline).deadline();
        let timed_out = || Error::TimedOut(self.limits.deadline);
        let proxies = self.uses_proxies.then(|| &*proxy::FROM_ENVIRONMENT);
        if let Some(login) =
            proxies.and_then(|proxies| proxy::authorization(proxies, request.uri()))
        {
            request
                .headers_mut()
                .insert(header::PROXY_AUTHORIZATION, login);
        }
        let transport = self.transport.get_or_init(|| {
            transport::new(
                self.limits.connect_deadline,
                self.keeps_connections,
                proxies.cloned(),
            )
        });

        let response = timeout_at(deadline, transport.request(request.map(|body| body.0)))
            .await
            .map_err(|_| timed_out())??;
        let (head, body) = response.into_parts();
        let body = timeout_at(deadline, read(body, self.limits.max_reply_bytes))
            .await
            .unwrap_or_else(|_| Err(timed_out()));
        Ok(Response::from_parts(head, body))
    }
}

/// Begins a request to a URL that a person gave, as `curl` would: it accepts any type, and a user
/// and password in the URL become basic authentication.
pub fn request(method: Method, url: &Url) -> Builder {
    let host_to_query = &url[Position::BeforeHost..Position::AfterQuery];
    let request = Request::builder()
        .method(method)
        .uri(format!("{}://{host_to_query}", url.scheme()))
        .header(header::ACCEPT, "*/*");
    if url.username().is_empty() && url.password().is_none() {
        return request;
    }
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let login = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&login)));
    request.header(header::AUTHORIZATION, format!("Basic {login}"))
}

async fn read(mut body: Incoming, max_bytes: usize) -> Result<Bytes, Error> {
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(Error::BrokenBody)?;
        let Some(chunk) = frame.data_ref() else {
            continue;
        };
        if whole.len() + chunk.len() > max_bytes {
            return Err(Error::OversizedBody(max_bytes));
        }
        whole.extend_from_slice(chunk);
    }
    Ok(whole.into())
}
