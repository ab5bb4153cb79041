//! A gateway's rate limits, which every process that asks it draws on.

use std::time::Duration;

use shiponce_postgres::{Database, Limits, Result};

use super::Place;

/// At most `count` requests in any `period`.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub resource: &'static str,
    pub count: u32,
    pub period: Duration,
}

/// Counts one request and returns nothing, or returns how long to wait before asking again.
pub async fn take(database: &Database, place: Place<'_>, rate: Rate) -> Result<Option<Duration>> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    // The update changes nothing. It takes the row's lock, and returns the row as it then is.
    let wait = sqlx::query_scalar!(
        "insert into shiponce.request_budgets as b (tenant, gateway, resource) values ($1, $2, $3)
         on conflict (tenant, gateway, resource) do update set month = b.month
         returning extract(epoch from greatest(b.paused_until, b.recent[$4] + make_interval(secs => $5))
                                      - clock_timestamp())::float8",
        place.tenant.as_str(),
        place.gateway.as_str(),
        rate.resource,
        rate.count.cast_signed(),
        rate.period.as_secs_f64()
    );
    let wait = wait.fetch_one(&mut tx).await?;
    let wait = wait.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    if wait.is_none() {
        sqlx::query!(
            "update shiponce.request_budgets
             set recent = (clock_timestamp() || recent)[:$4::int * 2], month = date_trunc('month', now()),
                 month_count = case when month = date_trunc('month', now()) then month_count else 0 end + 1
             where tenant = $1 and gateway = $2 and resource = $3",
            place.tenant.as_str(),
            place.gateway.as_str(),
            rate.resource,
            rate.count.cast_signed()
        )
        .execute(&mut tx)
        .await?;
    }
    tx.commit().await?;
    Ok(wait)
}

/// After a 429, so that the other processes wait too.
pub async fn pause(
    database: &Database,
    place: Place<'_>,
    resource: &str,
    wait: Duration,
) -> Result<()> {
    sqlx::query!(
        "update shiponce.request_budgets set paused_until = greatest(paused_until, now() + make_interval(secs => $4))
         where tenant = $1 and gateway = $2 and resource = $3",
        place.tenant.as_str(),
        place.gateway.as_str(),
        resource,
        wait.as_secs_f64()
    )
    .execute(database)
    .await?;
    Ok(())
}

pub async fn requests_this_month(database: &Database, place: Place<'_>) -> Result<i64> {
    let count = sqlx::query_scalar!(
        r#"select coalesce(sum(month_count), 0)::bigint as "count!" from shiponce.request_budgets
           where tenant = $1 and gateway = $2 and month = date_trunc('month', now())"#,
        place.tenant.as_str(),
        place.gateway.as_str()
    );
    Ok(count.fetch_one(database).await?)
}

/// The orders of the last 30 days that this gateway's payments have shipped, counted up to `limit`.
pub async fn recent_payments(database: &Database, place: Place<'_>, limit: i64) -> Result<i64> {
    let count = sqlx::query_scalar!(
        r#"select count(*) as "count!" from (
               select from shiponce.orders
               where created_at > now() - interval '30 days' and tenant = $1 and starts_with(shipped_by, $2 || ':')
               limit $3) paid"#,
        place.tenant.as_str(),
        place.gateway.as_str(),
        limit
    );
    Ok(count.fetch_one(database).await?)
}
