//! One event whose shared transaction failed. It is tried alone, and then with less and less of
//! its work, until at least its receipt is safe.

use std::{sync::Arc, time::Duration};

use shiponce_domain::Outcome;
use shiponce_store::{Database, Fault, Limits, StoreError, retry::Backoff};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep, timeout_at},
};

use super::{Depth, Job, Obstacle, Origin, Recorded, transaction};

/// A lock is awaited in short turns with no connection held in between. So events that are stuck
/// behind the shop's transaction cannot take the whole pool, or deadlock with it for long.
const LOCK_TURN: Duration = Duration::from_millis(20);
/// Connections for each of: whole deliveries, the sweep, and parking. A slow trigger can fill the
/// first two, and must not keep receipts from being stored.
const TURNS: [usize; 3] = [5, 3, 3];
/// How long past its patience an event may still run the shop's trigger.
const OVERTIME: Duration = Duration::from_millis(300);
const STATEMENT_TIMEOUT: &str = "57014";

#[derive(Clone)]
pub(super) struct Alone {
    database: Database,
    turns: Arc<[Semaphore; 3]>,
}

impl Alone {
    pub fn new(database: Database) -> Self {
        Self {
            database,
            turns: Arc::new(TURNS.map(Semaphore::new)),
        }
    }

    pub async fn run(&self, job: &Job) -> Option<Recorded> {
        timeout_at(job.patience.give_up_at, self.descend(job))
            .await
            .ok()?
    }

    async fn descend(&self, job: &Job) -> Option<Recorded> {
        let mut backoff = Backoff::new(Duration::from_millis(10), Duration::from_millis(200));
        let (mut depth, mut obstacle) = (Depth::Order, None);
        loop {
            let Some((turn, limits)) = self.turn(job, depth).await else {
                obstacle = Some(Obstacle {
                    outcome: Outcome::Waiting,
                    cause: "the database is slow".to_owned(),
                });
                depth = Depth::Payment;
                continue;
            };
            let failure =
                match transaction::run(&self.database, limits, &[job], depth, obstacle.as_ref())
                    .await
                {
                    Ok(mut recorded) => return recorded.pop(),
                    Err(failure) => failure,
                };
            drop(turn);
            let (outcome, next) = match (fault(job, &failure.error), depth) {
                (Fault::Unavailable, _) | (Fault::Refused, Depth::Receipt) => {
                    tracing::warn!(error = %failure.error, "cannot record a webhook");
                    return None;
                }
                // At the receipt, what is in the way is a copy of this event that may yet roll back.
                (Fault::Contended, _)
                    if depth == Depth::Receipt || Instant::now() < job.patience.park_at =>
                {
                    sleep(backoff.next_wait()).await;
                    continue;
                }
                (Fault::Contended, Depth::Order) => (Outcome::Waiting, Depth::Payment),
                (Fault::Contended, _) => (Outcome::Waiting, Depth::Receipt),
                (Fault::Refused, Depth::Order) => (Outcome::Error, Depth::Payment),
                (Fault::Refused, Depth::Payment) => (Outcome::Error, Depth::Receipt),
            };
            obstacle.get_or_insert_with(|| Obstacle {
                outcome,
                cause: failure.error.to_string(),
            });
            depth = next;
        }
    }

    /// Absent if a delivery's patience ran out before it could try its whole work.
    async fn turn(&self, job: &Job, depth: Depth) -> Option<(SemaphorePermit<'_>, Limits)> {
        let ([deliveries, sweep, parking], patience) = (&*self.turns, job.patience);
        let (turn, statement) = match (depth, job.origin) {
            (Depth::Order, Origin::Delivery) => {
                let turn = timeout_at(patience.park_at, deliveries.acquire())
                    .await
                    .ok()?;
                (
                    turn,
                    patience.park_at.saturating_duration_since(Instant::now()) + OVERTIME,
                )
            }
            (Depth::Order, Origin::Sweep { .. }) => (sweep.acquire().await, patience.statement),
            (Depth::Payment | Depth::Receipt, _) => (parking.acquire().await, patience.statement),
        };
        Some((
            turn.ok()?,
            Limits {
                statement,
                lock: LOCK_TURN,
                pins_plans: false,
            },
        ))
    }
}

/// What outlasts even the sweep's patience will not pass by itself.
fn fault(job: &Job, error: &StoreError) -> Fault {
    let is_too_slow =
        job.origin != Origin::Delivery && error.code().as_deref() == Some(STATEMENT_TIMEOUT);
    if is_too_slow {
        Fault::Refused
    } else {
        error.fault()
    }
}
