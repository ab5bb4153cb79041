//! Getting an authentic event into the database.
//!
//! `batch` lets events that arrive together share a transaction. `transaction` is that transaction,
//! and `verdict` what it makes of each event. When it fails, `alone` sees each event through.

mod alone;
mod batch;
mod transaction;
mod verdict;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use shiponce_domain::{Mode, Outcome, Owner};
use shiponce_gateways::{Endpoint, Reading};
use shiponce_store::forwards::DeliveryId;
use tokio::time::Instant;

pub(crate) use self::batch::Ingest;

/// The longest wait between tries of something that the database refuses.
pub(crate) const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(60);

pub(crate) struct Job {
    pub endpoint: Arc<Endpoint>,
    pub body: Bytes,
    pub reading: Reading,
    pub mode: Mode,
    pub origin: Origin,
    pub traceparent: Option<String>,
    pub patience: Patience,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Delivery,
    Sweep { receipt_id: i64 },
}

/// What was committed for one job.
pub(crate) struct Recorded {
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub delivery: Option<DeliveryId>,
    /// Whose event it is, where that is known.
    pub owner: Option<Owner>,
    /// It repeated an unfinished receipt, which the sweep should now try again.
    pub is_due: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Patience {
    /// Until when to wait for a lock, before storing the receipt as `waiting`.
    park_at: Instant,
    give_up_at: Instant,
    /// How long one statement may run, which is mostly the shop's trigger.
    statement: Duration,
}

impl Patience {
    fn new(park_ms: u64, give_up_ms: u64, statement_ms: u64) -> Self {
        let [park, give_up, statement] =
            [park_ms, give_up_ms, statement_ms].map(Duration::from_millis);
        let now = Instant::now();
        Self {
            park_at: now + park,
            give_up_at: now + give_up,
            statement,
        }
    }

    pub fn gateway() -> Self {
        Self::new(2000, 4000, 2000)
    }

    /// The old handler is waiting, and gets the request whatever happens here.
    pub fn shadow() -> Self {
        Self::new(200, 1500, 700)
    }

    /// Nobody is waiting, and a lock can be tried again later.
    pub fn sweep() -> Self {
        Self::new(0, 30_000, 10_000)
    }

    pub fn left(self) -> Duration {
        self.give_up_at.saturating_duration_since(Instant::now())
    }
}

/// How much of an event's work a transaction takes on. Each step down leaves out something that
/// may be locked or refused, and leaves the rest to the sweep.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    Order,
    /// The facts are kept, so a parked refund still stops a shipment.
    Payment,
    Receipt,
}

/// Why a transaction stops short of the order.
#[derive(Clone)]
struct Obstacle {
    /// `Waiting` for a lock, `Error` for a refusal.
    outcome: Outcome,
    cause: String,
}
