//! Delivering a script's events as a scenario asks.
//!
//! Each event has one delivery that is retried until it gets a 2xx, and most scenarios add an extra
//! copy. The answer to that copy does not count, since a handler may rightly refuse it. What counts
//! is the state that the checks find afterwards.

use std::time::Duration;

use bytes::Bytes;
use chrono::Utc;
use futures_util::{StreamExt, stream};
use http::{Request, header};
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use shiponce_gateways::Outgoing;
use shiponce_service::{
    Backoff,
    http_client::{Body, Client, Limits},
};
use tokio::time::sleep;
use url::Url;

use crate::{scenario::Scenario, script::Event, webhook};

const ATTEMPTS: usize = 5;
const STALLED_AT_ONCE: usize = 200;
/// A handler that refuses this many events will refuse the rest.
const ENOUGH_REFUSALS: usize = 3;
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// How long a handler may take, beyond the stall.
const ANSWER_DEADLINE: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 4 << 20;

pub(crate) struct Sender {
    http: Client,
    target: Url,
    stall: Duration,
}

/// The events in the order in which they are delivered.
pub(crate) fn delivery_order(scenario: Scenario, mut events: Vec<Event>, seed: u64) -> Vec<Event> {
    if scenario == Scenario::Shuffled {
        events.extend_from_within(..);
        events.shuffle(&mut StdRng::seed_from_u64(seed));
    }
    events
}

impl Sender {
    pub fn new(target: Url, stall: Duration) -> Self {
        let http = Client::new(Limits {
            connect_deadline: CONNECT_DEADLINE,
            deadline: stall.saturating_add(ANSWER_DEADLINE),
            max_reply_bytes: MAX_ANSWER_BYTES,
        });
        Self {
            http,
            target,
            stall,
        }
    }

    /// Returns why each of the first few refused events was never accepted.
    pub async fn play(
        &self,
        scenario: Scenario,
        events: &[Event<'_>],
        on_event: impl Fn(),
    ) -> Vec<String> {
        let at_once = if scenario == Scenario::Stalled {
            STALLED_AT_ONCE
        } else {
            1
        };
        let mut results = stream::iter(events)
            .map(|event| self.play_one(scenario, event))
            .buffer_unordered(at_once);
        let mut refusals = Vec::new();
        while refusals.len() < ENOUGH_REFUSALS
            && let Some(result) = results.next().await
        {
            on_event();
            if let Err(refusal) = result {
                refusals.push(refusal);
            }
        }
        refusals
    }

    async fn play_one(&self, scenario: Scenario, event: &Event<'_>) -> Result<(), String> {
        match scenario {
            Scenario::Sequence => {
                self.deliver(event).await?;
                self.send_extra(self.request(event, event.body.clone()))
                    .await;
                Ok(())
            }
            Scenario::Concurrent => {
                let extra = self.send_extra(self.request(event, event.body.clone()));
                let (delivered, ()) = tokio::join!(self.deliver(event), extra);
                delivered
            }
            Scenario::Changed => {
                self.deliver(event).await?;
                let changed = event.endpoint.with_other_amounts(&event.body);
                self.send_extra(self.request(event, changed)).await;
                Ok(())
            }
            Scenario::Shuffled => self.deliver(event).await,
            Scenario::Stalled => {
                let first_attempt = self.send_extra(self.stalling_request(event));
                let retry = async {
                    sleep(self.stall / 10).await;
                    self.deliver(event).await
                };
                let (delivered, ()) = tokio::join!(retry, first_attempt);
                delivered
            }
        }
    }

    /// Tries until it gets a 2xx, as a gateway does.
    async fn deliver(&self, event: &Event<'_>) -> Result<(), String> {
        let mut backoff = Backoff::for_outage();
        let mut last_problem = String::new();
        for _ in 0..ATTEMPTS {
            last_problem = match self
                .http
                .text(self.request(event, event.body.clone()))
                .await
            {
                Ok(answer) if answer.status().is_success() => return Ok(()),
                Ok(answer) => answer.status().to_string(),
                Err(error) => anyhow::Error::new(error).root_cause().to_string(),
            };
            sleep(backoff.next_wait()).await;
        }
        Err(format!("line {}: {last_problem}", event.line))
    }

    fn request(&self, event: &Event, body: Vec<u8>) -> http::Result<Request<Body>> {
        webhook::post(&self.target, event.endpoint, &sign(event, body))
    }

    /// Sends half of the body, and the rest after the stall.
    fn stalling_request(&self, event: &Event) -> http::Result<Request<Body>> {
        let signed = sign(event, event.body.clone());
        let mut request = webhook::post(&self.target, event.endpoint, &signed)?;
        request
            .headers_mut()
            .insert(header::CONTENT_LENGTH, signed.body.len().into());
        let mut first_half = Bytes::from(signed.body);
        let second_half = first_half.split_off(first_half.len() / 2);
        let stall = self.stall;
        let late = stream::once(async move {
            sleep(stall).await;
            second_half
        });
        Ok(request.map(|_| Body::streamed(stream::iter([first_half]).chain(late))))
    }

    async fn send_extra(&self, copy: http::Result<Request<Body>>) {
        let _answer = self.http.text(copy).await;
    }
}

fn sign(event: &Event, body: Vec<u8>) -> Outgoing {
    event.endpoint.sign(event.id.as_str(), body, Utc::now())
}
