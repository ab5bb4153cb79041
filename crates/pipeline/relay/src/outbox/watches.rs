//! Watching for the acknowledgement of a published message. `functions/consuming.sql` has the mechanism.

use std::time::Duration;

use shiponce_postgres::{Database, Limits, Result, Tx, columns::column};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watch {
    pub queue: String,
    pub within: Duration,
}

/// Each is for the outbox row with that id. With none, this costs nothing.
pub(crate) async fn begin(tx: &mut Tx, watches: &[(i64, &Watch)]) -> Result<()> {
    if watches.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "select from shiponce.begin_watches($1, $2, $3)",
        column(watches, |(id, _)| *id) as _,
        column(watches, |(_, watch)| watch.queue.as_str()) as _,
        column(watches, |(_, watch)| watch.within.as_secs_f64()) as _,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Returns how many it looked at.
pub async fn review(database: &Database, limit: i64) -> Result<i64> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let query = sqlx::query_scalar!(r#"select shiponce.review_watches($1) as "count!""#, limit);
    let count = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(count)
}
