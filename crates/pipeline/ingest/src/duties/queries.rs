//! Finding the receipts and orders that need another look. Any number of receivers may do so at once.

use std::time::Duration;

use shiponce_domain::{EndpointName, EventId, GatewayName, Mode, OrderKey, ReceiptSource, Tenant};
use shiponce_postgres::{Database, Limits, Result, Tx, columns::order_key};

const PINNED: Limits = Limits {
    pins_plans: true,
    ..Limits::BRIEF
};

const SOMEONE_ELSES: &str = "it names no order, and the account is shared";

pub struct DueReceipt {
    pub id: i64,
    pub tenant: Tenant,
    pub gateway: GatewayName,
    pub endpoint: EndpointName,
    pub event_id: EventId,
    pub source: ReceiptSource,
    pub mode: Mode,
    pub body: Vec<u8>,
}

/// One tenant's fresh work, or what has failed before.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub tenant: Tenant,
    pub has_failed: bool,
}

/// An endpoint whose receipts the caller can read.
pub struct Readable<'a> {
    pub gateway: &'a GatewayName,
    pub endpoint: &'a EndpointName,
}

pub struct ReceiptLease<'a> {
    pub lane: &'a Lane,
    pub readable: Vec<Readable<'a>>,
    pub max_rows: usize,
    /// The body that crosses this is the last.
    pub max_bytes: i64,
    pub duration: Duration,
}

pub struct DueOrder {
    pub id: i64,
    pub order: OrderKey,
    pub failures: i32,
}

/// Uses up wake-ups, making due the receipts that wait for them. Returns how many it used.
///
/// A receipt that is being tried is locked, perhaps behind a slow trigger. Its wake-up stays for later.
pub async fn wake(database: &Database, limit: i64) -> Result<i64> {
    let mut tx = database.begin(PINNED).await?;
    let used = sqlx::query_scalar!(
        r#"with taken as materialized (
               select ctid as place, id, lead from shiponce.wakeups order by id limit $1 for update skip locked
           ), waiting as materialized (
               select taken.id as wakeup_id, w.receipt_id from taken,
                   lateral (select receipt_id from shiponce.waits where lead = taken.lead offset 0) w,
                   lateral (select from shiponce.webhook_receipts where id = w.receipt_id offset 0) r
           ), woken as (
               update shiponce.webhook_receipts set retry_at = now(), last_try_failed = false where id = any(array(
                   select id from shiponce.webhook_receipts where id = any(array(select receipt_id from waiting))
                   for no key update skip locked))
               returning id
           ), used as (
               delete from shiponce.wakeups where ctid = any(array(
                   select place from taken where id not in (
                       select wakeup_id from waiting where receipt_id not in (select id from woken))))
               returning id
           )
           select count(*) as "used!" from used"#,
        limit
    );
    let used = used.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(used)
}

/// Gives up on receipts that have waited a day for an order. Returns how many.
pub async fn expire(database: &Database, limit: i64) -> Result<i64> {
    let mut tx = database.begin(PINNED).await?;
    let expired = sqlx::query_scalar!(
        r#"with expired as (
               update shiponce.webhook_receipts r
               set (outcome, reason) = (
                   select case when is_theirs then 'ignored' else 'unmatched' end,
                          case when is_theirs then $2 else r.reason end
                   from shiponce.is_someone_elses(r.tenant, r.endpoint, r.gateway, r.payment_id) is_theirs)
               where id = any(array(
                   select id from shiponce.webhook_receipts
                   where outcome = 'waiting' and received_at < now() - interval '24 hours' and retry_at is null
                   limit $1 for no key update skip locked))
               returning id
           ), forgotten as (
               delete from shiponce.waits where receipt_id = any(array(select id from expired))
           )
           select count(*) as "expired!" from expired"#,
        limit,
        SOMEONE_ELSES
    );
    let expired = expired.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(expired)
}

/// Closes unmatched receipts that are someone else's. Returns how many.
pub async fn close_others_payments(database: &Database, limit: i64) -> Result<u64> {
    let mut tx = database
        .begin(Limits {
            pins_plans: true,
            ..Limits::PATIENT
        })
        .await?;
    let closed = sqlx::query!(
        "update shiponce.webhook_receipts set outcome = 'ignored', reason = $2 where id = any(array(
             select id from shiponce.webhook_receipts
             where outcome = 'unmatched' and retry_at is null
               and shiponce.is_someone_elses(tenant, endpoint, gateway, payment_id)
             limit $1 for no key update skip locked))",
        limit,
        SOMEONE_ELSES
    );
    let closed = closed.execute(&mut tx).await?.rows_affected();
    tx.commit().await?;
    Ok(closed)
}

struct LaneRow {
    tenant: String,
    has_failed: bool,
}

fn lanes(rows: Vec<LaneRow>) -> Result<Vec<Lane>> {
    let lane = |row: LaneRow| {
        Ok(Lane {
            tenant: row.tenant.try_into()?,
            has_failed: row.has_failed,
        })
    };
    rows.into_iter().map(lane).collect()
}

/// Steps through the index from one lane's first row to the next's, so a long lane costs no more.
pub async fn due_receipt_lanes(database: &Database) -> Result<Vec<Lane>> {
    let mut tx = database.begin(PINNED).await?;
    let rows = sqlx::query_as!(
        LaneRow,
        r#"with recursive heads as (
               (select tenant, last_try_failed as has_failed, retry_at from shiponce.webhook_receipts
                where retry_at is not null order by 1, 2, 3 limit 1)
               union all
               select next.* from heads, lateral (
                   select tenant, last_try_failed, retry_at from shiponce.webhook_receipts r
                   where retry_at is not null and (r.tenant, r.last_try_failed) > (heads.tenant, heads.has_failed)
                   order by 1, 2, 3 limit 1) next
           )
           select tenant as "tenant!", has_failed as "has_failed!" from heads
           where retry_at <= now()"#
    );
    let rows = rows.fetch_all(&mut tx).await?;
    tx.commit().await?;
    lanes(rows)
}

pub async fn due_order_lanes(database: &Database) -> Result<Vec<Lane>> {
    let mut tx = database.begin(PINNED).await?;
    let rows = sqlx::query_as!(
        LaneRow,
        r#"with recursive heads as (
               (select tenant, failures > 0 as has_failed, due_at from shiponce.orders_to_judge order by 1, 2, 3 limit 1)
               union all
               select next.* from heads, lateral (
                   select tenant, failures > 0, due_at from shiponce.orders_to_judge o
                   where (o.tenant, o.failures > 0) > (heads.tenant, heads.has_failed)
                   order by 1, 2, 3 limit 1) next
           )
           select tenant as "tenant!", has_failed as "has_failed!" from heads
           where due_at <= now()"#
    );
    let rows = rows.fetch_all(&mut tx).await?;
    tx.commit().await?;
    lanes(rows)
}

/// Takes a lane's due receipts of each endpoint that is readable or has its settings listed, and those
/// of its account's other endpoints that have been left for a minute. What the shop has recorded goes to
/// a caller that serves its account; or to any, if no receiver ever has, as for cash, or none has taken it
/// for a minute. If nothing more is heard, they fall due again when the lease ends.
pub async fn lease_receipts(
    database: &Database,
    lease: ReceiptLease<'_>,
) -> Result<Vec<DueReceipt>> {
    let readable = || lease.readable.iter();
    let mut tx = database.begin(PINNED).await?;
    let rows = sqlx::query!(
        "update shiponce.webhook_receipts set retry_at = now() + make_interval(secs => $7) where id = any(array(
             select id from (
                 select id, sum(bytes) over (rows unbounded preceding) - bytes as bytes_before from (
                     select id, octet_length(body) as bytes from shiponce.webhook_receipts r
                     where tenant = $1 and last_try_failed = $2 and retry_at <= now() and (
                         endpoint = any($3)
                         or source <> 'shop' and exists (
                             select from shiponce.endpoints e
                             where e.tenant = $1 and e.name = r.endpoint and e.settings is not null)
                         or (source = 'shop' or retry_at < now() - interval '1 minute') and gateway = any($4)
                         or source = 'shop' and (retry_at < now() - interval '1 minute' or not exists (
                             select from shiponce.endpoints e
                             where e.tenant = $1 and coalesce(e.gateway, e.name) = r.gateway)))
                     order by retry_at limit $5 for no key update skip locked) due) sized
             where bytes_before < $6))
         returning id, tenant, gateway, endpoint, event_id, source, mode, body",
        lease.lane.tenant.as_str(),
        lease.lane.has_failed,
        readable().map(|one| one.endpoint.as_str()).collect::<Vec<_>>() as _,
        readable().map(|one| one.gateway.as_str()).collect::<Vec<_>>() as _,
        lease.max_rows as i64,
        lease.max_bytes,
        lease.duration.as_secs_f64()
    );
    let rows = rows.fetch_all(&mut tx).await?;
    tx.commit().await?;
    let mut due = Vec::new();
    for row in rows {
        due.push(DueReceipt {
            id: row.id,
            tenant: row.tenant.try_into()?,
            gateway: row.gateway.try_into()?,
            endpoint: row.endpoint.try_into()?,
            event_id: row.event_id.try_into()?,
            source: row.source.parse()?,
            mode: row.mode.parse()?,
            body: row.body,
        });
    }
    due.sort_by_key(|receipt| receipt.id);
    Ok(due)
}

/// Takes orders that the shop has changed, on the same terms as receipts.
pub async fn lease_orders(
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
            order: order_key(row.tenant, row.reference)?,
            failures: row.failures,
        });
    }
    Ok(due)
}

pub async fn finish_orders(tx: &mut Tx, ids: &[i64]) -> Result<()> {
    sqlx::query!(
        "delete from shiponce.orders_to_judge where id = any($1)",
        ids
    )
    .execute(tx)
    .await?;
    Ok(())
}

pub async fn postpone_order(
    database: &Database,
    id: i64,
    wait: Duration,
    cause: &str,
) -> Result<()> {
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

/// Looks at the next rows after `past_id`. Returns the last id, unless there were none.
pub async fn note_acceptances(
    database: &Database,
    past_id: i64,
    limit: i64,
) -> Result<Option<i64>> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let last_id = sqlx::query_scalar!(
        "with met as materialized (
             select id, tenant, ordering_key from shiponce.fulfilment_outbox
             where state = 'suppressed' and event_type = 'order.paid' and accepted_at is null and id > $1
             order by id limit $2 for no key update skip locked
         ), noted as (
             update shiponce.fulfilment_outbox set accepted_at = now() where id = any(array(
                 select id from met where 'accepted' = shiponce.old_handlers_word(
                     substr(ordering_key, length('order:') + 1) collate \"default\", tenant)))
         )
         select max(id) from met",
        past_id,
        limit
    );
    let last_id = last_id.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(last_id)
}
