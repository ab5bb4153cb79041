//! An HTTP client that follows no redirect.

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use reqwest::{Client, RequestBuilder, header::HeaderMap};
use serde_json::Value;

#[derive(Debug, Default)]
pub struct Answer {
    /// 0 where there was no answer.
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

pub fn client() -> Client {
    #[allow(deprecated, reason = "the one provider that the workspace links")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .tls_certs_only([]);
    builder
        .timeout(crate::wait::DEADLINE)
        .pool_idle_timeout(std::time::Duration::from_secs(5))
        .build()
        .unwrap()
}

pub fn allow_many_connections() {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most.min(16384), most).unwrap();
}

pub async fn send(request: RequestBuilder) -> Answer {
    match request.send().await {
        Ok(response) => {
            let status = response.status().as_u16();
            let headers = response.headers().clone();
            Answer {
                status,
                headers,
                text: response.text().await.unwrap_or_default(),
            }
        }
        Err(error) => Answer {
            text: format!("{error:?}"),
            ..Answer::default()
        },
    }
}

pub async fn get(url: &str) -> Answer {
    send(client().get(url)).await
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// The outcome of a 200 from shiponce, else the status.
    pub fn outcome(&self) -> String {
        if self.status == 200
            && let Ok(body) = serde_json::from_str::<Value>(&self.text)
            && let Some(outcome) = body["outcome"].as_str()
        {
            return outcome.to_owned();
        }
        self.status.to_string()
    }
}

/// The provider that [`client`] installs.
pub fn crypto() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    client();
    rustls::crypto::CryptoProvider::get_default()
        .unwrap()
        .clone()
}
