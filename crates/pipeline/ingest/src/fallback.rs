//! One observation whose shared transaction failed. It is tried alone, and then on each lower step
//! of `fallback_policy`, until something commits or its time is up.
//!
//! First tries, old failures and parking each have a semaphore of their own. A slow trigger can fill its
//! tenant's share of the first two, and must not keep receipts from being stored.

use std::time::Duration;

use shiponce_postgres::{Database, DatabaseError, Fault, Limits};
use shiponce_service::{Backoff, LogThrottle, TenantPermit, TenantSemaphore};
use tokio::time::{Instant, sleep, timeout_at};

use crate::{
    Recorded,
    fallback_policy::{Next, Parking, Step, WriteScope},
    job::{Job, Origin},
    readiness::ReceiptRefused,
    transaction,
};

/// A lock is awaited in short turns with no connection held in between. So observations that are
/// stuck behind the shop's transaction cannot take the whole pool, or deadlock with it for long.
const LOCK_TURN: Duration = Duration::from_millis(20);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
/// A sibling event holds the payment for each of its own turns at the order's lock. Meeting one
/// is no reason to leave this event's facts out.
const TRIES_AT_PAYMENT: u32 = 4;

const FIRST_TRY_CONNECTIONS: usize = 5;
const OLD_FAILURE_CONNECTIONS: usize = 4;
const PARKING_CONNECTIONS: usize = 3;

pub(crate) struct Fallback {
    database: Database,
    first_tries: TenantSemaphore,
    old_failures: TenantSemaphore,
    parking: TenantSemaphore,
    log: LogThrottle,
    pub refusal: ReceiptRefused,
}

/// The right to use a connection for one try.
struct Attempt<'a> {
    limits: Limits,
    _permit: TenantPermit<'a>,
}

impl Fallback {
    pub fn new(database: Database) -> Self {
        Self {
            database,
            first_tries: TenantSemaphore::new(FIRST_TRY_CONNECTIONS),
            old_failures: TenantSemaphore::new(OLD_FAILURE_CONNECTIONS),
            parking: TenantSemaphore::new(PARKING_CONNECTIONS),
            log: LogThrottle::default(),
            refusal: ReceiptRefused::default(),
        }
    }

    /// Returns `None` if nothing is known to have been committed.
    pub async fn run(&self, job: &Job) -> Option<Recorded> {
        timeout_at(job.deadlines.give_up_at, self.descend(job))
            .await
            .ok()?
    }

    async fn descend(&self, job: &Job) -> Option<Recorded> {
        let mut backoff = Backoff::new(FIRST_PAUSE, LONGEST_PAUSE);
        let mut step = Step::WHOLE;
        let mut tries_at_payment = 0;
        loop {
            let Some(attempt) = self.begin_attempt(job, step.scope).await else {
                step = Step {
                    scope: WriteScope::Payment,
                    parking: Some(Parking::Blocked("the database is slow".to_owned())),
                };
                continue;
            };
            let error = match transaction::run(&self.database, attempt.limits, &[job], &step).await
            {
                Ok(mut committed) => return committed.recorded.pop(),
                Err(failure) => failure.error,
            };
            drop(attempt);
            if step.scope == WriteScope::Payment {
                tries_at_payment += 1;
            }
            // The tries at the payment are made even when the time to wait for a lock is over.
            let has_tries_left = (1..TRIES_AT_PAYMENT).contains(&tries_at_payment);
            let may_wait = Instant::now() < job.deadlines.park_at || has_tries_left;
            match step.after(fault(job.origin, &error), error.to_string(), may_wait) {
                Next::Again => sleep(backoff.next_wait()).await,
                Next::Down(lower) => {
                    step = lower;
                    backoff.reset();
                }
                Next::GiveUp => {
                    if self.log.allows() {
                        tracing::warn!(%error, "cannot record an event");
                    }
                    if error.fault() == Fault::Refused {
                        self.refusal.raise();
                    }
                    return None;
                }
            }
        }
    }

    /// Returns `None` when it is time to park a first try that has had no connection for its whole work.
    async fn begin_attempt(&self, job: &Job, scope: WriteScope) -> Option<Attempt<'_>> {
        let deadlines = job.deadlines;
        let tenant = job.tenant().as_str();
        let mut statement = deadlines.statement;
        let permit = match scope {
            WriteScope::Order if job.origin.has_failed() => self.old_failures.acquire(tenant).await,
            WriteScope::Order => {
                let permit = timeout_at(deadlines.park_at, self.first_tries.acquire(tenant)).await;
                statement = deadlines.statement_before_parking();
                permit.ok()?
            }
            WriteScope::Payment | WriteScope::Receipt => self.parking.acquire(tenant).await,
        };
        Some(Attempt {
            limits: Limits {
                statement,
                lock: LOCK_TURN,
                pins_plans: false,
            },
            _permit: permit,
        })
    }
}

/// A statement that outlasts even an old failure's limit will not pass by itself.
fn fault(origin: Origin, error: &DatabaseError) -> Fault {
    if origin.has_failed() && error.is_statement_timeout() {
        Fault::Refused
    } else {
        error.fault()
    }
}
