//! Sending one claimed batch and committing what became of it.

use std::{sync::atomic::Ordering, time::Duration};

use chrono::Utc;
use lapin::protocol::AMQPSoftError;
use metrics::{counter, histogram};
use shiponce_domain::{MessageType, OutboxState};
use shiponce_store::{
    Result, Tx,
    outbox::{self, Row, Setback},
    retry::Backoff,
};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    broker::{Broker, BrokerError, soft_error},
    publish::{self, Reply, routing_key},
    runs::Run,
};

/// How `last_error` starts when the broker has returned a row.
pub const NO_QUEUE: &str = "no queue is bound for";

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
    pub async fn send(self, broker: &Broker, stop: &CancellationToken) -> Result<()> {
        let Self { mut tx, runs, setbacks } = self;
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
            let mut replies = vec![None; heads.len()];
            if let Err(error) = self.wave(&heads, &mut replies).await {
                self.broker.abandon(&error);
            }
            let mut replies = replies.into_iter();
            runs.retain_mut(|run| match (run.pop_front(), replies.next().flatten()) {
                (Some(row), Some(reply)) => self.settle(&row, reply) && !run.is_empty(),
                _ => false,
            });
        }
    }

    fn may_go_on(&self) -> bool {
        self.started.elapsed() < WAVES_FOR && !self.stop.is_cancelled() && !self.broker.is_lost()
    }

    /// Fills in the replies that it gets.
    async fn wave(&self, rows: &[&Row], replies: &mut [Option<Reply>]) -> Result<(), BrokerError> {
        let mut left: Vec<usize> = (0..rows.len()).collect();
        left.retain(|&place| {
            replies[place] = publish::unfit(rows[place]).map(Reply::Refused);
            replies[place].is_none()
        });
        // A body over the broker's limit closes the channel and leaves the whole wave in doubt. So
        // one that is larger than any taken before goes alone.
        while let Some(largest) = left.iter().copied().max_by_key(|&place| rows[place].body.len())
            && rows[largest].body.len() > self.broker.largest_taken.load(Ordering::Relaxed)
        {
            replies[largest] = Some(self.alone(rows[largest]).await?);
            left.retain(|&place| place != largest);
            if self.started.elapsed() > WAVES_FOR * 2 {
                return Ok(());
            }
        }
        if left.is_empty() {
            return Ok(());
        }
        match publish::wave(
            self.broker,
            &left.iter().map(|&place| rows[place]).collect::<Vec<_>>(),
            self.stop,
        )
        .await
        {
            Ok(heard) => left.into_iter().zip(heard).for_each(|(place, reply)| replies[place] = Some(reply)),
            // The broker does not say which message it objects to.
            Err(error) if objection(&error).is_some() => {
                for place in left.into_iter().take_while(|_| self.started.elapsed() < WAVES_FOR * 5) {
                    replies[place] = Some(self.alone(rows[place]).await?);
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn alone(&self, row: &Row) -> Result<Reply, BrokerError> {
        match publish::wave(self.broker, &[row], self.stop).await {
            Ok(mut replies) => {
                self.broker.largest_taken.fetch_max(row.body.len(), Ordering::Relaxed);
                replies.pop().ok_or(BrokerError::Silent)
            }
            Err(error) => objection(&error).ok_or(error),
        }
    }

    /// Notes what to write for a row. Returns whether the next row of its key may follow.
    fn settle(&mut self, row: &Row, reply: Reply) -> bool {
        let [published, unrouted, no_queue, declined, dead] = RESULTS;
        let (result, state, error) = match reply {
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
                if should_route || MessageType::is_required(&row.event_type) {
                    (no_queue, OutboxState::Pending, format!("{NO_QUEUE} {key}"))
                } else {
                    (unrouted, OutboxState::Unrouted, format!("{NO_QUEUE} {key}"))
                }
            }
            Reply::Declined(reason) => (declined, OutboxState::Pending, reason),
            Reply::Refused(reason) => (dead, OutboxState::Dead, reason),
        };
        counter!("shiponce_publishes_total", "result" => result).increment(1);
        if state == OutboxState::Dead {
            tracing::error!(id = row.dedupe_key, error, "the broker refuses this row; retry or discard it");
        } else if state == OutboxState::Pending
            && !self.setbacks.iter().any(|other| other.error.as_ref() == Some(&error))
        {
            tracing::warn!(id = row.dedupe_key, error, "not published; will try again");
        }
        let wait = Backoff::after(row.attempts, LONGEST_WAIT);
        self.setbacks.push(Setback { id: row.id, state, error: Some(error), wait, not_before: None });
        state == OutboxState::Unrouted
    }
}

/// What it means for a message that was sent alone, if the broker closed the channel over it.
fn objection(error: &BrokerError) -> Option<Reply> {
    let BrokerError::Amqp(error) = error else { return None };
    match soft_error(error)? {
        AMQPSoftError::PRECONDITIONFAILED | AMQPSoftError::CONTENTTOOLARGE => {
            Some(Reply::Refused(error.to_string()))
        }
        // A missing permission is no fault of the row.
        AMQPSoftError::ACCESSREFUSED => Some(Reply::Declined(error.to_string())),
        _ => None,
    }
}

pub(crate) fn register_metrics() {
    for result in RESULTS {
        counter!("shiponce_publishes_total", "result" => result).increment(0);
    }
}
