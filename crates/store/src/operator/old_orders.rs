//! The orders that 0.1.0 has judged, and what is still stored of how it came to its decisions.

use shiponce_domain::{
    EndpointName, EventId, GatewayKey, GatewayName, Link, OrderKey, Outcome, PaymentId,
    ReceiptSource, Reference, Tenant, Time,
};
use sqlx::Executor;

use super::{
    actions::{self, Actor},
    health::MAX_COUNT,
};
use crate::{
    Database, Limits, Result, Tx,
    columns::{column, order_key, parse_optional},
};

/// An order with more receipts than this, leaving out failed attempts, is not replayed.
const MAX_RECEIPTS: i64 = 300;
/// The body that crosses this is the last that one call loads.
const MAX_BODY_BYTES: i64 = 4 << 20;
/// How many receipts one step of a walk looks at.
const STRIDE: i64 = 2000;
const SETTLED: &str = "doctor.settled";

/// A place in the walk over old orders, which goes from the newest to the oldest.
#[derive(Clone, Debug)]
pub struct Position {
    pub created_at: Time,
    pub order: OrderKey,
}

/// What a ledger's order does not say.
pub struct Record {
    pub order: OrderKey,
    pub created_at: Time,
    pub is_judged_by_0_1: bool,
    /// Each stored payment's status and each stored refund still has the receipt that told of it.
    pub has_all_receipts: bool,
    /// Its `order.paid` was written together with the news that a dispute had been lost.
    pub shipped_after_lost_dispute: bool,
    pub receipt_ids: Vec<i64>,
}

pub struct Receipt {
    pub id: i64,
    pub tenant: Tenant,
    pub gateway: GatewayName,
    pub endpoint: EndpointName,
    pub event_id: EventId,
    pub source: ReceiptSource,
    pub payment_id: Option<PaymentId>,
    /// The order that its payment has now.
    pub reference: Option<Reference>,
    pub outcome: Outcome,
    /// An operator has closed it, or a receiver is about to try it again.
    pub is_in_hand: bool,
    pub received_at: Time,
    pub body: Vec<u8>,
}

/// One step of the walk over receipts that reached no order.
pub struct Stride {
    /// Where the next step starts. Absent at the oldest receipt.
    pub last_id: Option<i64>,
    pub ids: Vec<i64>,
}

/// Sees one moment throughout, so that a payment that arrives meanwhile is no disagreement.
pub async fn snapshot(database: &Database) -> Result<Tx> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    tx.execute("set transaction isolation level repeatable read")
        .await?;
    Ok(tx)
}

pub async fn page(tx: &mut Tx, past: Option<&Position>, limit: i64) -> Result<Vec<Position>> {
    let rows = sqlx::query!(
        "select created_at, tenant, reference from shiponce.orders
         where is_judged_by_0_1 and (created_at, reference, tenant) < (coalesce($1, 'infinity'::timestamptz), $2, $3)
         order by created_at desc, reference desc, tenant desc limit $4",
        past.map(|past| past.created_at),
        past.map_or("", |past| past.order.reference.as_str()),
        past.map_or("", |past| past.order.tenant.as_str()),
        limit
    );
    let mut page = Vec::new();
    for row in rows.fetch_all(tx).await? {
        page.push(Position {
            created_at: row.created_at,
            order: order_key(row.tenant, row.reference)?,
        });
    }
    Ok(page)
}

/// How many the walk has yet to reach, up to [`MAX_COUNT`].
pub async fn count(database: &Database, past: Option<&Position>) -> Result<i64> {
    let count = sqlx::query_scalar!(
        r#"select count(*) as "count!" from (
               select from shiponce.orders
               where is_judged_by_0_1
                 and (created_at, reference, tenant) < (coalesce($1, 'infinity'::timestamptz), $2, $3)
               limit $4) unreached"#,
        past.map(|past| past.created_at),
        past.map_or("", |past| past.order.reference.as_str()),
        past.map_or("", |past| past.order.tenant.as_str()),
        MAX_COUNT
    );
    Ok(count.fetch_one(database).await?)
}

/// Those of the orders that are registered.
pub async fn records(tx: &mut Tx, orders: &[OrderKey]) -> Result<Vec<Record>> {
    let rows = sqlx::query!(
        r#"select o.tenant, o.reference, o.created_at, o.is_judged_by_0_1,
                  coalesce(kept.ids, '{}') as "receipt_ids!",
                  coalesce(kept.needed, 0) <= $3 and not exists (
                      select from shiponce.payments p, lateral (
                          select p.status where p.status not in ('pending', 'failed') and p.imported_at is null
                          union all
                          select concat_ws(' ', 'refund', f.refund_id, f.status) from shiponce.refunds f
                          where f.payment_id = p.payment_id and f.gateway = p.gateway and f.tenant = p.tenant
                      ) stored(fact)
                      where p.reference = o.reference and p.tenant = o.tenant and not exists (
                          select from shiponce.webhook_receipts r
                          where r.payment_id = p.payment_id and r.gateway = p.gateway and r.tenant = p.tenant
                            and replace(r.fact, 'vouched', 'captured') = stored.fact offset 0)
                  ) as "has_all_receipts!",
                  exists (
                      select from shiponce.payments p,
                          jsonb_to_recordset(p.disputes) d(dispute_id text, stage text, result text)
                      where p.reference = o.reference and p.tenant = o.tenant and d.result = 'lost'
                        and o.shipped_by = p.gateway || ':' || p.payment_id
                        and (select created_at from shiponce.fulfilment_outbox
                             where dedupe_key = concat_ws(':', o.tenant, 'order.paid', o.reference) collate "C")
                          = (select created_at from shiponce.fulfilment_outbox
                             where dedupe_key = concat_ws(':', o.tenant, 'dispute.closed', p.gateway, d.dispute_id,
                                                          d.stage) collate "C")
                  ) as "shipped_after_lost_dispute!"
           from unnest($1::text[], $2::text[]) wanted(tenant, reference)
           join shiponce.orders o using (tenant, reference), lateral (
               select array_agg(id) as ids, count(*) filter (where not has_failed) as needed from (
                   select r.id, p.status = 'failed' as has_failed from shiponce.payments p, lateral (
                       select r.id from shiponce.webhook_receipts r
                       where r.payment_id = p.payment_id and r.gateway = p.gateway and r.tenant = p.tenant
                         and r.erased_at is null offset 0) r
                   where p.reference = o.reference and p.tenant = o.tenant
                   order by 2, 1 limit $3::bigint + 1) first) kept"#,
        column(orders, |order| order.tenant.as_str()) as _,
        column(orders, |order| order.reference.as_str()) as _,
        MAX_RECEIPTS
    );
    let mut records = Vec::new();
    for row in rows.fetch_all(tx).await? {
        records.push(Record {
            order: order_key(row.tenant, row.reference)?,
            created_at: row.created_at,
            is_judged_by_0_1: row.is_judged_by_0_1,
            has_all_receipts: row.has_all_receipts,
            shipped_after_lost_dispute: row.shipped_after_lost_dispute,
            receipt_ids: row.receipt_ids,
        });
    }
    Ok(records)
}

/// Those of `ids` above `past`, lowest first, as far as their bodies fit. Empty when none is left.
pub async fn receipts(tx: &mut Tx, ids: &[i64], past: i64) -> Result<Vec<Receipt>> {
    let rows = sqlx::query!(
        r#"select r.id, r.tenant, r.gateway, r.endpoint, r.event_id, r.source, r.payment_id, r.outcome,
                  r.received_at, r.body,
                  (select p.reference from shiponce.payments p
                   where p.payment_id = r.payment_id and p.gateway = r.gateway and p.tenant = r.tenant),
                  r.retry_at is not null or starts_with(coalesce(r.reason, ''), 'dismissed by an operator')
                      as "is_in_hand!"
           from shiponce.webhook_receipts r where r.id = any(array(
               select id from (
                   select id, sum(octet_length(body)) over (order by id) - octet_length(body) as bytes_before
                   from shiponce.webhook_receipts where id = any($1) and id > $2) sized
               where bytes_before < $3))
           order by r.id"#,
        ids,
        past,
        MAX_BODY_BYTES
    );
    let mut receipts = Vec::new();
    for row in rows.fetch_all(tx).await? {
        receipts.push(Receipt {
            id: row.id,
            tenant: row.tenant.try_into()?,
            gateway: row.gateway.try_into()?,
            endpoint: row.endpoint.try_into()?,
            event_id: row.event_id.try_into()?,
            source: row.source.parse()?,
            payment_id: parse_optional(row.payment_id)?,
            reference: parse_optional(row.reference)?,
            outcome: row.outcome.parse()?,
            is_in_hand: row.is_in_hand,
            received_at: row.received_at,
            body: row.body,
        });
    }
    Ok(receipts)
}

/// The ignored and the unfinished among the next receipts below `past`.
pub async fn strays(tx: &mut Tx, past: i64) -> Result<Stride> {
    let stride = sqlx::query_as!(
        Stride,
        r#"select min(id) as last_id,
                  coalesce(array_agg(id) filter (where outcome in ('ignored', 'waiting', 'unmatched')), '{}') as "ids!"
           from (select id, outcome from shiponce.webhook_receipts where id < $1 order by id desc limit $2) seen"#,
        past,
        STRIDE
    );
    Ok(stride.fetch_one(tx).await?)
}

pub async fn links(tx: &mut Tx, keys: &[GatewayKey]) -> Result<Vec<Link>> {
    let rows = sqlx::query!(
        "select l.tenant, l.gateway, l.gateway_ref, l.reference
         from unnest($1::text[], $2::text[], $3::text[]) wanted(tenant, gateway, gateway_ref)
         join shiponce.links l using (tenant, gateway, gateway_ref)",
        column(keys, |key| key.tenant.as_str()) as _,
        column(keys, |key| key.gateway.as_str()) as _,
        column(keys, |key| key.id.as_str()) as _
    );
    let mut links = Vec::new();
    for row in rows.fetch_all(tx).await? {
        links.push(Link {
            key: GatewayKey {
                tenant: row.tenant.try_into()?,
                gateway: row.gateway.try_into()?,
                id: row.gateway_ref.try_into()?,
            },
            reference: row.reference.try_into()?,
        });
    }
    Ok(links)
}

/// The orders that a person has most recently settled.
pub async fn settled(database: &Database, limit: i64) -> Result<Vec<OrderKey>> {
    let rows = sqlx::query!(
        r#"select tenant as "tenant!", target from shiponce.operator_actions
           where action = $1 and tenant is not null order by id desc limit $2"#,
        SETTLED,
        limit
    );
    let rows = rows.fetch_all(database).await?;
    rows.into_iter()
        .map(|row| order_key(row.tenant, row.target))
        .collect()
}

/// Takes the order out of the walk, and records who did. False if it was not in it.
pub async fn settle(database: &Database, order: &OrderKey, actor: &Actor) -> Result<bool> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let reference = order.reference.as_str();
    let cleared = sqlx::query!(
        "update shiponce.orders set is_judged_by_0_1 = false
         where reference = $1 and tenant = $2 and is_judged_by_0_1",
        reference,
        order.tenant.as_str()
    );
    let was_marked = cleared.execute(&mut tx).await?.rows_affected() > 0;
    if was_marked {
        actions::record(&mut tx, actor, SETTLED, Some(&order.tenant), reference).await?;
    }
    tx.commit().await?;
    Ok(was_marked)
}
