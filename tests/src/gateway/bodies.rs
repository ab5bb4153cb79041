//! Each gateway's wire format.

use serde_json::{Value, json};

use super::{Event, Gateway, Kind};

/// When every event happened: long ago, and all in the same second.
const TIME: i64 = 1_767_225_600;
const AMOUNT: &str = "@amount";

pub fn of(event: &Event) -> Option<String> {
    let major = format!("{}.{:02}", event.minor / 100, event.minor % 100);
    let (body, amount) = match event.gateway {
        Gateway::Razorpay => (razorpay(event)?, event.minor.to_string()),
        Gateway::Stripe => (stripe(event)?, event.minor.to_string()),
        Gateway::Payu => return payu(event, event.amount_text.as_ref().unwrap_or(&major)),
        Gateway::Cashfree => (cashfree(event)?, major),
        Gateway::Vyapar => (vyapar(event)?, major),
        Gateway::Standard => (standard(event)?, event.minor.to_string()),
    };
    Some(body.to_string().replace(
        &format!("\"{AMOUNT}\""),
        event.amount_text.as_ref().unwrap_or(&amount),
    ))
}

fn razorpay(e: &Event) -> Option<Value> {
    let order_id = format!("order_{}", e.payment);
    let buyer = &e.buyer;
    let case = |status| {
        json!({ "id": e.case, "payment_id": e.payment, "amount": AMOUNT,
        "currency": e.currency, "status": status, "created_at": TIME })
    };
    let order = json!({ "id": order_id, "amount": AMOUNT, "currency": e.currency, "receipt": e.reference,
        "status": "paid", "notes": [] });
    let (event, second) = match e.kind {
        Kind::Authorized => ("payment.authorized", None),
        Kind::Captured => ("payment.captured", None),
        Kind::Sibling => ("order.paid", Some(("order", order))),
        Kind::Failed => ("payment.failed", None),
        Kind::Refund => ("refund.processed", Some(("refund", case("processed")))),
        Kind::RefundPending => ("refund.created", Some(("refund", case("pending")))),
        Kind::RefundFailed => ("refund.failed", Some(("refund", case("failed")))),
        Kind::DisputeOpened => ("payment.dispute.created", Some(("dispute", case("open")))),
        Kind::DisputeLost => ("payment.dispute.lost", Some(("dispute", case("lost")))),
        Kind::DisputeWon => ("payment.dispute.won", Some(("dispute", case("won")))),
        Kind::Pending | Kind::Released => return None,
    };
    let mut payload = json!({ "payment": { "entity": { "id": e.payment, "order_id": order_id, "amount": AMOUNT,
        "currency": e.currency, "notes": { "order_ref": e.reference, "gift": buyer }, "email": buyer, "contact": buyer,
        "vpa": buyer, "description": buyer, "card": { "name": buyer, "id": buyer } } } });
    if let Some((name, entity)) = second {
        payload[name] = json!({ "entity": entity });
    }
    Some(json!({ "entity": "event", "event": event, "payload": payload, "created_at": TIME }))
}

fn stripe(e: &Event) -> Option<Value> {
    let currency = e.currency.to_lowercase();
    let buyer = &e.buyer;
    let intent = json!({ "id": e.payment, "object": "payment_intent", "latest_charge": format!("ch_{}", e.payment), "amount": AMOUNT, "currency": currency,
        "metadata": { "order_ref": e.reference, "gift": buyer }, "client_secret": buyer, "receipt_email": buyer,
        "shipping": { "name": buyer, "address": { "line1": buyer } } });
    let session = |status| {
        json!({ "id": format!("cs_{}", e.payment), "object": "checkout.session", "mode": "payment",
        "payment_intent": e.payment, "payment_status": status, "client_reference_id": e.reference, "currency": currency,
        "amount_subtotal": AMOUNT, "amount_total": AMOUNT, "customer_details": { "email": buyer, "phone": buyer } })
    };
    let case = |status| {
        json!({ "id": e.case, "payment_intent": e.payment, "amount": AMOUNT,
        "currency": currency, "status": status, "created": TIME })
    };
    let (kind, object) = match e.kind {
        Kind::Pending => ("checkout.session.completed", session("unpaid")),
        Kind::Authorized => ("payment_intent.amount_capturable_updated", intent),
        Kind::Captured => ("payment_intent.succeeded", intent),
        Kind::Sibling => ("checkout.session.completed", session("paid")),
        Kind::Failed => ("payment_intent.payment_failed", intent),
        Kind::Released => ("checkout.session.expired", session("unpaid")),
        Kind::Refund => ("refund.created", case("succeeded")),
        Kind::RefundPending => ("refund.created", case("pending")),
        Kind::RefundFailed => ("refund.failed", case("failed")),
        Kind::DisputeOpened => ("charge.dispute.created", case("needs_response")),
        Kind::DisputeLost => ("charge.dispute.closed", case("lost")),
        Kind::DisputeWon => ("charge.dispute.closed", case("won")),
    };
    Some(
        json!({ "id": e.id, "type": kind, "created": TIME, "livemode": true, "pending_webhooks": 1,
            "data": { "object": object } }),
    )
}

fn payu(e: &Event, amount: &str) -> Option<String> {
    let mihpayid = format!("m{}", e.payment);
    let buyer = e.buyer.as_str();
    let form = |status, detail| {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs([
            ("key", "shop"),
            ("txnid", &e.payment),
            ("mihpayid", &mihpayid),
            ("udf1", &e.reference),
        ]);
        form.extend_pairs([
            ("status", status),
            ("unmappedstatus", detail),
            ("amount", amount),
        ]);
        form.extend_pairs(
            [
                "firstname",
                "email",
                "productinfo",
                "phone",
                "address1",
                "udf2",
                "cardnum",
            ]
            .map(|name| (name, buyer)),
        )
        .finish()
    };
    let refund = |status| {
        json!({ "action": "refund", "status": status, "merchantTxnId": e.payment, "request_id": e.case,
        "amt": amount, "key": "shop", "bank_arn": null, "remark": buyer })
        .to_string()
    };
    let dispute = |status| {
        json!({ "event": "dispute", "cb_id": e.case, "txn_id": mihpayid, "cb_amount": amount,
            "cb_status": status })
        .to_string()
    };
    Some(match e.kind {
        Kind::Pending => form("pending", "in progress"),
        Kind::Authorized => form("success", "auth"),
        Kind::Captured => form("success", "captured"),
        Kind::Failed => form("failure", "failed"),
        Kind::Released => form("failure", "cancelled"),
        Kind::Refund => refund("success"),
        Kind::RefundPending => refund("pending"),
        Kind::RefundFailed => refund("failure"),
        Kind::DisputeOpened => dispute("Pending Response"),
        Kind::DisputeLost => dispute("Closed Customer Favour"),
        Kind::DisputeWon => dispute("Closed in Merchant Favour"),
        Kind::Sibling => return None,
    })
}

fn cashfree(e: &Event) -> Option<Value> {
    let buyer = &e.buyer;
    let payment = |status| {
        json!({ "order": { "order_id": e.reference, "order_amount": AMOUNT, "order_currency": e.currency,
            "order_tags": null },
        "payment": { "cf_payment_id": e.payment, "payment_status": status, "payment_amount": AMOUNT,
            "payment_method": { "upi": { "upi_id": buyer } } },
        "customer_details": { "customer_name": buyer, "customer_id": buyer } })
    };
    let refund = |status| {
        json!({ "refund": { "cf_refund_id": e.case, "cf_payment_id": e.payment, "order_id": e.reference,
        "refund_amount": AMOUNT, "refund_currency": e.currency, "refund_status": status, "refund_note": buyer } })
    };
    let dispute = |status| {
        json!({ "dispute": { "dispute_id": e.case, "dispute_amount": AMOUNT, "dispute_status": status },
        "order_details": { "order_id": e.reference, "cf_payment_id": e.payment, "order_currency": e.currency } })
    };
    let (kind, data) = match e.kind {
        Kind::Pending => ("PAYMENT_SUCCESS_WEBHOOK", payment("PENDING")),
        Kind::Captured => ("PAYMENT_SUCCESS_WEBHOOK", payment("SUCCESS")),
        Kind::Failed => ("PAYMENT_FAILED_WEBHOOK", payment("FAILED")),
        Kind::Refund => ("REFUND_STATUS_WEBHOOK", refund("SUCCESS")),
        Kind::RefundPending => ("REFUND_STATUS_WEBHOOK", refund("PENDING")),
        Kind::RefundFailed => ("REFUND_STATUS_WEBHOOK", refund("FAILED")),
        Kind::DisputeOpened => ("DISPUTE_CREATED", dispute("CHARGEBACK_CREATED")),
        Kind::DisputeLost => ("DISPUTE_CLOSED", dispute("CHARGEBACK_MERCHANT_LOST")),
        Kind::DisputeWon => ("DISPUTE_CLOSED", dispute("CHARGEBACK_MERCHANT_WON")),
        Kind::Authorized | Kind::Sibling | Kind::Released => return None,
    };
    Some(json!({ "type": kind, "event_time": "2026-01-01T05:30:00+05:30", "data": data }))
}

fn vyapar(e: &Event) -> Option<Value> {
    let status = match e.kind {
        Kind::Captured => "success",
        Kind::Failed => "failed",
        Kind::Released => "expired",
        _ => return None,
    };
    Some(
        json!({ "event_id": e.id, "status": status, "order_id": format!("order_{}", e.payment), "upi_txn_id": e.payment,
        "client_txn_id": e.reference, "amount": AMOUNT, "currency": e.currency,
        "payer_vpa": e.buyer, "customer_name": e.buyer, "timestamp": TIME }),
    )
}

fn standard(e: &Event) -> Option<Value> {
    let kind = match e.kind {
        Kind::Authorized => "payment.authorized",
        Kind::Captured => "payment.captured",
        Kind::Failed => "payment.failed",
        Kind::Refund => "refund.succeeded",
        Kind::RefundPending => "refund.pending",
        Kind::RefundFailed => "refund.failed",
        Kind::DisputeOpened => "dispute.opened",
        Kind::DisputeWon | Kind::DisputeLost => "dispute.closed",
        _ => return None,
    };
    let result = if e.kind == Kind::DisputeLost {
        "lost"
    } else {
        "won"
    };
    Some(
        json!({ "type": kind, "data": { "reference": e.reference, "payment_id": e.payment, "refund_id": e.case,
        "dispute_id": e.case, "result": result, "amount_minor": AMOUNT, "currency": e.currency, "customer": [e.buyer] } }),
    )
}
