//! Judges the orders that the shop has changed through SQL, which leaves a row in
//! `orders_to_judge` for each. They share a transaction, and go one at a time if that fails.

use std::{
    slice,
    time::{Duration, Instant},
};

use chrono::Utc;
use shiponce_domain::{OrderKey, Tenant};
use shiponce_postgres::{Database, Fault, Limits, Result, Tx};
use shiponce_service::{Backoff, Remaining};

use super::{LEASE, PINNED, lanes::Lane};
use crate::ledger;

const FRESH_AT_ONCE: i64 = 64;
const FRESH_LIMITS: Limits = Limits {
    statement: Duration::from_millis(500),
    lock: Duration::from_millis(50),
    pins_plans: false,
};
/// Nobody waits for an order that has failed before, so a slow trigger gets its time.
const FAILED_LIMITS: Limits = Limits {
    statement: Duration::from_secs(60),
    ..FRESH_LIMITS
};

pub(super) async fn step(database: &Database, lane: Lane) -> Result<Remaining> {
    let (at_once, limits) = if lane.has_failed {
        (1, FAILED_LIMITS)
    } else {
        (FRESH_AT_ONCE, FRESH_LIMITS)
    };
    let due = lease_orders(database, &lane, at_once, LEASE).await?;
    if due.len() > 1 && judge(database, &due, limits).await.is_ok() {
        return Ok(Remaining::More);
    }
    // The rest of a step that outlasts its lease is due again, and other tenants get a turn first.
    let started = Instant::now();
    for order in due.iter().take_while(|_| started.elapsed() < LEASE) {
        judge_alone(database, order, limits).await?;
    }
    Ok(Remaining::more_if(!due.is_empty()))
}

async fn judge_alone(database: &Database, due: &DueOrder, limits: Limits) -> Result<()> {
    let Err(error) = judge(database, slice::from_ref(due), limits).await else {
        return Ok(());
    };
    let wait = match error.fault() {
        Fault::Contended | Fault::Unavailable => Backoff::after_locks(due.failures),
        Fault::Refused => {
            let reference = due.order.reference.as_str();
            tracing::error!(%error, reference, "the database refused a change to an order");
            Backoff::after_refusals(due.failures)
        }
    };
    postpone_order(database, due.id, wait, &error.to_string()).await
}

async fn judge(database: &Database, due: &[DueOrder], limits: Limits) -> Result<()> {
    let ids: Vec<i64> = due.iter().map(|due| due.id).collect();
    let orders: Vec<_> = due.iter().map(|due| due.order.clone()).collect();
    let mut tx = database.begin(limits).await?;
    ledger::judge(&mut tx, &orders, Utc::now()).await?;
    finish_orders(&mut tx, &ids).await?;
    tx.commit_within_limits().await
}

struct DueOrder {
    id: i64,
    order: OrderKey,
    failures: i32,
}

/// Finds each lane's first row, as `retry_receipts::due_lanes` does.
pub(super) async fn due_lanes(database: &Database) -> Result<Vec<Lane>> {
    let mut tx = database.begin(PINNED).await?;
    let rows = sqlx::query_as!(
        Lane,
        r#"with recursive heads as (
               (select tenant, failures > 0 as has_failed, due_at from shiponce.orders_to_judge order by 1, 2, 3 limit 1)
               union all
               select next.* from heads, lateral (
                   select tenant, failures > 0, due_at from shiponce.orders_to_judge o
                   where (o.tenant, o.failures > 0) > (heads.tenant, heads.has_failed)
                   order by 1, 2, 3 limit 1) next
           )
           select tenant as "tenant!: Tenant", has_failed as "has_failed!" from heads
           where due_at <= now()"#
    );
    let rows = rows.fetch_all(&mut tx).await?;
    tx.commit().await?;
    Ok(rows)
}

/// Takes orders that the shop has changed, on the same terms as receipts.
async fn lease_orders(
    database: &Database,
    lane: &Lane,
    limit: i64,
    lease: Duration,
) -> Result<Vec<DueOrder>> {
    let mut tx = database.begin(PINNED).await?;
    let rows = sqlx::query!(
        "update shiponce.orders_to_judge set due_at = now() + make_interval(secs => $2) where id = any(array(
             select id from shiponce.orders_to_judge where tenant = $3 and (failures > 0) = $4 and due_at <= now()
             order by due_at limit $1 for no key update skip locked))
         returning id, tenant, reference, failures",
        limit,
        lease.as_secs_f64(),
        lane.tenant.as_str(),
        lane.has_failed
    );
    let rows = rows.fetch_all(&mut tx).await?;
    tx.commit().await?;
    let mut due = Vec::new();
    for row in rows {
        due.push(DueOrder {
            id: row.id,
            order: OrderKey {
                tenant: row.tenant.try_into()?,
                reference: row.reference.try_into()?,
            },
            failures: row.failures,
        });
    }
    Ok(due)
}

/// Removes these rows of `orders_to_judge`.
pub async fn finish_orders(tx: &mut Tx, ids: &[i64]) -> Result<()> {
    sqlx::query!(
        "delete from shiponce.orders_to_judge where id = any($1)",
        ids
    )
    .execute(tx)
    .await?;
    Ok(())
}

async fn postpone_order(database: &Database, id: i64, wait: Duration, cause: &str) -> Result<()> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    sqlx::query!(
        "update shiponce.orders_to_judge
         set due_at = now() + make_interval(secs => $2), failures = failures + 1, last_error = $3 where id = $1",
        id,
        wait.as_secs_f64(),
        cause
    )
    .execute(&mut tx)
    .await?;
    tx.commit().await
}
