//! One observation whose shared transaction failed. It is tried alone, and then on each lower step
//! of the `ladder`, until something commits or its time is up.
//!
//! First tries, old failures and parking each have a gate of their own. A slow trigger can fill its
//! tenant's share of the first two, and must not keep receipts from being stored.

use std::time::Duration;

use shiponce_postgres::{Database, DatabaseError, Fault, Limits};
use shiponce_service::{Backoff, LogThrottle};
use tokio::time::{Instant, sleep, timeout_at};

use crate::{
    Recorded,
    gate::{Gate, Pass},
    job::{Job, Origin},
    ladder::{Next, Parking, Step, WriteScope},
    readiness::Refusal,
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
    first_tries: Gate,
    old_failures: Gate,
    parking: Gate,
    log: LogThrottle,
    pub refusal: Refusal,
}

/// The right to use a connection for one try.
struct Turn<'a> {
    limits: Limits,
    _pass: Pass<'a>,
}

impl Fallback {
    pub fn new(database: Database) -> Self {
        Self {
            database,
            first_tries: Gate::new(FIRST_TRY_CONNECTIONS),
            old_failures: Gate::new(OLD_FAILURE_CONNECTIONS),
            parking: Gate::new(PARKING_CONNECTIONS),
            log: LogThrottle::default(),
            refusal: Refusal::default(),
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
        let mut tries_at_payment = 0;
        loop {
            let Some(turn) = self.turn(job, step.scope).await else {
                step = Step {
                    scope: WriteScope::Payment,
                    parking: Some(Parking::Blocked("the database is slow".to_owned())),
                };
                continue;
            };
            let error = match transaction::run(&self.database, turn.limits, &[job], &step).await {
                Ok(mut committed) => return committed.recorded.pop(),
                Err(failure) => failure.error,
            };
            drop(turn);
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

    /// Absent if it is time to park a first try that has had no connection for its whole work.
    async fn turn(&self, job: &Job, scope: WriteScope) -> Option<Turn<'_>> {
        let deadlines = job.deadlines;
        let tenant = job.tenant();
        let mut statement = deadlines.statement;
        let pass = match scope {
            WriteScope::Order if job.origin.has_failed() => self.old_failures.enter(tenant).await,
            WriteScope::Order => {
                let pass = timeout_at(deadlines.park_at, self.first_tries.enter(tenant)).await;
                statement = deadlines.statement_before_parking();
                pass.ok()?
            }
            WriteScope::Payment | WriteScope::Receipt => self.parking.enter(tenant).await,
        };
        Some(Turn {
            limits: Limits {
                statement,
                lock: LOCK_TURN,
                pins_plans: false,
            },
            _pass: pass,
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
