//! An ordinary request to a URL that a person gave, as `curl` would make it: it accepts any type,
//! and a user and password in the URL become basic authentication.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Method, Request, StatusCode, header, request::Builder};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::{Body, Client, Error};

/// A request that is being built. A bad header or URL is reported when it is sent.
#[must_use]
pub struct Call<'a> {
    client: &'a Client,
    head: Builder,
    body: Body,
}

/// A whole reply. Bytes that are not UTF-8 are replaced.
#[derive(Debug)]
pub struct Text {
    pub status: StatusCode,
    pub body: String,
}

impl Client {
    pub fn get(&self, url: Url) -> Call<'_> {
        self.call(Method::GET, &url)
    }

    pub fn post(&self, url: Url) -> Call<'_> {
        self.call(Method::POST, &url)
    }

    fn call(&self, method: Method, url: &Url) -> Call<'_> {
        let host_to_query = &url[Position::BeforeHost..Position::AfterQuery];
        let mut head = Request::builder()
            .method(method)
            .uri(format!("{}://{host_to_query}", url.scheme()))
            .header(header::ACCEPT, "*/*");
        if let Some(credentials) = basic_credentials(url) {
            head = head.header(header::AUTHORIZATION, credentials);
        }
        Call {
            client: self,
            head,
            body: Body::default(),
        }
    }
}

fn basic_credentials(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let pair: Vec<u8> = percent_decode_str(&pair).collect();
    Some(format!("Basic {}", BASE64_STANDARD.encode(pair)))
}

impl Call<'_> {
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.head = self.head.header(name, value);
        self
    }

    pub fn body(mut self, body: impl Into<Body>) -> Self {
        self.body = body.into();
        self
    }

    /// Sends it. A reply whose body cannot be read whole is an error.
    pub async fn text(self) -> Result<Text, Error> {
        let request = self.head.body(self.body)?;
        let reply = self.client.send(request).await?;
        Ok(Text {
            status: reply.status(),
            body: String::from_utf8_lossy(&reply.into_body()?).into_owned(),
        })
    }
}
