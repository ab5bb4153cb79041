//! The console's sessions.

use std::time::Duration;

use shiponce_postgres::{Database, Result};

pub struct Session {
    pub name: String,
    /// Absent for the admin token.
    pub token_id: Option<i64>,
}

pub async fn begin_session(
    database: &Database,
    hash: &[u8],
    session: &Session,
    life: Duration,
) -> Result<()> {
    let query = sqlx::query!(
        "with expired as (delete from shiponce.sessions where expires_at < now())
         insert into shiponce.sessions (hash, token_id, name, expires_at)
         values ($1, $2, $3, now() + make_interval(secs => $4))",
        hash,
        session.token_id,
        session.name,
        life.as_secs_f64()
    );
    query.execute(database).await?;
    Ok(())
}

/// The one with any of these hashes.
pub async fn session(database: &Database, hashes: &[Vec<u8>]) -> Result<Option<Session>> {
    let query = sqlx::query_as!(
        Session,
        "select name, token_id from shiponce.sessions where hash = any($1) and expires_at > now()",
        hashes
    );
    Ok(query.fetch_optional(database).await?)
}

pub async fn end_session(database: &Database, hashes: &[Vec<u8>]) -> Result<()> {
    sqlx::query!("delete from shiponce.sessions where hash = any($1)", hashes)
        .execute(database)
        .await?;
    Ok(())
}
