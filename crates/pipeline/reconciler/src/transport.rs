//! Sending one request to a gateway, as a good client does.
//!
//! A request first waits for its turn under the rate limit. A 429 pauses every process, and is tried
//! again with backoff. So is a server's error, twice.

use std::{error::Error, sync::Arc, time::Duration};

use async_trait::async_trait;
use chrono::Utc;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, header};
use metrics::counter;
use shiponce_domain::Time;
use shiponce_gateways::{
    Endpoint,
    api::{Access, Api, ApiError, Rate, Transport},
    repair_json,
};
use shiponce_postgres::Database;
use shiponce_service::{
    Backoff,
    http_client::{self, Body, Client, Limits, USER_AGENT},
};
use tokio::time::sleep;

use crate::{error::Result, rate_limit};

const LIMITS: Limits = Limits {
    connect_deadline: Duration::from_secs(5),
    deadline: Duration::from_secs(20),
    max_reply_bytes: 8 << 20,
};
const RETRIES_AFTER_FAILURE: u32 = 2;
const RETRIES_AFTER_429: u32 = 8;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// No pause is longer than this, whatever the gateway asks for.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

struct HttpTransport {
    http: Client,
    endpoint: Arc<Endpoint>,
    access: Access,
    /// Without pacing, each request is made at once, and once.
    pacing: Option<Pacing>,
}

pub(crate) struct Pacing {
    pub database: Database,
    pub is_urgent: bool,
}

/// What came of sending a request once.
enum Attempt {
    Answered(Response<String>),
    /// A 429, with the wait that the gateway asks for.
    Throttled(Option<Duration>),
    Failed {
        error: ApiError,
        is_retryable: bool,
    },
}

/// The endpoint's read API, over HTTP.
pub(crate) fn api(
    endpoint: &Arc<Endpoint>,
    access: &Access,
    pacing: Option<Pacing>,
) -> Box<dyn Api> {
    let transport = HttpTransport {
        http: Client::new(LIMITS),
        endpoint: endpoint.clone(),
        access: access.clone(),
        pacing,
    };
    access.api(endpoint.clone(), Box::new(transport))
}

#[async_trait(?Send)]
impl Transport for HttpTransport {
    async fn send(
        &self,
        rate: Rate,
        request: Request<String>,
    ) -> Result<Response<String>, ApiError> {
        if let Some(pacing) = &self.pacing {
            return Ok(self.send_paced(pacing, rate, &request).await?);
        }
        match self.attempt(&request).await {
            Attempt::Answered(response) => Ok(response),
            Attempt::Throttled(_) => Err(ApiError::RateLimited),
            Attempt::Failed { error, .. } => Err(error),
        }
    }

    fn now(&self) -> Time {
        Utc::now()
    }
}

impl HttpTransport {
    async fn send_paced(
        &self,
        pacing: &Pacing,
        rate: Rate,
        request: &Request<String>,
    ) -> Result<Response<String>> {
        let database = &pacing.database;
        let rate = rate_limit::allowed(rate, self.access.max_per_minute, pacing.is_urgent);
        let mut backoff = Backoff::new(FIRST_WAIT, LONGEST_WAIT);
        let mut throttlings = 0;
        let mut failures = 0;
        loop {
            rate_limit::wait_for_turn(database, &self.endpoint, rate).await?;
            match self.attempt(request).await {
                Attempt::Answered(response) => return Ok(response),
                Attempt::Throttled(asked) => {
                    let wait = backoff.next_wait().max(asked.unwrap_or_default());
                    rate_limit::pause(database, &self.endpoint, rate.resource, wait).await?;
                    throttlings += 1;
                    if throttlings > RETRIES_AFTER_429 {
                        return Err(ApiError::RateLimited.into());
                    }
                }
                Attempt::Failed {
                    error,
                    is_retryable,
                } => {
                    failures += 1;
                    if !is_retryable || failures > RETRIES_AFTER_FAILURE {
                        return Err(error.into());
                    }
                    sleep(backoff.next_wait()).await;
                }
            }
        }
    }

    async fn attempt(&self, request: &Request<String>) -> Attempt {
        let attempt = match self.exchange(request).await {
            Ok(response) => self.classify(request.uri().path(), response),
            Err(error) => Attempt::Failed {
                is_retryable: !matches!(error, http_client::Error::OversizedBody(_)),
                error: ApiError::Unreachable(with_causes(&error)),
            },
        };
        let result = match attempt {
            Attempt::Answered(_) => "answered",
            Attempt::Throttled(_) => "throttled",
            Attempt::Failed { .. } => "failed",
        };
        counter!(
            "shiponce_gateway_requests_total",
            "tenant" => self.endpoint.tenant.to_string(),
            "endpoint" => self.endpoint.name.to_string(),
            "result" => result,
        )
        .increment(1);
        attempt
    }

    async fn exchange(
        &self,
        request: &Request<String>,
    ) -> Result<Response<String>, http_client::Error> {
        let mut request = request.clone().map(|body| Body::from(body.into_bytes()));
        let headers = request.headers_mut();
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json"));
        headers.insert(header::USER_AGENT, USER_AGENT);
        let (head, body) = self.http.send(request).await?.into_parts();
        Ok(Response::from_parts(head, repair_json(&body?).into_owned()))
    }

    fn classify(&self, path: &str, response: Response<String>) -> Attempt {
        match response.status() {
            StatusCode::TOO_MANY_REQUESTS => Attempt::Throttled(asked_wait(response.headers())),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Attempt::Failed {
                error: ApiError::BadKey(path.to_owned()),
                is_retryable: false,
            },
            StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND => Attempt::Answered(response),
            status if status.is_success() => Attempt::Answered(response),
            // A redirect ends here too. Following it would send the key elsewhere.
            _ => Attempt::Failed {
                error: self.access.failure(path, &response),
                is_retryable: self.is_retryable(&response),
            },
        }
    }

    fn is_retryable(&self, response: &Response<String>) -> bool {
        let header = self.access.spec.should_retry_header;
        match header.and_then(|name| response.headers().get(name)) {
            Some(word) => word == "true",
            None => response.status().is_server_error(),
        }
    }
}

fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let value = headers
        .get("retry-after")
        .or(headers.get("x-ratelimit-retry"))?;
    let seconds: f64 = value.to_str().ok()?.trim().parse().ok()?;
    Duration::try_from_secs_f64(seconds.min(LONGEST_PAUSE.as_secs_f64())).ok()
}

fn with_causes(error: &dyn Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {}", with_causes(cause)),
        None => error.to_string(),
    }
}
