//! The database's part of recovering from a restore. `functions/restores.sql` has the rules.

use shiponce_domain::Time;
use shiponce_postgres::{Database, Limits, audit};

use crate::{Actor, Result};

/// Moves every key's `sequence` past any that may have been issued, and returns the number that the next is above.
pub async fn begin(database: &Database, since: Time) -> Result<i64> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let query = sqlx::query_scalar!(r#"select shiponce.begin_recovery($1) as "floor!""#, since);
    let floor = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(floor)
}

/// Has the relays send again what the queues may have held, and ends the problem. Returns from when they will.
pub async fn finish(database: &Database, since: Time, actor: &Actor) -> Result<Time> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let query = sqlx::query_scalar!(
        r#"select shiponce.finish_recovery($1) as "resent_since!""#,
        since
    );
    let resent_since = query.fetch_one(&mut tx).await?;
    audit::record(
        &mut tx,
        actor,
        "recover",
        None,
        &format!("since {}", since.to_rfc3339()),
    )
    .await?;
    tx.commit().await?;
    Ok(resent_since)
}

/// The endpoints that the receivers have, as `tenant/name`, without these.
pub async fn endpoints_besides(database: &Database, known: &[String]) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        r#"select full_name as "name!" from shiponce.present_endpoints() where full_name <> all($1) order by 1"#,
        known
    );
    Ok(query.fetch_all(database).await?)
}
