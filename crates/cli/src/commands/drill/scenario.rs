//! The ways in which gateways deliver.

use std::{convert::Infallible, time::Duration};

use anyhow::Result;
use bytes::Bytes;
use chrono::Utc;
use futures_util::{StreamExt, stream};
use http_body_util::StreamBody;
use hyper::body::Frame;
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use reqwest::{Body, Client, RequestBuilder};
use shiponce_domain::words;
use shiponce_store::retry::Backoff;
use tokio::time::sleep;
use url::Url;

use super::script::{Event, Script};
use crate::{client, output};

const ATTEMPTS: usize = 5;
const STALLED_AT_ONCE: usize = 200;
/// A handler that refuses this many events will refuse the rest.
const ENOUGH_REFUSALS: usize = 3;

words! {
    Scenario {
        Sequence = "sequence",
        Concurrent = "concurrent",
        Changed = "changed",
        Shuffled = "shuffled",
        Stalled = "stalled",
    }
}

impl Scenario {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Sequence => "each event twice, one after the other",
            Self::Concurrent => "two copies of each event at once",
            Self::Changed => "each event, and then its id again with other amounts",
            Self::Shuffled => "two copies of each event, all in a random order",
            Self::Stalled => "a retry while the first attempt hangs halfway through its body",
        }
    }
}

pub struct Sender {
    http: Client,
    target: Url,
    stall: Duration,
    seed: u64,
}

impl Sender {
    pub fn new(target: Url, stall: Duration, seed: u64) -> Result<Self> {
        Ok(Self {
            http: client::new(stall.saturating_add(Duration::from_secs(30)))?,
            target,
            stall,
            seed,
        })
    }

    /// Returns what was never accepted.
    pub async fn play(&self, scenario: Scenario, script: &Script<'_>) -> Result<Vec<String>> {
        let mut events: Vec<&Event> = script.events.iter().collect();
        if scenario == Scenario::Shuffled {
            events.extend(&script.events);
            events.shuffle(&mut StdRng::seed_from_u64(self.seed));
        }
        let bar = output::progress(&format!("events of {}", events.len()));
        let at_once = if scenario == Scenario::Stalled {
            STALLED_AT_ONCE
        } else {
            1
        };
        let results = stream::iter(events)
            .map(|event| self.one(scenario, event))
            .buffer_unordered(at_once);
        let refusals = results
            .inspect(|_| bar.inc(1))
            .filter_map(async |result| result.err());
        Ok(refusals.take(ENOUGH_REFUSALS).collect().await)
    }

    /// The answer to an extra copy does not count: a handler may refuse it. The final state does.
    async fn one(&self, scenario: Scenario, event: &Event<'_>) -> Result<(), String> {
        let extra = async |request| drop(client::answer(request).await);
        match scenario {
            Scenario::Shuffled => self.deliver(event).await,
            Scenario::Concurrent => {
                tokio::join!(
                    self.deliver(event),
                    extra(self.request(event, event.body.clone()))
                )
                .0
            }
            Scenario::Sequence | Scenario::Changed => {
                self.deliver(event).await?;
                let is_same = scenario == Scenario::Sequence;
                extra(self.request(
                    event,
                    if is_same {
                        event.body.clone()
                    } else {
                        event.endpoint.with_other_amounts(&event.body)
                    },
                ))
                .await;
                Ok(())
            }
            Scenario::Stalled => {
                let retry = async {
                    sleep(self.stall / 10).await;
                    self.deliver(event).await
                };
                tokio::join!(retry, extra(self.stalling(event))).0
            }
        }
    }

    /// Tries until it gets a 2xx, as a gateway does.
    async fn deliver(&self, event: &Event<'_>) -> Result<(), String> {
        let (mut backoff, mut last) = (Backoff::for_outage(), String::new());
        for _ in 0..ATTEMPTS {
            last = match client::answer(self.request(event, event.body.clone())).await {
                Ok((status, _)) if status.is_success() => return Ok(()),
                Ok((status, _)) => status.to_string(),
                Err(error) => error.root_cause().to_string(),
            };
            sleep(backoff.next_wait()).await;
        }
        Err(format!("line {}: {last}", event.line))
    }

    fn request(&self, event: &Event, body: Vec<u8>) -> RequestBuilder {
        client::post(
            &self.http,
            &self.target,
            event.endpoint,
            &event.endpoint.sign(event.id.as_str(), body, Utc::now()),
        )
    }

    fn stalling(&self, event: &Event) -> RequestBuilder {
        let signed = event
            .endpoint
            .sign(event.id.as_str(), event.body.clone(), Utc::now());
        let request = client::post(&self.http, &self.target, event.endpoint, &signed)
            .header("content-length", signed.body.len());
        let mut first = Bytes::from(signed.body);
        let second = first.split_off(first.len() / 2);
        let halves = stream::iter([(Duration::ZERO, first), (self.stall, second)]).then(
            |(wait, half)| async move {
                sleep(wait).await;
                Ok::<_, Infallible>(Frame::data(half))
            },
        );
        request.body(Body::wrap(StreamBody::new(halves)))
    }
}
