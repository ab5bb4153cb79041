//! What is stored of the payments and refunds that an export lists, and of those that it should.
//!
//! `offset 0` inside an `exists` keeps it an index lookup for each row. Without it, Postgres may
//! scan and hash the whole table.

use std::collections::HashMap;

use shiponce_domain::{Money, OutboxState, Owner, Time};
use shiponce_gateways::Endpoint;
use shiponce_postgres::{Database, Result, columns::parse_optional};
use sqlx::types::Json;

/// How many payments one step of the search for missing ones looks at.
const PAGE: i64 = 2000;

#[derive(Clone, Debug)]
pub struct StoredPayment {
    pub payment_id: String,
    pub charged_minor: i64,
    pub currency: String,
    /// What else it pays for, such as the price before a discount.
    pub figures: Vec<Money>,
    /// The sum includes pending refunds, because a dashboard counts them.
    pub refunded_minor: i64,
    pub reference: Option<String>,
    pub is_under_review: bool,
    pub is_shipped: bool,
    pub is_old_handlers: bool,
    /// The state of its order's `order.paid`, while that row is kept.
    pub message_state: Option<OutboxState>,
    /// A watched queue has not acknowledged that message.
    pub is_unconsumed: bool,
    /// Its order should ship, and a receiver has yet to judge it.
    pub is_unjudged: bool,
}

pub struct StoredRefund {
    pub refund_id: String,
    pub payment_id: String,
    pub amount_minor: i64,
}

/// A capture, and when it was made as far as that is known.
pub struct DatedCapture {
    pub payment_id: String,
    pub reference: Option<String>,
    pub charged_minor: i64,
    pub currency: String,
    pub made_at: Time,
}

/// The captures among these ids, by the id that was asked for. That may be a payment's alias.
pub async fn captures(
    database: &Database,
    endpoint: &Endpoint,
    ids: &[&str],
) -> Result<HashMap<String, StoredPayment>> {
    let rows = sqlx::query!(
        r#"select w.id as "id!", p.payment_id as "payment_id!", p.captured_minor as "charged_minor!",
                  p.currency as "currency!", p.figures as "figures!: Json<Vec<Money>>", p.reference,
                  greatest(p.imported_refunded_minor, (
                      select sum(r.amount_minor) from shiponce.refunds r
                      where r.payment_id = p.payment_id and r.gateway = $2 and r.tenant = $1 and r.status <> 'failed'
                  ), 0)::bigint as "refunded_minor!",
                  exists (select from shiponce.reviews v
                          where v.reference = p.reference and v.tenant = $1 and v.gateway = $2
                            and v.payment_id = p.payment_id and v.resolution is null offset 0) as "is_under_review!",
                  o.is_shipped as "is_shipped?", o.handled_by as "handled_by?",
                  (select state from shiponce.fulfilment_outbox
                   where dedupe_key = $1 || ':order.paid:' || p.reference) as message_state,
                  shiponce.is_awaited($1 || ':order.paid:' || p.reference) as "is_unconsumed!",
                  exists (select from shiponce.webhook_receipts r
                          where r.payment_id = p.payment_id and r.gateway = $2 and r.tenant = $1
                            and r.retry_at is not null offset 0) as "is_unjudged!"
           from unnest($3::text[]) w(id)
           cross join lateral (
               select * from shiponce.payments p
               where p.gateway = $2 and p.tenant = $1 and p.status = 'captured' and p.payment_id in (w.id, (
                   select a.payment_id from shiponce.payment_aliases a
                   where a.alias = w.id and a.gateway = $2 and a.tenant = $1))
               order by p.payment_id <> w.id limit 1) p
           left join lateral (
               select * from shiponce.orders o where o.reference = p.reference and o.tenant = $1 limit 1) o on true"#,
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str(),
        ids as _
    );
    let mut found = HashMap::new();
    for row in rows.fetch_all(database).await? {
        let payment = StoredPayment {
            payment_id: row.payment_id,
            charged_minor: row.charged_minor,
            currency: row.currency,
            figures: row.figures.0,
            refunded_minor: row.refunded_minor,
            reference: row.reference,
            is_under_review: row.is_under_review,
            is_shipped: row.is_shipped.unwrap_or_default(),
            is_old_handlers: row.handled_by.as_deref() == Some(Owner::Legacy.into_str()),
            message_state: parse_optional(row.message_state)?,
            is_unconsumed: row.is_unconsumed,
            is_unjudged: row.is_unjudged,
        };
        found.insert(row.id, payment);
    }
    Ok(found)
}

/// The id of each order's capture, where it has exactly one at this gateway.
pub async fn only_captures(
    database: &Database,
    endpoint: &Endpoint,
    references: &[&str],
) -> Result<HashMap<String, String>> {
    let rows = sqlx::query!(
        r#"select w.reference as "reference!", p.payment_id as "payment_id!"
           from unnest($3::text[]) w(reference), lateral (
               select min(payment_id) as payment_id from shiponce.payments p
               where p.reference = w.reference and p.tenant = $1 and p.gateway = $2 and p.status = 'captured'
                 and not p.is_stand_in
               having count(*) = 1) p"#,
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str(),
        references as _
    );
    let rows = rows.fetch_all(database).await?.into_iter();
    Ok(rows.map(|row| (row.reference, row.payment_id)).collect())
}

/// The refunds that have one of these ids, or are of a payment that has.
pub async fn refunds(
    database: &Database,
    endpoint: &Endpoint,
    ids: &[&str],
) -> Result<Vec<StoredRefund>> {
    let refunds = sqlx::query_as!(
        StoredRefund,
        "select refund_id, payment_id, amount_minor from shiponce.refunds
         where (refund_id = any($3) or payment_id = any($3)) and gateway = $2 and tenant = $1
           and status <> 'failed' limit 50000",
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str(),
        ids as _
    );
    Ok(refunds.fetch_all(database).await?)
}

/// The next captures by id after `past_id`. Empty at the end.
pub async fn captures_after(
    database: &Database,
    endpoint: &Endpoint,
    since: Time,
    past_id: &str,
) -> Result<Vec<DatedCapture>> {
    let captures = sqlx::query_as!(
        DatedCapture,
        r#"select p.payment_id, p.reference, p.captured_minor as "charged_minor!", p.currency as "currency!",
                  coalesce(
                      (select min(coalesce(r.gateway_time, r.received_at)) from shiponce.webhook_receipts r
                       where r.payment_id = p.payment_id and r.gateway = $2 and r.tenant = $1 and r.fact = 'captured'),
                      (select o.paid_at from shiponce.orders o where o.reference = p.reference and o.tenant = $1),
                      p.updated_at) as "made_at!"
           from shiponce.payments p
           where p.payment_id > $4 and p.gateway = $2 and p.tenant = $1 and p.status = 'captured'
             and not p.is_stand_in and p.captured_minor > 0 and p.updated_at >= $3
           order by p.payment_id limit $5"#,
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str(),
        since,
        past_id,
        PAGE
    );
    Ok(captures.fetch_all(database).await?)
}
