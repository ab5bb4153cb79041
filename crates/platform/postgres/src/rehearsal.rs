//! Running operations for real, and keeping nothing.
//!
//! A rehearsal has a [`Database`] of its own, whose one connection stays inside one transaction. Each `begin` on it
//! is a savepoint, and `commit` is never sent. So an operation needs no dry run of its own, and sees its own writes.

use shiponce_dialer::{CONNECT_DEADLINE, within};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Database, Result};

/// Each rehearsal takes a connection beyond those of the pools.
static AT_ONCE: Semaphore = Semaphore::const_new(2);

pub struct Rehearsal {
    /// It can have only one transaction at a time.
    pub database: Database,
    _permit: SemaphorePermit<'static>,
}

impl Rehearsal {
    pub async fn begin(real: &Database) -> Result<Self> {
        let permit = async { AT_ONCE.acquire().await.map_err(|_| sqlx::Error::PoolClosed) };
        Ok(Self {
            _permit: within(CONNECT_DEADLINE, permit).await?,
            database: real.for_rehearsal(),
        })
    }

    /// Returns when its locks are free. Dropping it rolls back too, a moment later.
    pub async fn roll_back(self) -> Result<()> {
        self.database.read("rollback".to_owned()).await?;
        self.database.close().await;
        Ok(())
    }
}
