//! Test bodies in PhonePe's shape: an event's name, and an order or a refund.

use serde_json::json;
use shiponce_domain::Currency;

use super::settings::Settings;
use crate::{Sample, SampleKind};

pub(super) fn body(settings: &Settings, sample: &Sample) -> Option<Vec<u8>> {
    if sample.amount.currency != Currency::inr() {
        return None;
    }
    // With the reference as its id, an order has only one payment.
    let order_id = match settings.reference_key {
        Some(_) => sample.payment_id(),
        None => sample.reference.to_string(),
    };
    let attempts = |state: &str| {
        json!([{ "transactionId": format!("OM{}", sample.payment_id()), "state": state, "amount": sample.amount.minor,
                 "timestamp": sample.time.timestamp_millis(), "rail": { "vpa": "buyer@example" } }])
    };
    let order = |state: &str| {
        let notes = settings
            .reference_key
            .as_ref()
            .map(|key| json!({ key: sample.reference }));
        json!({ "merchantOrderId": order_id, "orderId": format!("OMO{}", sample.payment_id()), "state": state,
                "amount": sample.amount.minor, "metaInfo": notes, "paymentDetails": attempts(state) })
    };
    let refund = |state: &str| {
        json!({ "originalMerchantOrderId": order_id, "merchantRefundId": format!("R{}", sample.case_id()), "state": state,
                "amount": sample.amount.minor, "paymentDetails": attempts(state) })
    };
    let (event, payload) = match sample.kind {
        SampleKind::Pending => ("checkout.order.completed", order("PENDING")),
        SampleKind::Captured => ("checkout.order.completed", order("COMPLETED")),
        SampleKind::Failed => ("checkout.order.failed", order("FAILED")),
        SampleKind::Refund => ("pg.refund.completed", refund("COMPLETED")),
        SampleKind::RefundPending => ("pg.refund.accepted", refund("CONFIRMED")),
        SampleKind::RefundFailed => ("pg.refund.failed", refund("FAILED")),
        SampleKind::Authorized
        | SampleKind::OrderPaid
        | SampleKind::Expired
        | SampleKind::DisputeOpened
        | SampleKind::DisputeClosed
        | SampleKind::DisputeLost
        | SampleKind::Renewal
        | SampleKind::Proration
        | SampleKind::Subscription => return None,
    };
    Some(
        json!({ "event": event, "payload": payload })
            .to_string()
            .into_bytes(),
    )
}
