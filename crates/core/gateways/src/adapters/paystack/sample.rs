//! Test bodies in Paystack's shape: an event's name, and a transaction, a refund or a dispute.

use serde_json::{Value, json};
use shiponce_domain::Minor;

use super::{read::DECIMALS, settings::Settings};
use crate::{Sample, SampleKind};

pub(super) fn body(settings: &Settings, sample: &Sample) -> Option<Vec<u8>> {
    let amount = Minor::parse(&sample.amount.major(), DECIMALS).ok()?;
    let domain = if settings.livemode { "live" } else { "test" };
    let (currency, time) = (&sample.amount.currency, sample.time.to_rfc3339());
    let metadata = json!({ &settings.reference_key: sample.reference });
    let transaction = |status: &str| {
        json!({
            "domain": domain, "status": status, "reference": sample.payment_id(), "amount": amount, "currency": currency,
            "paid_at": time, "metadata": metadata, "customer": { "email": "buyer@example.com" },
            "authorization": { "authorization_code": "AUTH_example", "reusable": true },
        })
    };
    let refund = |status: &str| {
        json!({
            "domain": domain, "status": status, "transaction_reference": sample.payment_id(),
            "refund_reference": format!("R{}", sample.case_id()), "amount": amount.get().to_string(), "currency": currency,
        })
    };
    let dispute = |status: &str, resolution: Value| {
        json!({
            "id": format!("D{}", sample.case_id()), "domain": domain, "status": status, "resolution": resolution,
            "refund_amount": amount, "currency": currency, "updated_at": time,
            "transaction": { "reference": sample.payment_id(), "metadata": metadata },
        })
    };
    let (event, data) = match sample.kind {
        SampleKind::Captured => ("charge.success", transaction("success")),
        SampleKind::Authorized => (
            "preauthorization.reserve.success",
            transaction("authorized"),
        ),
        SampleKind::Failed => ("preauthorization.reserve.failed", transaction("failed")),
        SampleKind::Expired => ("preauthorization.release.success", transaction("released")),
        SampleKind::Refund => ("refund.processed", refund("processed")),
        SampleKind::RefundPending => ("refund.processing", refund("processing")),
        SampleKind::RefundFailed => ("refund.failed", refund("failed")),
        SampleKind::DisputeOpened => (
            "charge.dispute.create",
            dispute("awaiting-merchant-feedback", Value::Null),
        ),
        SampleKind::DisputeClosed => (
            "charge.dispute.resolve",
            dispute("resolved", json!("declined")),
        ),
        SampleKind::DisputeLost => (
            "charge.dispute.resolve",
            dispute("resolved", json!("merchant-accepted")),
        ),
        SampleKind::Pending
        | SampleKind::OrderPaid
        | SampleKind::Renewal
        | SampleKind::Proration
        | SampleKind::Subscription => return None,
    };
    Some(
        json!({ "event": event, "data": data })
            .to_string()
            .into_bytes(),
    )
}
