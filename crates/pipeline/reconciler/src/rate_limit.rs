//! A gateway's rate limits, which all processes share through Postgres.

use std::time::Duration;

use shiponce_gateways::{
    Endpoint,
    api::{ApiError, Rate},
};
use shiponce_postgres::{Database, Limits, Result};
use tokio::time::{Instant, sleep};

use crate::error::AskError;

/// The longest that one request waits for its turn.
const TURN_DEADLINE: Duration = Duration::from_secs(120);
/// A request reaches the gateway a little after it is counted here.
const PERIOD_MARGIN: Duration = Duration::from_millis(100);
/// Each request within a period is remembered, so from this limit on the period is a second.
const HIGH_LIMIT_PER_MINUTE: u32 = 600;
const MAX_PER_SECOND: u32 = 1000;

pub async fn wait_for_turn(
    database: &Database,
    endpoint: &Endpoint,
    rate: Rate,
) -> Result<(), AskError> {
    let give_up_at = Instant::now() + TURN_DEADLINE;
    while let Some(wait) = take(database, endpoint, rate).await? {
        if Instant::now() + wait > give_up_at {
            return Err(ApiError::RateLimited.into());
        }
        sleep(wait).await;
    }
    Ok(())
}

/// Background work leaves a tenth of each limit to buyers who are waiting.
pub fn allowed(mut rate: Rate, max_per_minute: Option<u32>, is_urgent: bool) -> Rate {
    match max_per_minute {
        Some(count) if count >= HIGH_LIMIT_PER_MINUTE => {
            rate.count = (count / 60).min(MAX_PER_SECOND);
            rate.period = Duration::from_secs(1);
        }
        Some(count) => {
            rate.count = count;
            rate.period = Duration::from_secs(60);
        }
        None => {}
    }
    if !is_urgent {
        rate.count -= rate.count / 10;
    }
    rate.period += PERIOD_MARGIN;
    rate
}

/// Counts one request and returns nothing, or returns how long to wait before asking again.
async fn take(database: &Database, endpoint: &Endpoint, rate: Rate) -> Result<Option<Duration>> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    // The update changes nothing. It takes the row's lock, and returns the row as it then is.
    let wait = sqlx::query_scalar!(
        "insert into shiponce.request_budgets as b (tenant, gateway, resource) values ($1, $2, $3)
         on conflict (tenant, gateway, resource) do update set month = b.month
         returning extract(epoch from greatest(b.paused_until, b.recent[$4] + make_interval(secs => $5))
                                      - clock_timestamp())::float8",
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str(),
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
            endpoint.tenant.as_str(),
            endpoint.gateway.as_str(),
            rate.resource,
            rate.count.cast_signed()
        )
        .execute(&mut tx)
        .await?;
    }
    tx.commit().await?;
    Ok(wait)
}

/// Has every process wait after a 429.
pub async fn pause(
    database: &Database,
    endpoint: &Endpoint,
    resource: &str,
    wait: Duration,
) -> Result<()> {
    sqlx::query!(
        "update shiponce.request_budgets set paused_until = greatest(paused_until, now() + make_interval(secs => $4))
         where tenant = $1 and gateway = $2 and resource = $3",
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str(),
        resource,
        wait.as_secs_f64()
    )
    .execute(database)
    .await?;
    Ok(())
}
