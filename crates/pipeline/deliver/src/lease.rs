//! Which process delivers a queue.

use std::time::Duration;

use shiponce_postgres::{Database, Result, Tx};

/// How soon another process takes over from one that has died.
pub const LEASE: Duration = Duration::from_secs(6);

/// One process's claim to a queue.
pub struct Lease {
    pub queue: String,
    pub holder: String,
}

impl Lease {
    /// Takes or renews the lease, unless another process has it.
    pub async fn hold(&self, tx: &mut Tx) -> Result<bool> {
        let query = sqlx::query!(
            "insert into shiponce.deliverers as held (queue, process_id, expires_at)
             values ($1, $2, now() + make_interval(secs => $3))
             on conflict (queue) do update set process_id = excluded.process_id, expires_at = excluded.expires_at
             where held.process_id = excluded.process_id or held.expires_at < now()",
            self.queue,
            self.holder,
            LEASE.as_secs_f64()
        );
        Ok(query.execute(tx).await?.rows_affected() == 1)
    }

    pub async fn give_up(&self, database: &Database) -> Result<()> {
        let query = sqlx::query!(
            "update shiponce.deliverers set expires_at = '-infinity' where queue = $1 and process_id = $2",
            self.queue,
            self.holder
        );
        query.execute(database).await?;
        Ok(())
    }
}
