//! What a stored receipt's bodies say, read again as a receiver would read them.

use shiponce_domain::{Fact, PaymentEvent, Reading};
use shiponce_endpoints::listing;
use shiponce_ingest::Source;
use shiponce_postgres::Database;

use super::Receipt;
use crate::{Result, receipts};

/// Reads the first body, and then each conflicting one. The list is empty if the receipt has been
/// erased, or no receiver has listed its endpoint.
pub async fn of(database: &Database, receipt: &Receipt) -> Result<Vec<Reading>> {
    let Some(source) = source_of(database, receipt).await? else {
        return Ok(Vec::new());
    };
    let mut bodies = vec![receipts::body(database, receipt.id).await?];
    bodies.extend(receipts::conflicting_bodies(database, receipt.id).await?);
    let read = |body: Vec<u8>| source.read(receipt.source, receipt.event_id.clone(), body.into());
    Ok(bodies.into_iter().map(read).collect())
}

/// What the first body says of a payment, if anything.
pub(crate) async fn event_of(
    database: &Database,
    receipt: &Receipt,
) -> Result<Option<PaymentEvent>> {
    let Some(source) = source_of(database, receipt).await? else {
        return Ok(None);
    };
    let body = receipts::body(database, receipt.id).await?;
    let reading = source.read(receipt.source, receipt.event_id.clone(), body.into());
    Ok(reading.payment_event().cloned())
}

pub(super) async fn source_of(database: &Database, receipt: &Receipt) -> Result<Option<Source>> {
    if receipt.erased_at.is_some() {
        return Ok(None);
    }
    Ok(listing::last_listed(
        database,
        &receipt.tenant,
        &receipt.endpoint,
        &receipt.gateway,
    )
    .await?
    .map(Source::Endpoint))
}

/// Every id and reference that an event holds.
pub(crate) fn ids_in(event: &PaymentEvent) -> Vec<String> {
    let mut ids: Vec<String> = event
        .gateway_refs()
        .iter()
        .map(ToString::to_string)
        .collect();
    ids.extend(event.claims.iter().map(|claim| claim.reference.to_string()));
    ids.extend(event.refunds().map(|refund| refund.refund_id.to_string()));
    for fact in &event.facts {
        if let Fact::Dispute(dispute) = fact {
            ids.push(dispute.dispute_id.to_string());
        }
    }
    ids
}

/// Puts a fact in words, such as `captured 499.00 INR`.
pub fn in_words(fact: &Fact) -> String {
    match fact {
        Fact::Pending => "pending".to_owned(),
        Fact::Authorized { held, .. } => format!("authorized {held}"),
        Fact::Captured(capture) => format!("captured {}", capture.charged),
        Fact::Failed { .. } => "failed".to_owned(),
        Fact::Cancelled => "cancelled".to_owned(),
        Fact::Refund(refund) => {
            let minor = refund.amount_minor.get();
            let amount = match &refund.currency {
                Some(currency) => crate::text::amount(minor, currency.as_str()),
                None => format!("{minor} minor units"),
            };
            format!("refund {} of {amount}, {}", refund.refund_id, refund.status)
        }
        Fact::RefundTotal(total) => format!("refunds of {} in all", total.amount),
        Fact::Dispute(dispute) => {
            let result = dispute.result.map_or("open", |result| result.into_str());
            format!("dispute {}, {result}", dispute.dispute_id)
        }
        Fact::Price(price) => format!("{} pays for {}", price.charge, price.price),
        Fact::Invoice(invoice) => format!("for invoice {}", invoice.id),
        Fact::Mandate => "for a mandate".to_owned(),
        Fact::Subscription(report) => format!(
            "subscription {} is {}",
            report.id, report.change.terms.state
        ),
        Fact::Vouched(amount) => format!("recorded as {amount}"),
    }
}
