//! Rows that wait: for a time, for a parked route, or behind a dead row. No sweep has to step over them.

use shiponce_postgres::{Database, Result};

use super::LIMITS;
use crate::scheduler::SetAside;

/// Few enough not to keep the next turn waiting.
const DUE_AT_ONCE: i64 = 2000;

/// It passes over a row that is locked, or no longer pending.
pub async fn set_aside(database: &Database, rows: &[SetAside]) -> Result<()> {
    let pairs = rows.iter().map(|row| match *row {
        SetAside::Hold { id } => (id, None),
        SetAside::Park { id, with } => (id, Some(with.0)),
    });
    let (ids, routes): (Vec<i64>, Vec<Option<i64>>) = pairs.unzip();
    let mut tx = database.begin(LIMITS).await?;
    let query = sqlx::query!(
        "select from shiponce.set_messages_aside($1, $2)",
        &ids,
        routes as _
    );
    query.execute(&mut tx).await?;
    tx.commit().await
}

/// Puts in line the next messages whose `not_before` has come.
pub async fn release_due(database: &Database) -> Result<()> {
    let tx = database.begin(LIMITS).await?;
    tx.commit_with(&format!(
        "select shiponce.release_due_messages({DUE_AT_ONCE})"
    ))
    .await
}

/// Returns to `pending` the held rows that have no dead row before them, and counts them.
pub async fn release_held(database: &Database, limit: i64) -> Result<i64> {
    let mut tx = database.begin(LIMITS).await?;
    let query = sqlx::query_scalar!(
        r#"select shiponce.release_held_messages($1) as "released!""#,
        limit
    );
    let released = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(released)
}
