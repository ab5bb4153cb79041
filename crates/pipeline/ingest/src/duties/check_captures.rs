//! The backstop's duty: it checks how each capture ended. `migrations/functions/backstop.sql` has the rules.

use shiponce_postgres::{Database, Limits, Result};
use shiponce_service::Remaining;

const AT_ONCE: i64 = 200;

pub(super) async fn step(database: &Database) -> Result<Remaining> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let query = sqlx::query_scalar!(
        r#"select shiponce.check_captures($1) as "checked!""#,
        AT_ONCE
    );
    let checked = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(Remaining::more_if(checked >= AT_ONCE))
}
