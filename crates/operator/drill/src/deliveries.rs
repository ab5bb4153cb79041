//! Deliveries with their bodies, in the order in which they came.
//!
//! A page starts just after a [`Cursor`], so each costs the same however far the export has come.

use shiponce_domain::{Tenant, Time};
use shiponce_postgres::{Database, Result};

/// Bodies may be a mebibyte each.
const PAGE: i64 = 100;

/// Which deliveries to read: from `since`, up to but not including `until`.
pub struct Selection {
    pub tenant: Option<Tenant>,
    pub since: Time,
    pub until: Time,
}

/// A delivery's place in the order.
#[derive(Clone, Copy)]
pub struct Cursor {
    received_at: Time,
    id: i64,
}

pub struct StoredDelivery {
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

impl StoredDelivery {
    pub fn cursor(&self) -> Cursor {
        Cursor {
            received_at: self.received_at,
            id: self.id,
        }
    }
}

/// The next page of deliveries, which is empty once there are no more.
pub async fn page(
    database: &Database,
    selection: &Selection,
    after: Option<Cursor>,
) -> Result<Vec<StoredDelivery>> {
    let after = after.unwrap_or(Cursor {
        received_at: selection.since,
        id: 0,
    });
    let page = sqlx::query_as!(
        StoredDelivery,
        r#"select d.id, d.tenant, d.gateway, d.endpoint, d.event_id, r.event_type, r.reference, d.received_at,
                  coalesce(d.body, r.body) as "body!", o.amount_minor as "amount_minor?", o.currency as "currency?"
           from shiponce.webhook_deliveries d join shiponce.webhook_receipts r on r.id = d.receipt_id
           left join shiponce.orders o on (o.reference, o.tenant) = (r.reference, r.tenant)
           where ($1::text is null or d.tenant = $1) and d.received_at >= $2 and d.received_at < $4
             and r.source = 'webhook' and r.erased_at is null
             and (d.received_at, d.id) > ($2, $3)
           order by d.received_at, d.id limit $5"#,
        selection.tenant.as_ref().map(Tenant::as_str),
        after.received_at,
        after.id,
        selection.until,
        PAGE
    );
    Ok(page.fetch_all(database).await?)
}
