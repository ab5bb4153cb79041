//! Whether Postgres would commit a write.

use sqlx::Executor;

use crate::{Database, Limits, Result, StoreError};

pub async fn check_writable(database: &Database) -> Result<()> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let is_read_only =
        sqlx::query_scalar!(r#"select current_setting('transaction_read_only')::boolean as "is!""#);
    let is_read_only = is_read_only.fetch_one(&mut tx).await?;
    tx.commit().await?;
    if is_read_only {
        // The name may lead to a new primary by now, and no webhook will come to find that out.
        database.close().await;
        return Err(StoreError::ReadOnly);
    }
    Ok(())
}

/// Writes made-up receipts, takes them back, and commits. Having written, the commit waits for the
/// disk and for any synchronous standby.
///
/// A commit that hangs keeps its server process even after its client has gone. So probes take turns,
/// and those behind it give up on its lock.
pub async fn rehearse(database: &Database, receipts: i32) -> Result<()> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    tx.execute("select pg_advisory_xact_lock(hashtext('shiponce.readiness')); savepoint rehearsal")
        .await?;
    sqlx::query!(
        "insert into shiponce.webhook_receipts
             (id, tenant, gateway, event_id, event_type, outcome, endpoint, mode, body, body_sha256)
         overriding system value
         select -n, '', '', n::text, '', 'ignored', '', 'enforce', convert_to(repeat(' ', 1500), 'UTF8'), ''
         from generate_series(1, $1::integer) n",
        receipts
    )
    .execute(&mut tx)
    .await?;
    tx.commit_with("rollback to savepoint rehearsal").await
}
