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
    /// The id and the error of the first row that was turned away for the first time.
    first_turned_away: Option<(String, String)>,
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
            first_turned_away: None,
            published: PublishResult::Published.counter(),
            waits: histogram!("shiponce_commit_to_confirm_seconds"),
        }
    }

    /// Returns whether the next row of its key may follow.
    pub fn note(&mut self, row: Row, reply: Reply, topology: &Topology) -> bool {
        let queues = topology
            .queues_for(&row.route_name)
            .filter(|queue| queue.is_delivered() && row.foreign_exchange().is_none());
        let posted_to: Vec<String> = queues.map(|queue| queue.name.clone()).collect();
        let needs_no_broker = || !posted_to.is_empty() && !topology.should_route(&row.route_name);
        let reply = if reply == Reply::Returned && needs_no_broker() {
            Reply::Confirmed
        } else {
            reply
        };
        let (result, failure) = match reply {
            Reply::Confirmed => {
                self.confirm(row, posted_to);
                return true;
            }
            Reply::Returned if let Some(exchange) = row.foreign_exchange() => {
                let routing_key = format!("{:?} at the exchange {exchange:?}", row.routing_key());
                (
                    PublishResult::NoQueue,
                    PublishFailure::NoQueue { routing_key },
                )
            }
            Reply::Returned => {
                let routing_key = row.route_name.clone();
                let should_route = topology.should_route(&routing_key);
                self.lacks_own_queue |= should_route;
                let result = if should_route || MessageType::is_required(row.event_type()) {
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

    /// One line for the batch, and none for a probe that fails as it has before.
    pub fn log(&self) {
        if let Some((id, error)) = &self.first_turned_away {
            let routes = self.answers.turned_away.len();
            tracing::warn!(id, error, routes, "not published; will try again");
        }
    }

    fn confirm(&mut self, row: Row, posted_to: Vec<String>) {
        let waited_micros = Utc::now().timestamp_micros() - row.queued_micros;
        self.waits.record(waited_micros.max(0) as f64 / 1e6);
        self.published.increment(1);
        self.answers.confirmed.push(row.id);
        self.updates.push(RowUpdate {
            posted_to,
            ..update(&row, OutboxState::Published, None)
        });
    }

    fn fail(&mut self, row: Row, result: PublishResult, error: String) {
        result.counter().increment(1);
        let id = &row.dedupe_key;
        if result.state() == OutboxState::Pending {
            self.answers.turned_away.insert(row.route);
            if row.attempts == 0 {
                self.first_turned_away
                    .get_or_insert_with(|| (id.clone(), error.clone()));
            }
        } else if result == PublishResult::Dead {
            tracing::error!(
                id,
                error,
                "the broker refuses this row; retry or discard it"
            );
        }
        self.updates.push(update(&row, result.state(), Some(error)));
    }
}

fn update(row: &Row, state: OutboxState, error: Option<String>) -> RowUpdate {
    RowUpdate {
        id: row.id,
        route: row.route,
        queued_micros: row.queued_micros,
        state,
        error,
        posted_to: Vec::new(),
    }
}

pub(crate) fn register_metrics() {
    for result in PublishResult::ALL {
        result.counter().increment(0);
    }
}
