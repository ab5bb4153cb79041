//! Test bodies in shiponce's own shape. A refund is a payment's body with one more id.

use serde_json::json;

use crate::{Sample, SampleKind};

pub(super) fn body(sample: &Sample) -> Option<Vec<u8>> {
    let event_type = match sample.kind {
        SampleKind::Authorized => "payment.authorized",
        SampleKind::Captured => "payment.captured",
        SampleKind::Failed => "payment.failed",
        SampleKind::Refund => "refund.succeeded",
        SampleKind::RefundPending => "refund.pending",
        SampleKind::RefundFailed => "refund.failed",
        SampleKind::Pending
        | SampleKind::OrderPaid
        | SampleKind::Expired
        | SampleKind::DisputeOpened
        | SampleKind::DisputeClosed
        | SampleKind::DisputeLost
        | SampleKind::Renewal => return None,
    };
    let mut data = json!({
        "reference": sample.reference,
        "payment_id": sample.payment_id(),
        "amount_minor": sample.amount.minor,
        "currency": sample.amount.currency,
    });
    if event_type.starts_with("refund.") {
        data["refund_id"] = json!(sample.case_id());
    }
    let event = json!({ "type": event_type, "timestamp": sample.time, "data": data });
    Some(event.to_string().into_bytes())
}
