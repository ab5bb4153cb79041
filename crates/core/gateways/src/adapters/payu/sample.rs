//! Test bodies in PayU's shapes: a form for a payment, and JSON for a refund or a dispute.
//! Signing adds the merchant key and the hash.

use serde_json::json;

use super::settings::{ReferenceField, Settings};
use crate::{INDIA, Sample, SampleKind};

pub(super) fn body(settings: &Settings, sample: &Sample) -> Option<Vec<u8>> {
    let body = match sample.kind {
        SampleKind::Pending => payment(settings, sample, "pending", "in progress"),
        SampleKind::Authorized => payment(settings, sample, "success", "auth"),
        SampleKind::Captured => payment(settings, sample, "success", "captured"),
        SampleKind::Failed => payment(settings, sample, "failure", "failed"),
        SampleKind::Expired => payment(settings, sample, "failure", "cancelled"),
        SampleKind::Refund => refund(settings, sample, "success"),
        SampleKind::RefundPending => refund(settings, sample, "pending"),
        SampleKind::RefundFailed => refund(settings, sample, "failure"),
        SampleKind::DisputeOpened => dispute(sample, "Pending Response"),
        SampleKind::DisputeClosed => dispute(sample, "Closed in Merchant Favour"),
        SampleKind::DisputeLost => dispute(sample, "Closed Customer Favour"),
        SampleKind::OrderPaid
        | SampleKind::Renewal
        | SampleKind::Proration
        | SampleKind::Subscription => return None,
    };
    Some(body.into_bytes())
}

fn payment(settings: &Settings, sample: &Sample, status: &str, detail: &str) -> String {
    let added_on = sample.time.with_timezone(&INDIA).format("%F %T");
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.append_pair("mihpayid", &sample.payment_id())
        .append_pair("txnid", &txnid(settings, sample))
        .append_pair("amount", &sample.amount.major())
        .append_pair("addedon", &added_on.to_string())
        .append_pair("status", status)
        .append_pair("unmappedstatus", detail)
        .append_pair("productinfo", "Test order")
        .append_pair("firstname", "Buyer")
        .append_pair("email", "buyer@example.com");
    if let ReferenceField::Udf(udf) = &settings.reference_field {
        form.append_pair(udf, sample.reference.as_str());
    }
    form.finish()
}

fn refund(settings: &Settings, sample: &Sample, status: &str) -> String {
    let notice = json!({
        "action": "refund",
        "status": status,
        "merchantTxnId": txnid(settings, sample),
        "mihpayid": sample.payment_id(),
        "amt": sample.amount.major(),
        "request_id": sample.case_id(),
        "token": format!("refund_{}", sample.number),
        "key": "",
        "bank_arn": null,
    });
    notice.to_string()
}

fn dispute(sample: &Sample, status: &str) -> String {
    let notice = json!({
        "event": "dispute",
        "cb_id": sample.case_id(),
        "txn_id": sample.payment_id(),
        "cb_amount": sample.amount.major(),
        "cb_type": "Chargeback",
        "cb_status": status,
        "updated_at": sample.time,
    });
    notice.to_string()
}

fn txnid(settings: &Settings, sample: &Sample) -> String {
    match settings.reference_field {
        ReferenceField::Txnid => sample.reference.to_string(),
        ReferenceField::Udf(_) => sample.payment_id(),
    }
}
