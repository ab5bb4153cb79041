//! Each gateway's wire format.

use serde_json::{Value, json};

use super::{Event, Gateway, Kind};

/// When every event happened: long ago, and all in the same second.
const TIME: i64 = 1_767_225_600;
const TIME_TEXT: &str = "2026-01-01T00:00:00Z";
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
        Gateway::Paypal => {
            return Some(
                paypal(event)?
                    .to_string()
                    .replace(AMOUNT, event.amount_text.as_ref().unwrap_or(&major)),
            );
        }
        Gateway::Phonepe => (phonepe(event)?, event.minor.to_string()),
        Gateway::Paystack => (paystack(event)?, event.minor.to_string()),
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

fn paypal(e: &Event) -> Option<Value> {
    let amount = json!({ "value": AMOUNT, "currency_code": e.currency });
    let payment = |id: &str, status| {
        json!({ "id": id, "status": status, "amount": amount, "custom_id": e.reference, "payee": { "email_address": e.buyer },
            "supplementary_data": { "related_ids": { "order_id": format!("order_{}", e.payment) } } })
    };
    let hold = |status| payment(&format!("hold_{}", e.payment), status);
    let refund = |status| {
        let capture = format!("https://api.paypal.com/v2/payments/captures/{}", e.payment);
        json!({ "id": e.case, "status": status, "amount": amount, "note_to_payer": e.buyer, "links": [{ "rel": "up", "href": capture }] })
    };
    let dispute = |status, outcome| {
        json!({ "dispute_id": e.case, "status": status, "dispute_amount": amount, "dispute_life_cycle_stage": "CHARGEBACK",
            "dispute_outcome": { "outcome_code": outcome },
            "disputed_transactions": [{ "seller_transaction_id": e.payment, "buyer": { "name": e.buyer } }] })
    };
    let (kind, resource) = match e.kind {
        Kind::Pending => ("PAYMENT.CAPTURE.PENDING", payment(&e.payment, "PENDING")),
        Kind::Captured => (
            "PAYMENT.CAPTURE.COMPLETED",
            payment(&e.payment, "COMPLETED"),
        ),
        Kind::Failed => ("PAYMENT.CAPTURE.DECLINED", payment(&e.payment, "DECLINED")),
        Kind::Authorized => ("PAYMENT.AUTHORIZATION.CREATED", hold("CREATED")),
        Kind::Released => ("PAYMENT.AUTHORIZATION.VOIDED", hold("VOIDED")),
        Kind::Refund => ("PAYMENT.CAPTURE.REFUNDED", refund("COMPLETED")),
        Kind::RefundPending => ("PAYMENT.REFUND.PENDING", refund("PENDING")),
        Kind::RefundFailed => ("PAYMENT.REFUND.FAILED", refund("FAILED")),
        Kind::DisputeOpened => ("CUSTOMER.DISPUTE.CREATED", dispute("OPEN", "")),
        Kind::DisputeLost => (
            "CUSTOMER.DISPUTE.RESOLVED",
            dispute("RESOLVED", "RESOLVED_BUYER_FAVOUR"),
        ),
        Kind::DisputeWon => (
            "CUSTOMER.DISPUTE.RESOLVED",
            dispute("RESOLVED", "RESOLVED_SELLER_FAVOUR"),
        ),
        Kind::Sibling => return None,
    };
    Some(json!({ "id": e.id, "event_type": kind, "create_time": TIME_TEXT, "resource": resource }))
}

fn phonepe(e: &Event) -> Option<Value> {
    let order = |state| {
        json!({ "merchantOrderId": e.payment, "orderId": format!("OMO{}", e.payment), "state": state, "amount": AMOUNT,
            "metaInfo": { "udf1": e.reference, "udf2": e.buyer },
            "paymentDetails": [{ "state": state, "timestamp": TIME * 1000, "rail": { "vpa": e.buyer } }] })
    };
    let refund = |state| json!({ "originalMerchantOrderId": e.payment, "merchantRefundId": e.case, "state": state, "amount": AMOUNT });
    let (event, payload) = match e.kind {
        Kind::Pending => ("checkout.order.completed", order("PENDING")),
        Kind::Captured => ("checkout.order.completed", order("COMPLETED")),
        Kind::Failed => ("checkout.order.failed", order("FAILED")),
        Kind::Refund => ("pg.refund.completed", refund("COMPLETED")),
        Kind::RefundPending => ("pg.refund.accepted", refund("CONFIRMED")),
        Kind::RefundFailed => ("pg.refund.failed", refund("FAILED")),
        _ => return None,
    };
    Some(json!({ "event": event, "payload": payload }))
}

fn paystack(e: &Event) -> Option<Value> {
    let buyer = &e.buyer;
    let transaction = |status| {
        json!({ "domain": "live", "status": status, "reference": e.payment, "amount": AMOUNT, "currency": e.currency,
            "metadata": { "order_ref": e.reference, "gift": buyer }, "customer": { "email": buyer },
            "authorization": { "authorization_code": format!("AUTH_{buyer}"), "reusable": true } })
    };
    let refund = |status| {
        json!({ "domain": "live", "status": status, "transaction_reference": e.payment, "refund_reference": e.case,
            "amount": AMOUNT, "currency": e.currency, "customer": { "email": buyer } })
    };
    let dispute = |status, resolution| {
        json!({ "domain": "live", "id": e.case, "status": status, "resolution": resolution, "refund_amount": AMOUNT,
            "currency": e.currency, "transaction": transaction("success") })
    };
    let (event, data) = match e.kind {
        Kind::Authorized => (
            "preauthorization.reserve.success",
            transaction("authorized"),
        ),
        Kind::Captured => ("charge.success", transaction("success")),
        Kind::Failed => ("charge.failed", transaction("failed")),
        Kind::Released => ("preauthorization.release.success", transaction("released")),
        Kind::Refund => ("refund.processed", refund("processed")),
        Kind::RefundPending => ("refund.processing", refund("processing")),
        Kind::RefundFailed => ("refund.failed", refund("failed")),
        Kind::DisputeOpened => (
            "charge.dispute.create",
            dispute("awaiting-merchant-feedback", ""),
        ),
        Kind::DisputeLost => (
            "charge.dispute.resolve",
            dispute("resolved", "merchant-accepted"),
        ),
        Kind::DisputeWon => ("charge.dispute.resolve", dispute("resolved", "declined")),
        Kind::Pending | Kind::Sibling => return None,
    };
    Some(json!({ "event": event, "data": data }))
}
