//! What each of the broker's replies means: for the row, for its route, and for the metrics.

use chrono::Utc;
use metrics::{Counter, Histogram, counter, histogram};
use shiponce_broker::Topology;
use shiponce_domain::{MessageType, OutboxState, PublishFailure};

use crate::{
    outbox::{Row, RowUpdate},
    publish::Reply,
    scheduler::Answers,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum PublishResult {
    Published,
    /// Returned, and nobody needs it.
    Unrouted,
    /// Returned, and it must wait for a queue.
    NoQueue,
    Declined,
    Dead,
}

pub(crate) struct Tally {
    pub answers: Answers,
    pub updates: Vec<RowUpdate>,
    /// A message came back that a queue from the settings should have taken.
    pub lacks_own_queue: bool,
    // Looked up once, and not for each row.
    published: Counter,
    waits: Histogram,
}

impl PublishResult {
    const ALL: [Self; 5] = [
        Self::Published,
        Self::Unrouted,
        Self::NoQueue,
        Self::Declined,
        Self::Dead,
    ];

    fn counter(self) -> Counter {
        let result = match self {
            Self::Published => "published",
            Self::Unrouted => "unrouted",
            Self::NoQueue => "no_queue",
            Self::Declined => "declined",
            Self::Dead => "dead",
        };
        counter!("shiponce_publishes_total", "result" => result)
    }

    fn state(self) -> OutboxState {
        match self {
            Self::Published => OutboxState::Published,
            Self::Unrouted => OutboxState::Unrouted,
            Self::NoQueue | Self::Declined => OutboxState::Pending,
            Self::Dead => OutboxState::Dead,
        }
    }
}

impl Tally {
    pub fn new() -> Self {
        Self {
            answers: Answers::default(),
            updates: Vec::new(),
            lacks_own_queue: false,
            published: PublishResult::Published.counter(),
            waits: histogram!("shiponce_commit_to_confirm_seconds"),
        }
    }

    /// Returns whether the next row of its key may follow.
    pub fn note(&mut self, row: Row, reply: Reply, topology: &Topology) -> bool {
        let (result, failure) = match reply {
            Reply::Confirmed => {
                self.confirm(row);
                return true;
            }
            Reply::Returned => {
                let routing_key = row.route.to_string();
                let should_route = topology.should_route(&routing_key);
                self.lacks_own_queue |= should_route;
                let result = if should_route || MessageType::is_required(&row.route.event_type) {
                    PublishResult::NoQueue
                } else {
                    PublishResult::Unrouted
                };
                (result, PublishFailure::NoQueue { routing_key })
            }
            Reply::Declined(reason) => (PublishResult::Declined, PublishFailure::Rejected(reason)),
            Reply::Refused(reason) => (PublishResult::Dead, PublishFailure::Rejected(reason)),
        };
        self.fail(row, result, failure.to_string());
        result == PublishResult::Unrouted
    }

    fn confirm(&mut self, row: Row) {
        let waited = (Utc::now() - row.queued_at).to_std().unwrap_or_default();
        self.waits.record(waited);
        self.published.increment(1);
        self.answers.confirmed.push(row.id);
        if !self.answers.flowing.contains(&row.route) {
            self.answers.flowing.insert(row.route.clone());
        }
        self.updates.push(RowUpdate {
            id: row.id,
            route: row.route,
            queued_at: row.queued_at,
            state: OutboxState::Published,
            error: None,
        });
    }

    fn fail(&mut self, row: Row, result: PublishResult, error: String) {
        result.counter().increment(1);
        let id = row.dedupe_key;
        if result.state() == OutboxState::Pending {
            // One row speaks for its route. The others are not written.
            if !self.answers.turned_away.insert(row.route.clone()) {
                return;
            }
            tracing::warn!(id, error, "not published; will try again");
        } else {
            self.answers.flowing.insert(row.route.clone());
        }
        if result == PublishResult::Dead {
            tracing::error!(
                id,
                error,
                "the broker refuses this row; retry or discard it"
            );
        }
        self.updates.push(RowUpdate {
            id: row.id,
            route: row.route,
            queued_at: row.queued_at,
            state: result.state(),
            error: Some(error),
        });
    }
}

pub(crate) fn register_metrics() {
    for result in PublishResult::ALL {
        result.counter().increment(0);
    }
}
