//! One request to a gateway, as a good client makes it.
//!
//! It first takes its place under the rate limit, which all processes share through Postgres. A 429
//! pauses them all, and is tried again with backoff. So is a server's error, twice.

use std::{error::Error, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, Method, Request, StatusCode};
use metrics::counter;
use shiponce_gateways::{Object, repair_json};
use shiponce_ingest::Source;
use shiponce_postgres::Database;
use shiponce_service::{
    Backoff,
    http_client::{self as http_client, Limits},
};
use tokio::time::{Instant, sleep};
use url::Url;

use crate::{
    Access, AskError, Result,
    account::place_of,
    queries::{budgets, budgets::Rate},
};

const LIMITS: Limits = Limits {
    connect_deadline: Duration::from_secs(5),
    deadline: Duration::from_secs(20),
    max_reply_bytes: 8 << 20,
};
const RETRIES_AFTER_FAILURE: u32 = 2;
const RETRIES_AFTER_429: u32 = 8;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// For one request's place under the rate limit.
const TURN_DEADLINE: Duration = Duration::from_secs(120);
/// Whatever the gateway asks for.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// A request reaches the gateway a little after it is counted here.
const PERIOD_MARGIN: Duration = Duration::from_millis(100);
/// Each request within a period is remembered, so from this limit on the period is a second.
const HIGH_LIMIT_PER_MINUTE: u32 = 600;
const MAX_PER_SECOND: u32 = 1000;
const MAX_QUOTED_CHARACTERS: usize = 200;

pub(crate) struct Client {
    http: http_client::Client,
    source: Arc<Source>,
    access: Access,
    /// Without it, each request is made at once, and once.
    pacing: Option<Pacing>,
}

pub(crate) struct Pacing {
    pub database: Database,
    pub is_urgent: bool,
}

pub(crate) struct Call {
    pub rate: Rate,
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    /// With one, it is a POST.
    pub body: Option<String>,
}

/// A 2xx, or an error that is about the request itself.
pub(crate) struct Answer {
    pub status: StatusCode,
    pub text: String,
}

/// What one try came to.
enum Try {
    Answered(Answer),
    /// With the wait that the gateway asks for.
    Throttled(Option<Duration>),
    Failed {
        error: AskError,
        may_pass: bool,
    },
}

impl Client {
    pub fn new(source: &Arc<Source>, access: &Access, pacing: Option<Pacing>) -> Self {
        Self {
            http: http_client::Client::new(LIMITS),
            source: source.clone(),
            access: access.clone(),
            pacing,
        }
    }

    pub fn url(&self, path: &[&str], query: &[(&str, &str)]) -> Url {
        let mut url = self.access.origin.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    pub async fn send(&self, call: &Call) -> Result<Answer> {
        let Some(pacing) = &self.pacing else {
            return match self.try_once(call).await {
                Try::Answered(answer) => Ok(answer),
                Try::Throttled(_) => Err(AskError::RateLimited),
                Try::Failed { error, .. } => Err(error),
            };
        };
        let mut backoff = Backoff::new(FIRST_WAIT, LONGEST_WAIT);
        let mut throttlings = 0;
        let mut failures = 0;
        loop {
            self.await_turn(pacing, call.rate).await?;
            match self.try_once(call).await {
                Try::Answered(answer) => return Ok(answer),
                Try::Throttled(asked) => {
                    let wait = backoff.next_wait().max(asked.unwrap_or_default());
                    let place = place_of(&self.source);
                    budgets::pause(&pacing.database, place, call.rate.resource, wait).await?;
                    throttlings += 1;
                    if throttlings > RETRIES_AFTER_429 {
                        return Err(AskError::RateLimited);
                    }
                }
                Try::Failed { error, may_pass } => {
                    failures += 1;
                    if !may_pass || failures > RETRIES_AFTER_FAILURE {
                        return Err(error);
                    }
                    sleep(backoff.next_wait()).await;
                }
            }
        }
    }

    async fn await_turn(&self, pacing: &Pacing, rate: Rate) -> Result<()> {
        let rate = allowed(rate, self.access.max_per_minute, pacing.is_urgent);
        let give_up_at = Instant::now() + TURN_DEADLINE;
        while let Some(wait) = budgets::take(&pacing.database, place_of(&self.source), rate).await?
        {
            if Instant::now() + wait > give_up_at {
                return Err(AskError::RateLimited);
            }
            sleep(wait).await;
        }
        Ok(())
    }

    async fn try_once(&self, call: &Call) -> Try {
        let tried = match self.exchange(call).await {
            Ok(reply) => self.classify(call, &reply),
            Err(error) => Try::Failed {
                may_pass: !matches!(error, http_client::Error::OversizedBody(_)),
                error: AskError::Unreachable(with_causes(&error)),
            },
        };
        let result = match tried {
            Try::Answered(_) => "answered",
            Try::Throttled(_) => "throttled",
            Try::Failed { .. } => "failed",
        };
        counter!(
            "shiponce_gateway_requests_total",
            "tenant" => self.source.tenant.to_string(),
            "endpoint" => self.source.endpoint.to_string(),
            "result" => result,
        )
        .increment(1);
        tried
    }

    async fn exchange(&self, call: &Call) -> Result<http::Response<Bytes>, http_client::Error> {
        let method = if call.body.is_some() {
            Method::POST
        } else {
            Method::GET
        };
        let mut request = Request::builder()
            .method(method)
            .uri(call.url.as_str())
            .header("accept", "application/json")
            .header(
                "user-agent",
                concat!("shiponce/", env!("CARGO_PKG_VERSION")),
            );
        for (name, value) in &call.headers {
            request = request.header(*name, value);
        }
        let body = Bytes::from(call.body.clone().unwrap_or_default());
        let (head, body) = self
            .http
            .send(request.body(body.into())?)
            .await?
            .into_parts();
        Ok(http::Response::from_parts(head, body?))
    }

    fn classify(&self, call: &Call, reply: &http::Response<Bytes>) -> Try {
        let status = reply.status();
        let answer = Answer {
            status,
            text: repair_json(reply.body()).into_owned(),
        };
        match status {
            StatusCode::TOO_MANY_REQUESTS => Try::Throttled(asked_wait(reply.headers())),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Try::Failed {
                error: AskError::BadKey(call.url.path().to_owned()),
                may_pass: false,
            },
            StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND => Try::Answered(answer),
            _ if status.is_success() => Try::Answered(answer),
            // A redirect ends here too. Following it would send the key elsewhere.
            _ => Try::Failed {
                error: self.failure(call.url.path(), &answer),
                may_pass: match reply.headers().get("stripe-should-retry") {
                    Some(word) => word == "true",
                    None => status.is_server_error(),
                },
            },
        }
    }

    /// Quotes the gateway's message, without any key that it repeats.
    pub fn failure(&self, what: &str, answer: &Answer) -> AskError {
        let body = Object::parse(&answer.text).unwrap_or_default();
        let error = body.object("error").or(body);
        let mut message = ["message", "description", "msg"]
            .map(|name| error.text(name))
            .concat();
        for secret in self.access.credentials.secrets() {
            message = message.replace(secret, "…");
        }
        let message: String = message.chars().take(MAX_QUOTED_CHARACTERS).collect();
        AskError::Failed {
            what: what.to_owned(),
            answer: format!("{} {message:?}", answer.status.as_u16()),
        }
    }
}

/// Background work leaves a tenth of each limit to buyers who are waiting.
fn allowed(mut rate: Rate, max_per_minute: Option<u32>, is_urgent: bool) -> Rate {
    match max_per_minute {
        Some(count) if count >= HIGH_LIMIT_PER_MINUTE => {
            rate.count = (count / 60).min(MAX_PER_SECOND);
            rate.period = Duration::from_secs(1);
        }
        Some(count) => {
            rate.count = count;
            rate.period = Duration::from_secs(60);
        }
        None => {}
    }
    if !is_urgent {
        rate.count -= rate.count / 10;
    }
    rate.period += PERIOD_MARGIN;
    rate
}

fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let value = headers
        .get("retry-after")
        .or(headers.get("x-ratelimit-retry"))?;
    let seconds: f64 = value.to_str().ok()?.trim().parse().ok()?;
    Some(
        Duration::try_from_secs_f64(seconds)
            .ok()?
            .min(LONGEST_PAUSE),
    )
}

fn with_causes(error: &dyn Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {}", with_causes(cause)),
        None => error.to_string(),
    }
}
