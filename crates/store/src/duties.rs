//! Finding the receipts and orders that need another look. Any number of receivers may do so at once.

use std::time::Duration;

use shiponce_domain::{EndpointName, EventId, GatewayName, Mode, OrderKey, ReceiptSource, Tenant};

use crate::{Database, Limits, Result, Tx};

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

/// An endpoint whose receipts the caller can read.
pub struct Readable<'a> {
    pub tenant: &'a Tenant,
    pub gateway: &'a GatewayName,
    pub endpoint: &'a EndpointName,
}

pub struct ReceiptLease<'a> {
    pub readable: Vec<Readable<'a>>,
    pub max_rows: usize,
    /// The body that crosses this is the last.
    pub max_bytes: i64,
    pub duration: Duration,
}

pub struct DueOrder {
    pub id: i64,
    pub order: OrderKey,
    pub tries: i32,
}

/// Uses up wake-ups, making due the receipts that wait for them. Returns how many it used.
pub async fn wake(database: &Database, limit: i64) -> Result<i64> {
    let mut tx = database.begin(PINNED).await?;
    let used = sqlx::query_scalar!(
        r#"with used as (
               delete from shiponce.wakeups where ctid = any(array(
                   select ctid from shiponce.wakeups order by id limit $1 for update skip locked))
               returning lead
           ), woken as (
               update shiponce.webhook_receipts set retry_at = now() where id = any(array(
                   select w.receipt_id from used,
                       lateral (select receipt_id from shiponce.waits where lead = used.lead offset 0) w))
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

/// Takes the due receipts of each readable endpoint, and those of its account's other endpoints that
/// have been left for a minute. What the shop has recorded goes to a caller that serves its account,
/// or to any if no receiver does, as for cash. If nothing more is heard, they fall due again when the
/// lease ends.
pub async fn lease_receipts(
    database: &Database,
    lease: ReceiptLease<'_>,
) -> Result<Vec<DueReceipt>> {
    let readable = || lease.readable.iter();
    let mut tx = database.begin(PINNED).await?;
    let rows = sqlx::query!(
        "update shiponce.webhook_receipts set retry_at = now() + make_interval(secs => $6) where id = any(array(
             select id from (
                 select id, sum(bytes) over (rows unbounded preceding) - bytes as bytes_before from (
                     select id, octet_length(body) as bytes from shiponce.webhook_receipts r
                     where retry_at <= now() and (
                         (tenant, endpoint) in (select * from unnest($1::text[], $2::text[]))
                         or (source = 'shop' or retry_at < now() - interval '1 minute')
                             and (tenant, gateway) in (select * from unnest($1, $3::text[]))
                         or source = 'shop' and not exists (
                             select from shiponce.endpoints e
                             where e.tenant = r.tenant and coalesce(e.gateway, e.name) = r.gateway))
                     order by retry_at limit $4 for no key update skip locked) due) sized
             where bytes_before < $5))
         returning id, tenant, gateway, endpoint, event_id, source, mode, body",
        readable().map(|one| one.tenant.as_str()).collect::<Vec<_>>() as _,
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
    limit: i64,
    lease: Duration,
) -> Result<Vec<DueOrder>> {
    let mut tx = database.begin(PINNED).await?;
    let rows = sqlx::query!(
        "update shiponce.orders_to_judge set due_at = now() + make_interval(secs => $2) where id = any(array(
             select id from shiponce.orders_to_judge where due_at <= now()
             order by due_at limit $1 for no key update skip locked))
         returning id, tenant, reference, tries",
        limit,
        lease.as_secs_f64()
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
            tries: row.tries,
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

pub async fn postpone_order(database: &Database, id: i64, wait: Duration) -> Result<()> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    sqlx::query!(
        "update shiponce.orders_to_judge set due_at = now() + make_interval(secs => $2), tries = tries + 1
         where id = $1",
        id,
        wait.as_secs_f64()
    )
    .execute(&mut tx)
    .await?;
    tx.commit().await
}
