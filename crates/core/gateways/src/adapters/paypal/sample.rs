//! Test bodies in PayPal's shape: an event around a capture, an authorisation, a refund or a dispute.

use serde_json::{Value, json};

use super::settings::Settings;
use crate::{Sample, SampleKind};

pub(super) fn body(settings: &Settings, sample: &Sample) -> Option<Vec<u8>> {
    let time = sample.time.to_rfc3339();
    let amount = json!({ "value": sample.amount.major(), "currency_code": sample.amount.currency });
    let payment = |id: String, status: &str| {
        json!({
            "id": id, "status": status, "amount": amount, "custom_id": sample.reference, "create_time": time,
            "supplementary_data": { "related_ids": { "order_id": format!("O{}", sample.payment_id()) } },
            "payee": { "email_address": "shop@example.com" },
        })
    };
    let capture = |status| payment(sample.payment_id(), status);
    let hold = |status| payment(format!("A{}", sample.payment_id()), status);
    let refund = |status: &str| {
        let capture = format!(
            "https://{}/v2/payments/captures/{}",
            settings.hosts()[0],
            sample.payment_id()
        );
        json!({
            "id": sample.case_id(), "status": status, "amount": amount, "create_time": time,
            "links": [{ "rel": "up", "href": capture }],
        })
    };
    let dispute = |status: &str, outcome: Value| {
        json!({
            "dispute_id": format!("PP-D-{}", sample.case_id()), "status": status, "dispute_amount": amount,
            "dispute_life_cycle_stage": "CHARGEBACK", "dispute_outcome": { "outcome_code": outcome },
            "disputed_transactions": [{ "seller_transaction_id": sample.payment_id() }],
        })
    };
    let (event_type, resource) = match sample.kind {
        SampleKind::Pending => ("PAYMENT.CAPTURE.PENDING", capture("PENDING")),
        SampleKind::Captured => ("PAYMENT.CAPTURE.COMPLETED", capture("COMPLETED")),
        SampleKind::Failed => ("PAYMENT.CAPTURE.DECLINED", capture("DECLINED")),
        SampleKind::Authorized => ("PAYMENT.AUTHORIZATION.CREATED", hold("CREATED")),
        SampleKind::Expired => ("PAYMENT.AUTHORIZATION.VOIDED", hold("VOIDED")),
        SampleKind::Refund => ("PAYMENT.CAPTURE.REFUNDED", refund("COMPLETED")),
        SampleKind::RefundPending => ("PAYMENT.REFUND.PENDING", refund("PENDING")),
        SampleKind::RefundFailed => ("PAYMENT.REFUND.FAILED", refund("FAILED")),
        SampleKind::DisputeOpened => ("CUSTOMER.DISPUTE.CREATED", dispute("OPEN", Value::Null)),
        SampleKind::DisputeClosed => (
            "CUSTOMER.DISPUTE.RESOLVED",
            dispute("RESOLVED", json!("RESOLVED_SELLER_FAVOUR")),
        ),
        SampleKind::DisputeLost => (
            "CUSTOMER.DISPUTE.RESOLVED",
            dispute("RESOLVED", json!("RESOLVED_BUYER_FAVOUR")),
        ),
        SampleKind::OrderPaid
        | SampleKind::Renewal
        | SampleKind::Proration
        | SampleKind::Subscription => return None,
    };
    let event = json!({ "id": format!("WH-{}", sample.event_id()), "event_type": event_type, "create_time": time, "resource": resource });
    Some(event.to_string().into_bytes())
}
