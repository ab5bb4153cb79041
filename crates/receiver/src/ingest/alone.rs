//! One event whose shared transaction failed. It is tried alone, and then with less and less of
//! its work, until at least its receipt is safe.

use std::{sync::Arc, time::Duration};

use shiponce_domain::Outcome;
use shiponce_store::{Database, Fault, Limits, retry::Backoff};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout_at},
};

use super::{Depth, Job, Obstacle, Origin, Recorded, transaction};

/// A lock is awaited in short turns with no connection held in between. So events that are stuck
/// behind the shop's transaction cannot take the whole pool, or deadlock with it for long.
const LOCK_TURN: Duration = Duration::from_millis(20);
const DELIVERIES_AT_ONCE: usize = 6;
const SWEPT_AT_ONCE: usize = 3;

#[derive(Clone)]
pub(super) struct Alone {
    database: Database,
    deliveries: Arc<Semaphore>,
    swept: Arc<Semaphore>,
}

impl Alone {
    pub fn new(database: Database) -> Self {
        let [deliveries, swept] =
            [DELIVERIES_AT_ONCE, SWEPT_AT_ONCE].map(|turns| Arc::new(Semaphore::new(turns)));
        Self { database, deliveries, swept }
    }

    pub async fn run(&self, job: &Job) -> Option<Recorded> {
        timeout_at(job.patience.give_up_at, self.descend(job)).await.ok()?
    }

    async fn descend(&self, job: &Job) -> Option<Recorded> {
        let limits = Limits { statement: job.patience.statement, lock: LOCK_TURN, pins_plans: false };
        let turns = if job.origin == Origin::Delivery { &self.deliveries } else { &self.swept };
        let mut backoff = Backoff::new(Duration::from_millis(10), Duration::from_millis(200));
        let (mut depth, mut obstacle) = (Depth::Order, None);
        loop {
            let turn = turns.acquire().await.ok()?;
            let failure =
                match transaction::run(&self.database, limits, &[job], depth, obstacle.as_ref()).await {
                    Ok(mut recorded) => return recorded.pop(),
                    Err(failure) => failure,
                };
            drop(turn);
            let (outcome, next) = match (failure.error.fault(), depth) {
                (Fault::Unavailable, _) | (Fault::Refused, Depth::Receipt) => {
                    tracing::warn!(error = %failure.error, "cannot record a webhook");
                    return None;
                }
                // At the receipt, what is in the way is a copy of this event that may yet roll back.
                (Fault::Contended, _) if depth == Depth::Receipt || Instant::now() < job.patience.park_at => {
                    sleep(backoff.next_wait()).await;
                    continue;
                }
                (Fault::Contended, Depth::Order) => (Outcome::Waiting, Depth::Payment),
                (Fault::Contended, _) => (Outcome::Waiting, Depth::Receipt),
                (Fault::Refused, Depth::Order) => (Outcome::Error, Depth::Payment),
                (Fault::Refused, Depth::Payment) => (Outcome::Error, Depth::Receipt),
            };
            obstacle.get_or_insert_with(|| Obstacle { outcome, cause: failure.error.to_string() });
            depth = next;
        }
    }
}
