//! Deliveries with their bodies, in the order in which they came.

use shiponce_domain::Time;

use super::reports::Period;
use crate::{Database, Result};

/// Bodies may be a mebibyte each.
const PAGE: i64 = 100;

pub struct Captured {
    pub id: i64,
    pub tenant: String,
    pub gateway: String,
    pub endpoint: String,
    pub event_id: String,
    pub event_type: String,
    pub reference: Option<String>,
    pub received_at: Time,
    pub body: Vec<u8>,
    /// What its order awaits, if it has one.
    pub amount_minor: Option<i64>,
    pub currency: Option<String>,
}

/// The next page after the delivery `(received_at, id)`.
pub async fn page(
    database: &Database,
    period: &Period,
    after: Option<(Time, i64)>,
) -> Result<Vec<Captured>> {
    let (after_time, after_id) = after.unwrap_or((period.since, 0));
    let page = sqlx::query_as!(
        Captured,
        r#"select d.id, d.tenant, d.gateway, d.endpoint, d.event_id, r.event_type, r.reference, d.received_at,
                  coalesce(d.body, r.body) as "body!", o.amount_minor as "amount_minor?", o.currency as "currency?"
           from shiponce.webhook_deliveries d join shiponce.webhook_receipts r on r.id = d.receipt_id
           left join shiponce.orders o on (o.reference, o.tenant) = (r.reference, r.tenant)
           where ($1::text is null or d.tenant = $1) and d.received_at >= $2 and d.received_at < $4
             and (d.received_at, d.id) > ($2, $3)
           order by d.received_at, d.id limit $5"#,
        period.tenant,
        after_time,
        after_id,
        period.until,
        PAGE
    );
    Ok(page.fetch_all(database).await?)
}
