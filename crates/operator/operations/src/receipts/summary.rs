//! What a list shows of a receipt beyond its own columns. It is looked up for one page, after the page is found.

use std::collections::HashMap;

use shiponce_postgres::Database;

use super::Receipt;
use crate::{Result, text::amount};

#[derive(Default)]
pub struct ReceiptSummary {
    /// Its refund's amount in words, or else its payment's.
    pub amount: Option<String>,
    /// The order that its payment names, whether or not there is one.
    pub claimed_reference: Option<String>,
    pub has_open_conflict: bool,
}

pub async fn of_receipts(
    database: &Database,
    receipts: &[Receipt],
) -> Result<HashMap<i64, ReceiptSummary>> {
    let ids: Vec<i64> = receipts.iter().map(|receipt| receipt.id).collect();
    let query = sqlx::query!(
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
        &ids
    );
    let mut summaries = HashMap::new();
    for row in query.fetch_all(database).await? {
        let money = row.minor.zip(row.currency);
        let summary = ReceiptSummary {
            amount: money.map(|(minor, currency)| amount(minor, &currency)),
            claimed_reference: row.claimed_reference,
            has_open_conflict: row.has_open_conflict,
        };
        summaries.insert(row.id, summary);
    }
    Ok(summaries)
}

pub async fn of_receipt(database: &Database, receipt: &Receipt) -> Result<ReceiptSummary> {
    let mut summaries = of_receipts(database, std::slice::from_ref(receipt)).await?;
    Ok(summaries.remove(&receipt.id).unwrap_or_default())
}
