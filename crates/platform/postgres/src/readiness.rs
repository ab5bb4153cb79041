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
