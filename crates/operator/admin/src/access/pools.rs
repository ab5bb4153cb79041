//! Separate connections for each kind of work, so that a report or a locked order cannot starve checkout.

use std::time::Duration;

use shiponce_domain::Tenant;
use shiponce_operations::{OperationError, Result};
use shiponce_postgres::{Database, Limits};
use shiponce_service::TenantSemaphore;
use tokio::time::{Instant, timeout_at};

const QUICK_CONNECTIONS: usize = 6;
const RETRY_CONNECTIONS: usize = 3;
const SLOW_CONNECTIONS: usize = 4;
/// How long a call may wait for a lock on a quick connection.
const FIRST_LOCK_WAIT: Duration = Duration::from_millis(25);
/// How long each retry may wait for a lock, before it gives its connection to the next call.
const RETRY_LOCK_WAIT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub(super) enum Pool {
    /// For calls that a buyer or a consumer is waiting for.
    Quick,
    Slow,
}

pub(crate) struct Pools {
    quick: Database,
    slow: Database,
    /// For quick calls that have met a lock.
    retry: Database,
    retry_permits: TenantSemaphore,
}

impl Pools {
    pub fn new(database: &Database) -> Self {
        Self {
            quick: database.sibling(QUICK_CONNECTIONS),
            slow: database.sibling(SLOW_CONNECTIONS),
            retry: database
                .sibling(RETRY_CONNECTIONS)
                .with_max_lock_wait(RETRY_LOCK_WAIT),
            retry_permits: TenantSemaphore::new(RETRY_CONNECTIONS),
        }
    }

    pub(super) fn get(&self, pool: Pool) -> Database {
        match pool {
            Pool::Quick => self.quick.clone(),
            Pool::Slow => self.slow.clone(),
        }
    }

    /// Runs a call of one transaction. If the call meets a lock, it gives up its quick connection and
    /// is tried again on the retry connections, of which no tenant can take all.
    pub(super) async fn retry_on_lock<T, Call>(
        &self,
        tenant: &Tenant,
        call: impl Fn(Database) -> Call,
    ) -> Result<T>
    where
        Call: Future<Output = Result<T>>,
    {
        let deadline = Instant::now() + Limits::PATIENT.lock;
        let mut result = call(self.quick.clone().with_max_lock_wait(FIRST_LOCK_WAIT)).await;
        while matches!(&result, Err(OperationError::Store(error)) if error.is_lock_timeout())
            && Instant::now() < deadline
            && let Ok(_permit) =
                timeout_at(deadline, self.retry_permits.acquire(tenant.as_str())).await
        {
            result = call(self.retry.clone()).await;
        }
        result
    }
}
