//! Test bodies in Cashfree's shape: a type and a time around a payment, a refund or a dispute.

use serde_json::{Value, json};

use crate::{Sample, SampleKind, sample::MAJOR_AMOUNT};

pub(super) fn body(sample: &Sample) -> Option<Vec<u8>> {
    let time = sample.time.to_rfc3339();
    let event = |event_type: &str, data: Value| {
        json!({
            "type": event_type,
            "event_time": time,
            "data": data,
        })
    };
    let event = match sample.kind {
        SampleKind::Pending => event("PAYMENT_SUCCESS_WEBHOOK", payment(sample, "PENDING")),
        SampleKind::Captured => event("PAYMENT_SUCCESS_WEBHOOK", payment(sample, "SUCCESS")),
        SampleKind::Failed => event("PAYMENT_FAILED_WEBHOOK", payment(sample, "FAILED")),
        SampleKind::Refund => event("REFUND_STATUS_WEBHOOK", refund(sample, "SUCCESS")),
        SampleKind::RefundPending => event("REFUND_STATUS_WEBHOOK", refund(sample, "PENDING")),
        SampleKind::RefundFailed => event("REFUND_STATUS_WEBHOOK", refund(sample, "FAILED")),
        SampleKind::DisputeOpened => {
            event("DISPUTE_CREATED", dispute(sample, "CHARGEBACK_CREATED"))
        }
        SampleKind::DisputeClosed => {
            event("DISPUTE_CLOSED", dispute(sample, "CHARGEBACK_MERCHANT_WON"))
        }
        SampleKind::DisputeLost => event(
            "DISPUTE_CLOSED",
            dispute(sample, "CHARGEBACK_MERCHANT_LOST"),
        ),
        SampleKind::Authorized => event("PAYMENT_SUCCESS_WEBHOOK", hold(sample)),
        SampleKind::OrderPaid
        | SampleKind::Expired
        | SampleKind::Renewal
        | SampleKind::Proration
        | SampleKind::Subscription => return None,
    };
    Some(sample.with_major_amounts(&event))
}

fn payment(sample: &Sample, status: &str) -> Value {
    json!({
        "order": {
            "order_id": sample.reference,
            "order_amount": MAJOR_AMOUNT,
            "order_currency": sample.amount.currency,
        },
        "payment": {
            "cf_payment_id": sample.payment_id(),
            "payment_status": status,
            "payment_amount": MAJOR_AMOUNT,
            "payment_currency": sample.amount.currency,
            "payment_group": "upi",
        },
        "customer_details": { "customer_email": "buyer@example.com" },
    })
}

fn hold(sample: &Sample) -> Value {
    let mut data = payment(sample, "SUCCESS");
    data["payment"]["payment_message"] = json!("PRE_AUTH|Held");
    data["payment"]["is_captured"] = json!(false);
    data
}

fn refund(sample: &Sample, status: &str) -> Value {
    json!({
        "refund": {
            "cf_refund_id": sample.case_id(),
            "cf_payment_id": sample.payment_id(),
            "refund_id": format!("refund_{}", sample.number),
            "order_id": sample.reference,
            "refund_amount": MAJOR_AMOUNT,
            "refund_currency": sample.amount.currency,
            "refund_status": status,
            "created_at": sample.time.to_rfc3339(),
        },
    })
}

fn dispute(sample: &Sample, status: &str) -> Value {
    json!({
        "dispute": {
            "dispute_id": sample.case_id(),
            "dispute_amount": MAJOR_AMOUNT,
            "dispute_status": status,
        },
        "order_details": {
            "order_id": sample.reference,
            "cf_payment_id": sample.payment_id(),
            "order_currency": sample.amount.currency,
        },
    })
}
