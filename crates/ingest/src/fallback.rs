//! One observation whose shared transaction failed. It is tried alone, and then on each lower step
//! of the `ladder`, until something commits or its time is up.
//!
//! Deliveries, retries and parking each have connections of their own. A slow trigger can fill the
//! first two, and must not keep receipts from being stored.

use std::time::Duration;

use shiponce_store::{Database, Fault, Limits, StoreError, retry::Backoff};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep, timeout_at},
};

use crate::{
    Recorded,
    job::{Job, Origin},
    ladder::{Next, Parking, Step, WriteScope},
    transaction,
};

/// A lock is awaited in short turns with no connection held in between. So observations that are
/// stuck behind the shop's transaction cannot take the whole pool, or deadlock with it for long.
const LOCK_TURN: Duration = Duration::from_millis(20);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

const DELIVERY_CONNECTIONS: usize = 5;
const RETRY_CONNECTIONS: usize = 3;
const PARKING_CONNECTIONS: usize = 3;

pub(crate) struct Fallback {
    database: Database,
    deliveries: Semaphore,
    retries: Semaphore,
    parking: Semaphore,
}

/// The right to use a connection for one try.
struct Turn<'a> {
    limits: Limits,
    _permit: SemaphorePermit<'a>,
}

impl Fallback {
    pub fn new(database: Database) -> Self {
        Self {
            database,
            deliveries: Semaphore::new(DELIVERY_CONNECTIONS),
            retries: Semaphore::new(RETRY_CONNECTIONS),
            parking: Semaphore::new(PARKING_CONNECTIONS),
        }
    }

    /// Absent if nothing is known to have been committed.
    pub async fn run(&self, job: &Job) -> Option<Recorded> {
        timeout_at(job.deadlines.give_up_at, self.descend(job))
            .await
            .ok()?
    }

    async fn descend(&self, job: &Job) -> Option<Recorded> {
        let mut backoff = Backoff::new(FIRST_PAUSE, LONGEST_PAUSE);
        let mut step = Step::WHOLE;
        loop {
            let Some(turn) = self.turn(job, step.scope).await else {
                step = Step {
                    scope: WriteScope::Payment,
                    parking: Some(Parking::Blocked("the database is slow".to_owned())),
                };
                continue;
            };
            let error = match transaction::run(&self.database, turn.limits, &[job], &step).await {
                Ok(mut recorded) => return recorded.pop(),
                Err(failure) => failure.error,
            };
            drop(turn);
            let may_wait = Instant::now() < job.deadlines.park_at;
            match step.after(fault(job.origin, &error), error.to_string(), may_wait) {
                Next::Again => sleep(backoff.next_wait()).await,
                Next::Down(lower) => step = lower,
                Next::GiveUp => {
                    tracing::warn!(%error, "cannot record an event");
                    return None;
                }
            }
        }
    }

    /// Absent if it is time to park a delivery that has had no connection for its whole work.
    async fn turn(&self, job: &Job, scope: WriteScope) -> Option<Turn<'_>> {
        let deadlines = job.deadlines;
        let mut statement = deadlines.statement;
        let permit = match (scope, job.origin) {
            (WriteScope::Order, Origin::Delivery) => {
                let permit = timeout_at(deadlines.park_at, self.deliveries.acquire()).await;
                statement = deadlines.statement_before_parking();
                permit.ok()?
            }
            (WriteScope::Order, Origin::Retry { .. }) => self.retries.acquire().await,
            (WriteScope::Payment | WriteScope::Receipt, _) => self.parking.acquire().await,
        };
        Some(Turn {
            limits: Limits {
                statement,
                lock: LOCK_TURN,
                pins_plans: false,
            },
            _permit: permit.ok()?,
        })
    }
}

/// A statement that outlasts even a retry's limit will not pass by itself.
fn fault(origin: Origin, error: &StoreError) -> Fault {
    if origin != Origin::Delivery && error.is_statement_timeout() {
        Fault::Refused
    } else {
        error.fault()
    }
}
