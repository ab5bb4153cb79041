//! Separate connections for each kind of work, so that no kind can starve another.

use std::time::Duration;

use shiponce_operations::{OperationError, Result};
use shiponce_postgres::{Database, Limits};
use tokio::time::Instant;

const QUICK_CONNECTIONS: usize = 6;
const WAITING_CONNECTIONS: usize = 3;
const SLOW_CONNECTIONS: usize = 4;
/// How long a call may wait for a lock in the quick lane.
const FIRST_TURN: Duration = Duration::from_millis(25);
/// How long each later try may wait, before it gives its connection to the next call.
const LATER_TURN: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Lane {
    /// What a buyer or a consumer is waiting for.
    Quick,
    Slow,
}

#[derive(Clone)]
pub(super) struct Lanes {
    quick: Database,
    /// For quick calls that have met a lock.
    waiting: Database,
    slow: Database,
}

impl Lanes {
    pub fn new(database: &Database) -> Self {
        Self {
            quick: database.sibling(QUICK_CONNECTIONS),
            waiting: database
                .sibling(WAITING_CONNECTIONS)
                .with_max_lock_wait(LATER_TURN),
            slow: database.sibling(SLOW_CONNECTIONS),
        }
    }

    pub fn of(&self, lane: Lane) -> Database {
        match lane {
            Lane::Quick => self.quick.clone(),
            Lane::Slow => self.slow.clone(),
        }
    }

    /// Runs a call of one transaction. If it meets a lock it leaves the quick lane, and takes turns
    /// with the others that have.
    pub async fn in_turns<T, Call>(&self, call: impl Fn(Database) -> Call) -> Result<T>
    where
        Call: Future<Output = Result<T>>,
    {
        let deadline = Instant::now() + Limits::PATIENT.lock;
        let mut database = self.quick.clone().with_max_lock_wait(FIRST_TURN);
        loop {
            match call(database).await {
                Err(OperationError::Store(error))
                    if error.is_lock_timeout() && Instant::now() < deadline =>
                {
                    database = self.waiting.clone();
                }
                result => return result,
            }
        }
    }
}
