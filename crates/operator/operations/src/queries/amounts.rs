//! The money that the rows of a list are about. It is looked up for one page, after the page is found.

use shiponce_postgres::{Database, Result};

pub struct ReceiptAmount {
    pub id: i64,
    /// Its refund's, or else its payment's.
    pub minor: Option<i64>,
    pub currency: Option<String>,
    /// The order that its payment names, whether or not there is one.
    pub claimed_reference: Option<String>,
    pub has_open_conflict: bool,
}

pub struct ActionAmount {
    pub id: i64,
    pub minor: i64,
    pub currency: String,
}

pub async fn of_receipts(database: &Database, ids: &[i64]) -> Result<Vec<ReceiptAmount>> {
    let query = sqlx::query_as!(
        ReceiptAmount,
        r#"select r.id as "id!", p.claimed_reference as "claimed_reference?",
                  coalesce(f.amount_minor, p.captured_minor, (p.details #>> '{held,minor}')::bigint) as minor,
                  coalesce(f.currency, p.currency, p.details #>> '{held,currency}') as currency,
                  exists (select from shiponce.webhook_deliveries d
                          where d.receipt_id = r.id and d.outcome = 'conflict' and d.acknowledged_at is null)
                      as "has_open_conflict!"
           from shiponce.webhook_receipts r
           left join shiponce.payments p on (p.payment_id, p.gateway, p.tenant) = (r.payment_id, r.gateway, r.tenant)
           left join shiponce.refunds f on (f.payment_id, f.gateway, f.tenant) = (r.payment_id, r.gateway, r.tenant)
               and f.refund_id = substring(r.fact from '^refund (.*) [a-z]+$')
           where r.id = any($1)"#,
        ids
    );
    Ok(query.fetch_all(database).await?)
}

/// For the actions on an order, that order's price.
pub async fn of_actions(database: &Database, ids: &[i64]) -> Result<Vec<ActionAmount>> {
    let query = sqlx::query_as!(
        ActionAmount,
        "select a.id, o.amount_minor as minor, o.currency
         from shiponce.operator_actions a join shiponce.orders o on o.reference = a.target and o.tenant = a.tenant
         where a.id = any($1) and starts_with(a.action, 'orders.')",
        ids
    );
    Ok(query.fetch_all(database).await?)
}
