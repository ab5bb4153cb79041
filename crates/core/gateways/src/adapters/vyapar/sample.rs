//! Test bodies in VyaparGateway's shape: one flat object, of which only the status varies.

use serde_json::json;

use crate::{Sample, SampleKind, sample::MAJOR_AMOUNT};

pub(super) fn body(sample: &Sample) -> Option<Vec<u8>> {
    let status = match sample.kind {
        SampleKind::Captured => "success",
        SampleKind::Failed => "failed",
        SampleKind::Expired => "expired",
        SampleKind::Pending
        | SampleKind::Authorized
        | SampleKind::OrderPaid
        | SampleKind::Refund
        | SampleKind::RefundFailed
        | SampleKind::DisputeOpened
        | SampleKind::RefundPending
        | SampleKind::DisputeClosed
        | SampleKind::DisputeLost
        | SampleKind::Renewal
        | SampleKind::Proration
        | SampleKind::Subscription => return None,
    };
    let event = json!({
        "event": format!("payment.{status}"),
        "event_id": sample.event_id(),
        "status": status,
        "order_id": sample.order_id(),
        "client_txn_id": sample.reference,
        "upi_txn_id": sample.payment_id(),
        "amount": MAJOR_AMOUNT,
        "currency": sample.amount.currency,
        "payer_vpa": "buyer@example",
        "timestamp": sample.time.timestamp(),
    });
    Some(sample.with_major_amounts(&event))
}
