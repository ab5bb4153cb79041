//! Whether Postgres would commit a write.

use crate::{Database, DatabaseError, Limits, Result};

pub async fn check_writable(database: &Database) -> Result<()> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let is_read_only =
        sqlx::query_scalar!(r#"select current_setting('transaction_read_only')::boolean as "is!""#);
    let is_read_only = is_read_only.fetch_one(&mut tx).await?;
    tx.commit().await?;
    if is_read_only {
        // The name may lead to a new primary by now, and no webhook will come to find that out.
        database.close().await;
        return Err(DatabaseError::ReadOnly);
    }
    Ok(())
}

/// Has Postgres spill a few pages to a temporary file, which fails if its disk is full. That needs no
/// right to any table.
pub async fn is_disk_full(database: &Database) -> bool {
    const DISK_FULL: &str = "53100";
    let spill = "set local work_mem = '64kB'; select count(*) from generate_series(1, 5000)";
    match database.begin_with(Limits::BRIEF, spill).await {
        Ok((tx, _)) => {
            let _ = tx.commit().await;
            false
        }
        Err(error) => DatabaseError::from(error).code().as_deref() == Some(DISK_FULL),
    }
}
