//! Each endpoint's cursor, and whose turn it is to move it.

use std::time::Duration;

use shiponce_domain::Time;
use shiponce_postgres::{Database, Result};

use super::Place;

/// What an endpoint has that is due.
pub struct Due {
    pub tenant: String,
    pub endpoint: String,
    pub pass: bool,
    pub questions: bool,
    pub checks: bool,
}

pub struct Cursor {
    pub read_until: Option<Time>,
    pub passes: i64,
}

/// A shorter `every` takes effect at once, and a pass that had failed is tried again.
pub async fn enrol(database: &Database, place: Place<'_>, every: Duration) -> Result<()> {
    sqlx::query!(
        "insert into shiponce.reconciliations as c (tenant, endpoint, every) values ($1, $2, make_interval(secs => $3))
         on conflict (tenant, endpoint) do update set every = excluded.every, due_at = least(c.due_at, now())
         where c.every <> excluded.every or c.last_error is not null",
        place.tenant.as_str(),
        place.endpoint.as_str(),
        every.as_secs_f64()
    )
    .execute(database)
    .await?;
    Ok(())
}

pub async fn due(database: &Database) -> Result<Vec<Due>> {
    let due = sqlx::query_as!(
        Due,
        r#"select tenant as "tenant!", endpoint as "endpoint!", bool_or(is_urgent is null) as "pass!",
                  bool_or(is_urgent is false) as "questions!", bool_or(is_urgent is true) as "checks!"
           from (select tenant, endpoint, null::boolean as is_urgent, due_at
                 from shiponce.reconciliations where due_at <= now()
                 union all
                 select tenant, endpoint, is_urgent, due_at from shiponce.questions where due_at <= now()) due
           group by 1, 2 order by min(due_at)"#
    );
    Ok(due.fetch_all(database).await?)
}

/// Absent if no pass is due, or another process has it.
pub async fn lease(
    database: &Database,
    place: Place<'_>,
    lease: Duration,
) -> Result<Option<Cursor>> {
    let cursor = sqlx::query_as!(
        Cursor,
        "update shiponce.reconciliations set due_at = now() + make_interval(secs => $3)
         where (tenant, endpoint) = (
             select tenant, endpoint from shiponce.reconciliations
             where tenant = $1 and endpoint = $2 and due_at <= now() for no key update skip locked)
         returning read_until, pass_count as passes",
        place.tenant.as_str(),
        place.endpoint.as_str(),
        lease.as_secs_f64()
    );
    Ok(cursor.fetch_optional(database).await?)
}

pub async fn renew(database: &Database, place: Place<'_>, lease: Duration) -> Result<()> {
    sqlx::query!(
        "update shiponce.reconciliations set due_at = now() + make_interval(secs => $3)
         where tenant = $1 and endpoint = $2",
        place.tenant.as_str(),
        place.endpoint.as_str(),
        lease.as_secs_f64()
    )
    .execute(database)
    .await?;
    Ok(())
}

/// `result` is the end of the window that was read whole, or why it was not.
pub async fn finish(
    database: &Database,
    place: Place<'_>,
    result: Result<Time, String>,
    next_in: Duration,
) -> Result<()> {
    sqlx::query!(
        "update shiponce.reconciliations
         set read_until = greatest(read_until, $3), last_error = $4, due_at = now() + make_interval(secs => $5),
             pass_count = pass_count + ($3::timestamptz is not null)::int
         where tenant = $1 and endpoint = $2",
        place.tenant.as_str(),
        place.endpoint.as_str(),
        result.as_ref().ok(),
        result.as_ref().err(),
        next_in.as_secs_f64()
    )
    .execute(database)
    .await?;
    Ok(())
}
