//! Sending one claimed batch and committing what became of it.

use std::time::Duration;

use chrono::Utc;
use metrics::{counter, histogram};
use shiponce_domain::{MessageType, OutboxState, PublishFailure};
use shiponce_store::{
    Result, Tx,
    outbox::{self, Row, Setback},
    retry::Backoff,
};
use tokio::{
    sync::mpsc,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    broker::Broker,
    publish::{Reply, routing_key},
    runs::Run,
    wave,
};

/// After this long no new wave starts, so that what was confirmed is committed soon.
const WAVES_FOR: Duration = Duration::from_secs(1);
const KEEP_ALIVE: Duration = Duration::from_secs(4);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const RESULTS: [&str; 5] = ["published", "unrouted", "no_queue", "declined", "dead"];

pub(crate) struct Batch {
    pub tx: Tx,
    pub runs: Vec<Run>,
    pub setbacks: Vec<Setback>,
}

/// The sending half of a batch.
struct Sender<'a> {
    broker: &'a Broker,
    stop: &'a CancellationToken,
    started: Instant,
    published: Vec<i64>,
    setbacks: Vec<Setback>,
    lacks_own_queue: bool,
}

impl Batch {
    /// Tells `confirmed` what the broker has taken, without waiting for the commit.
    pub async fn send(
        self,
        broker: &Broker,
        stop: &CancellationToken,
        confirmed: mpsc::Sender<Vec<i64>>,
    ) -> Result<()> {
        let Self {
            mut tx,
            runs,
            setbacks,
        } = self;
        let mut sender = Sender {
            broker,
            stop,
            started: Instant::now(),
            published: Vec::new(),
            setbacks,
            lacks_own_queue: false,
        };
        {
            let mut sending = std::pin::pin!(sender.send(runs));
            while timeout(KEEP_ALIVE, &mut sending).await.is_err() {
                tx.keep_alive().await?;
            }
        }
        let _ = confirmed.try_send(sender.published.clone());
        // Confirm first: a crash here repeats a message, where the reverse would lose one.
        outbox::mark_published(&mut tx, &sender.published).await?;
        outbox::set_back(&mut tx, &sender.setbacks).await?;
        tx.commit().await?;
        if sender.lacks_own_queue {
            broker.redeclare().await;
        }
        Ok(())
    }
}

impl Sender<'_> {
    /// Sends in waves of one row for each key, so that a row that fails is never overtaken.
    async fn send(&mut self, mut runs: Vec<Run>) {
        while !runs.is_empty() && self.may_go_on() {
            let heads: Vec<&Row> = runs.iter().filter_map(Run::front).collect();
            let mut replies = wave::send(self.broker, &heads, self.stop).await.into_iter();
            runs.retain_mut(|run| match (run.pop_front(), replies.next().flatten()) {
                (Some(row), Some(reply)) => self.settle(&row, reply) && !run.is_empty(),
                _ => false,
            });
        }
    }

    fn may_go_on(&self) -> bool {
        self.started.elapsed() < WAVES_FOR && !self.stop.is_cancelled() && !self.broker.is_lost()
    }

    /// Notes what to write for a row. Returns whether the next row of its key may follow.
    fn settle(&mut self, row: &Row, reply: Reply) -> bool {
        let [published, unrouted, no_queue, declined, dead] = RESULTS;
        let (result, state, failure) = match reply {
            Reply::Confirmed => {
                let waited = (Utc::now() - row.queued_at).to_std().unwrap_or_default();
                histogram!("shiponce_commit_to_confirm_seconds").record(waited);
                counter!("shiponce_publishes_total", "result" => published).increment(1);
                self.published.push(row.id);
                return true;
            }
            Reply::Returned => {
                let key = routing_key(row);
                let should_route = self.broker.topology.should_route(&key);
                self.lacks_own_queue |= should_route;
                let failure = PublishFailure::NoQueue { routing_key: key };
                if should_route || MessageType::is_required(&row.event_type) {
                    (no_queue, OutboxState::Pending, failure)
                } else {
                    (unrouted, OutboxState::Unrouted, failure)
                }
            }
            Reply::Declined(reason) => (
                declined,
                OutboxState::Pending,
                PublishFailure::Rejected(reason),
            ),
            Reply::Refused(reason) => (dead, OutboxState::Dead, PublishFailure::Rejected(reason)),
        };
        let error = failure.to_string();
        counter!("shiponce_publishes_total", "result" => result).increment(1);
        if state == OutboxState::Dead {
            tracing::error!(
                id = row.dedupe_key,
                error,
                "the broker refuses this row; retry or discard it"
            );
        } else if state == OutboxState::Pending
            && !self
                .setbacks
                .iter()
                .any(|other| other.error.as_ref() == Some(&error))
        {
            tracing::warn!(id = row.dedupe_key, error, "not published; will try again");
        }
        let wait = Backoff::after(row.attempts, LONGEST_WAIT);
        self.setbacks.push(Setback {
            id: row.id,
            state,
            error: Some(error),
            wait,
            not_before: None,
        });
        state == OutboxState::Unrouted
    }
}

pub(crate) fn register_metrics() {
    for result in RESULTS {
        counter!("shiponce_publishes_total", "result" => result).increment(0);
    }
}
