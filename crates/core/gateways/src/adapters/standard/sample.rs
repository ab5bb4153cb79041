//! Test bodies in shiponce's own shape. A refund, a dispute or an invoice is a payment's body with more fields.

use serde_json::json;

use crate::{Sample, SampleKind};

pub(super) fn body(sample: &Sample) -> Option<Vec<u8>> {
    let event_type = match sample.kind {
        SampleKind::Authorized => "payment.authorized",
        SampleKind::Captured | SampleKind::Renewal | SampleKind::Proration => "payment.captured",
        SampleKind::Failed => "payment.failed",
        SampleKind::Refund => "refund.succeeded",
        SampleKind::RefundPending => "refund.pending",
        SampleKind::RefundFailed => "refund.failed",
        SampleKind::DisputeOpened => "dispute.opened",
        SampleKind::DisputeClosed | SampleKind::DisputeLost => "dispute.closed",
        SampleKind::Subscription => "subscription.changed",
        SampleKind::Pending | SampleKind::OrderPaid | SampleKind::Expired => return None,
    };
    let mut data = json!({
        "reference": sample.reference,
        "payment_id": sample.payment_id(),
        "amount_minor": sample.amount.minor,
        "currency": sample.amount.currency,
    });
    if event_type.starts_with("refund.") {
        data["refund_id"] = json!(sample.case_id());
    } else if event_type.starts_with("dispute.") {
        data["dispute_id"] = json!(sample.case_id());
        if sample.kind != SampleKind::DisputeOpened {
            data["result"] = json!(if sample.kind == SampleKind::DisputeLost {
                "lost"
            } else {
                "won"
            });
        }
    } else if sample.is_invoice() {
        data["period_start"] = json!(sample.period().start);
        data["is_proration"] = json!(sample.kind == SampleKind::Proration);
    } else if sample.kind == SampleKind::Subscription {
        data = json!(sample.terms);
        data["reference"] = json!(sample.reference);
    }
    if sample.is_invoice() || sample.kind == SampleKind::Subscription {
        data["subscription_id"] = json!(sample.subscription_id());
        data["period_end"] = json!(sample.period().end);
    }
    let event = json!({ "type": event_type, "timestamp": sample.time, "data": data });
    Some(event.to_string().into_bytes())
}
