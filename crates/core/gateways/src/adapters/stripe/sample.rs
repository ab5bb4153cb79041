//! Test bodies in Stripe's shape: an event around an intent, a session, an invoice, a
//! subscription, a refund or a dispute.

use serde_json::{Value, json};
use shiponce_domain::SubscriptionState;

use super::{amount, settings::Settings};
use crate::{Sample, SampleKind};

const API_VERSION: &str = "2025-03-31.basil";
/// In this version an invoice names its intent, so that one event tells of a whole renewal.
const INVOICE_API_VERSION: &str = "2024-06-20";

pub(super) fn body(settings: &Settings, sample: &Sample) -> Option<Vec<u8>> {
    let event = |event_type, object| event(settings, sample, event_type, object);
    let intent = |status| intent(settings, sample, status);
    let event = match sample.kind {
        SampleKind::Pending => event(
            "checkout.session.completed",
            session(sample, "complete", "unpaid"),
        ),
        SampleKind::Authorized => event(
            "payment_intent.amount_capturable_updated",
            intent("requires_capture"),
        ),
        SampleKind::Captured => event("payment_intent.succeeded", intent("succeeded")),
        SampleKind::OrderPaid => event(
            "checkout.session.completed",
            session(sample, "complete", "paid"),
        ),
        SampleKind::Failed => event(
            "payment_intent.payment_failed",
            intent("requires_payment_method"),
        ),
        SampleKind::Expired => event(
            "checkout.session.expired",
            session(sample, "expired", "unpaid"),
        ),
        SampleKind::Refund => event("refund.created", refund(sample, "succeeded")),
        SampleKind::RefundPending => event("refund.created", refund(sample, "pending")),
        SampleKind::RefundFailed => event("refund.failed", refund(sample, "failed")),
        SampleKind::DisputeOpened => {
            event("charge.dispute.created", dispute(sample, "needs_response"))
        }
        SampleKind::DisputeClosed => event("charge.dispute.closed", dispute(sample, "won")),
        SampleKind::DisputeLost => event("charge.dispute.closed", dispute(sample, "lost")),
        SampleKind::Renewal | SampleKind::Proration => {
            event("invoice.paid", invoice(settings, sample))
        }
        SampleKind::Subscription if sample.terms.state == SubscriptionState::Ended => event(
            "customer.subscription.deleted",
            subscription(settings, sample),
        ),
        SampleKind::Subscription => event(
            "customer.subscription.updated",
            subscription(settings, sample),
        ),
    };
    Some(event.to_string().into_bytes())
}

fn event(settings: &Settings, sample: &Sample, event_type: &str, object: Value) -> Value {
    let api_version = if sample.is_invoice() {
        INVOICE_API_VERSION
    } else {
        API_VERSION
    };
    let mut event = json!({
        "id": sample.event_id(),
        "object": "event",
        "type": event_type,
        "api_version": api_version,
        "created": sample.time.timestamp(),
        "livemode": settings.livemode,
        "pending_webhooks": 1,
        "data": { "object": object },
    });
    if let Some(account) = &settings.account {
        event["account"] = json!(account);
    }
    event
}

fn intent(settings: &Settings, sample: &Sample, status: &str) -> Value {
    let amount = amount::to_wire(&sample.amount);
    json!({
        "id": intent_id(sample),
        "object": "payment_intent",
        "status": status,
        "amount": amount,
        "amount_received": if status == "succeeded" { amount } else { 0 },
        "amount_capturable": if status == "requires_capture" { amount } else { 0 },
        "currency": currency(sample),
        "metadata": { &settings.reference_key: sample.reference },
        "created": sample.time.timestamp(),
    })
}

fn session(sample: &Sample, status: &str, payment_status: &str) -> Value {
    let amount = amount::to_wire(&sample.amount);
    json!({
        "id": format!("cs_{}", sample.payment_id()),
        "object": "checkout.session",
        "mode": "payment",
        "status": status,
        "payment_status": payment_status,
        "payment_intent": intent_id(sample),
        "client_reference_id": sample.reference,
        "amount_subtotal": amount,
        "amount_total": amount,
        "currency": currency(sample),
        "customer_details": { "email": "buyer@example.com" },
        "created": sample.time.timestamp(),
    })
}

fn invoice(settings: &Settings, sample: &Sample) -> Value {
    let amount = amount::to_wire(&sample.amount);
    let is_proration = sample.kind == SampleKind::Proration;
    let reason = match sample.number {
        _ if is_proration => "subscription_update",
        0 => "subscription_create",
        1.. => "subscription_cycle",
    };
    let period = sample.period();
    let period = json!({ "start": period.start.timestamp(), "end": period.end.timestamp() });
    json!({
        "id": format!("in_{}", sample.invoice_id()),
        "object": "invoice",
        "status": "paid",
        "billing_reason": reason,
        "lines": { "data": [{ "proration": is_proration, "period": period }] },
        "payment_intent": intent_id(sample),
        "subscription": format!("sub_{}", sample.subscription_id()),
        "subscription_details": { "metadata": { &settings.reference_key: sample.reference } },
        "subtotal": amount,
        "total": amount,
        "amount_paid": amount,
        "currency": currency(sample),
        "customer_email": "buyer@example.com",
        "created": sample.time.timestamp(),
    })
}

fn subscription(settings: &Settings, sample: &Sample) -> Value {
    let terms = &sample.terms;
    let item = json!({
        "price": { "id": terms.plan },
        "quantity": terms.quantity,
        "current_period_end": sample.period().end.timestamp(),
    });
    json!({
        "id": format!("sub_{}", sample.subscription_id()),
        "object": "subscription",
        "status": if terms.state == SubscriptionState::Ended { "canceled" } else { terms.state.into_str() },
        "cancel_at_period_end": terms.cancel_at_period_end,
        "items": { "data": [item] },
        "metadata": { &settings.reference_key: sample.reference },
    })
}

fn refund(sample: &Sample, status: &str) -> Value {
    case(sample, "refund", "re", status)
}

fn dispute(sample: &Sample, status: &str) -> Value {
    case(sample, "dispute", "du", status)
}

fn case(sample: &Sample, object: &str, id_prefix: &str, status: &str) -> Value {
    json!({
        "id": format!("{id_prefix}_{}", sample.case_id()),
        "object": object,
        "status": status,
        "payment_intent": intent_id(sample),
        "amount": amount::to_wire(&sample.amount),
        "currency": currency(sample),
        "created": sample.time.timestamp(),
    })
}

fn intent_id(sample: &Sample) -> String {
    format!("pi_{}", sample.payment_id())
}

fn currency(sample: &Sample) -> String {
    sample.amount.currency.as_str().to_lowercase()
}
