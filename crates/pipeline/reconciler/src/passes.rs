//! A pass lists an endpoint's next window, and then moves its cursor.
//!
//! A pass is leased with `SKIP LOCKED` and not held under a lock, because it waits for a gateway. One
//! that is done twice comes to no harm.

use std::{convert::Infallible, time::Duration};

use shiponce_domain::Time;
use shiponce_gateways::{Endpoint, api::ApiError};
use shiponce_ingest::Ingest;
use shiponce_postgres::{Database, DatabaseError};
use shiponce_service::{Poller, Remaining};
use tokio::time::sleep;

use crate::{
    account::Account,
    allowance,
    error::{AskError, Result},
    inquiry::Inquiry,
    lookups,
    recorder::Options,
    schedule::{self, Cursor},
    subscriptions,
};

const LEASE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const _: () = assert!(RENEW_EVERY.as_secs() * 3 < LEASE.as_secs());

/// Makes the account's pass, if it is due. The cursor moves only after the whole window.
pub async fn run(ingest: &Ingest, account: &Account) -> Result<()> {
    let database = ingest.database();
    let endpoint = &account.endpoint;
    let Some(cursor) = lease(database, endpoint, LEASE).await? else {
        return Ok(());
    };
    account.note_cursor(cursor.read_until);
    let reads_before = allowance::reads_this_month(database, account).await?;
    let result = tokio::select! {
        result = Box::pin(read_next_window(ingest, account, &cursor)) => result,
        never = keep_lease(database, endpoint) => match never {},
    };
    let wanted = match &result {
        // A window that was cut short leaves more to read.
        Ok(until) if *until < cursor.now => Duration::ZERO,
        Ok(_) => account.every,
        Err(_) => schedule::wait_after_failure(account.every),
    };
    let next_in = wanted.max(allowance::rest_after_pass(database, account, reads_before).await?);
    finish(database, endpoint, &result, next_in).await?;
    account.note_cursor(result.as_ref().ok().copied().or(cursor.read_until));
    result.map(drop)
}

/// Returns the window's end.
async fn read_next_window(ingest: &Ingest, account: &Account, cursor: &Cursor) -> Result<Time> {
    let lists_changes = account.spec.lists_changes;
    let mut inquiry = Inquiry::new(ingest, account, Options::default())
        .await?
        .for_a_pass();
    let installed_at = inquiry.recorder.installed_at();
    let mut window = schedule::next_window(cursor, installed_at, lists_changes);
    if let Some(length) = account.longest_window.get() {
        window = schedule::shortened(window, cursor, length);
    }
    let mut result = inquiry.read(window, |_| ()).await;
    match &result {
        Ok(()) if window.until > cursor.now => account.longest_window.set(None),
        Err(AskError::Api(ApiError::EndlessList)) => {
            account
                .longest_window
                .set(Some((window.until - window.since) / 4));
        }
        Ok(()) | Err(_) => {}
    }
    if result.is_ok() {
        result = inquiry.retry_set_aside().await;
    }
    inquiry.log_findings();
    // This comes after the listing, so that an order which this pass has paid costs no lookup.
    let open_since = (!lists_changes).then_some(window.since);
    lookups::enrol(ingest.database(), &account.endpoint, open_since).await?;
    subscriptions::enrol_unclear(ingest.database(), &account.endpoint).await?;
    result.map(|()| window.until)
}

async fn keep_lease(database: &Database, endpoint: &Endpoint) -> Infallible {
    sleep(RENEW_EVERY).await;
    let step = || async {
        renew(database, endpoint, LEASE)
            .await
            .map(|()| Remaining::Nothing)
    };
    Poller::new("renew a pass's lease", RENEW_EVERY)
        .run(step)
        .await
}

/// Gives an endpoint its cursor. A shorter `every` takes effect at once, and a
/// pass that had failed is tried again.
pub async fn enrol(
    database: &Database,
    endpoint: &Endpoint,
    every: Duration,
) -> Result<(), DatabaseError> {
    sqlx::query!(
        "insert into shiponce.reconciliations as c (tenant, endpoint, every) values ($1, $2, make_interval(secs => $3))
         on conflict (tenant, endpoint) do update set every = excluded.every, due_at = least(c.due_at, now())
         where c.every <> excluded.every or c.last_error is not null",
        endpoint.tenant.as_str(),
        endpoint.name.as_str(),
        every.as_secs_f64()
    )
    .execute(database)
    .await?;
    Ok(())
}

/// Returns `None` if no pass is due, or another process has it.
async fn lease(
    database: &Database,
    endpoint: &Endpoint,
    lease: Duration,
) -> Result<Option<Cursor>, DatabaseError> {
    let cursor = sqlx::query_as!(
        Cursor,
        "update shiponce.reconciliations set due_at = now() + make_interval(secs => $3)
         where (tenant, endpoint) = (
             select tenant, endpoint from shiponce.reconciliations
             where tenant = $1 and endpoint = $2 and due_at <= now() for no key update skip locked)
         returning read_until, pass_count as passes, now() as \"now!\"",
        endpoint.tenant.as_str(),
        endpoint.name.as_str(),
        lease.as_secs_f64()
    );
    Ok(cursor.fetch_optional(database).await?)
}

async fn renew(
    database: &Database,
    endpoint: &Endpoint,
    lease: Duration,
) -> Result<(), DatabaseError> {
    sqlx::query!(
        "update shiponce.reconciliations set due_at = now() + make_interval(secs => $3)
         where tenant = $1 and endpoint = $2",
        endpoint.tenant.as_str(),
        endpoint.name.as_str(),
        lease.as_secs_f64()
    )
    .execute(database)
    .await?;
    Ok(())
}

/// `result` is the end of the window that was read whole, or why it was not.
async fn finish(
    database: &Database,
    endpoint: &Endpoint,
    result: &Result<Time>,
    next_in: Duration,
) -> Result<(), DatabaseError> {
    sqlx::query!(
        "update shiponce.reconciliations
         set read_until = greatest(read_until, $3), last_error = $4, due_at = now() + make_interval(secs => $5),
             pass_count = pass_count + ($3::timestamptz is not null)::int, is_key_refused = $6,
             failing_since = case when $4::text is not null then coalesce(failing_since, now()) end
         where tenant = $1 and endpoint = $2",
        endpoint.tenant.as_str(),
        endpoint.name.as_str(),
        result.as_ref().ok(),
        result.as_ref().err().map(ToString::to_string),
        next_in.as_secs_f64(),
        matches!(result, Err(AskError::Api(ApiError::BadKey(_))))
    )
    .execute(database)
    .await?;
    Ok(())
}
