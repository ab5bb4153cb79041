//! The certificates that gateways sign with, fetched when a request names one.
//!
//! The endpoint has checked that the URL is the gateway's own, but nothing has been verified yet, so anyone can name
//! any number of them. Therefore fetches go one at a time, are limited in number, and a failure is remembered.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use http::{Request, StatusCode};
use parking_lot::Mutex;
use shiponce_gateways::Certificate;
use shiponce_service::http_client::{Body, Client, Limits};
use tokio::time::{Instant, timeout};

const LIMITS: Limits = Limits {
    connect_deadline: Duration::from_secs(3),
    deadline: Duration::from_secs(5),
    max_reply_bytes: 64 << 10,
};
const MAX_KEPT: usize = 16;
/// After this long it is fetched again. If that fails, it is still used.
const FRESH_FOR: Duration = Duration::from_secs(24 * 3600);
const MAX_FETCHES_A_MINUTE: usize = 10;
const MINUTE: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum NoCertificate {
    /// Anyone can cause this, so it is nobody's problem.
    #[error("the gateway has no such certificate")]
    Unknown,
    #[error("{0}")]
    Unavailable(String),
}

struct Fetch {
    url: String,
    at: Instant,
    result: Result<Arc<Certificate>, NoCertificate>,
}

pub(crate) struct Certificates {
    client: Client,
    /// Newest first.
    kept: Mutex<VecDeque<(String, Instant, Arc<Certificate>)>>,
    /// Those of the last minute. The lock is held while one is made.
    fetches: tokio::sync::Mutex<Vec<Fetch>>,
}

impl Default for Certificates {
    fn default() -> Self {
        Self {
            client: Client::new(LIMITS),
            kept: Mutex::default(),
            fetches: tokio::sync::Mutex::default(),
        }
    }
}

impl Certificates {
    /// What can be had without a wait.
    pub fn fresh(&self, url: &str) -> Option<Arc<Certificate>> {
        self.kept_for(url, FRESH_FOR)
    }

    pub async fn get(&self, url: &str) -> Result<Arc<Certificate>, NoCertificate> {
        let fetched = self.fetch_in_turn(url).await;
        fetched.or_else(|error| self.kept_for(url, Duration::MAX).ok_or(error))
    }

    fn kept_for(&self, url: &str, max_age: Duration) -> Option<Arc<Certificate>> {
        let kept = self.kept.lock();
        let (.., certificate) = kept
            .iter()
            .find(|(known, at, _)| known == url && at.elapsed() < max_age)?;
        Some(certificate.clone())
    }

    async fn fetch_in_turn(&self, url: &str) -> Result<Arc<Certificate>, NoCertificate> {
        let busy =
            || NoCertificate::Unavailable("too many certificates have been asked for".to_owned());
        let mut fetches = timeout(LIMITS.deadline, self.fetches.lock())
            .await
            .map_err(|_| busy())?;
        fetches.retain(|fetch| fetch.at.elapsed() < MINUTE);
        if let Some(fetch) = fetches
            .iter()
            .rfind(|fetch| fetch.url == url && fetch.at.elapsed() < RETRY_AFTER)
        {
            return fetch.result.clone();
        }
        if fetches.len() >= MAX_FETCHES_A_MINUTE {
            return Err(busy());
        }
        // It is counted first, because a client that hangs up cuts this short.
        fetches.push(Fetch {
            url: url.to_owned(),
            at: Instant::now(),
            result: Err(busy()),
        });
        let result = self.fetch(url).await.map(Arc::new);
        fetches.last_mut().expect("it was just pushed").result = result.clone();
        if let Ok(certificate) = &result {
            let mut kept = self.kept.lock();
            kept.retain(|(known, ..)| known != url);
            kept.push_front((url.to_owned(), Instant::now(), certificate.clone()));
            kept.truncate(MAX_KEPT);
        }
        result
    }

    async fn fetch(&self, url: &str) -> Result<Certificate, NoCertificate> {
        let answer = self
            .client
            .text(Request::get(url).body(Body::from(Vec::new())))
            .await;
        let answer = answer.map_err(|error| NoCertificate::Unavailable(error.to_string()))?;
        match answer.status() {
            StatusCode::OK => Certificate::from_pem(answer.body().as_bytes()).ok_or_else(|| {
                NoCertificate::Unavailable("the gateway's answer is no certificate".to_owned())
            }),
            StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND => Err(NoCertificate::Unknown),
            status => Err(NoCertificate::Unavailable(format!(
                "the gateway answered {status}"
            ))),
        }
    }
}
