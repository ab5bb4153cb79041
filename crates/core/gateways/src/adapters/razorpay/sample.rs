//! Test bodies in Razorpay's shape: an event with the payment and, for some types, a second entity.

use serde_json::{Value, json};
use shiponce_domain::SubscriptionState;

use super::settings::Settings;
use crate::{Sample, SampleKind};

struct Entity {
    name: &'static str,
    fields: Value,
}

pub(super) fn body(settings: &Settings, sample: &Sample) -> Option<Vec<u8>> {
    let alone =
        |event_type, status| event(sample, event_type, &[payment(settings, sample, status)]);
    let after_capture = |event_type, second| {
        event(
            sample,
            event_type,
            &[payment(settings, sample, "captured"), second],
        )
    };
    let event = match sample.kind {
        SampleKind::Authorized => alone("payment.authorized", "authorized"),
        SampleKind::Captured => alone("payment.captured", "captured"),
        SampleKind::Failed => alone("payment.failed", "failed"),
        SampleKind::OrderPaid => after_capture("order.paid", paid_order(sample)),
        SampleKind::Refund => after_capture("refund.processed", refund(sample, "processed")),
        SampleKind::RefundPending => after_capture("refund.created", refund(sample, "pending")),
        SampleKind::RefundFailed => after_capture("refund.failed", refund(sample, "failed")),
        SampleKind::DisputeOpened => {
            after_capture("payment.dispute.created", dispute(sample, "open"))
        }
        SampleKind::DisputeClosed => after_capture("payment.dispute.won", dispute(sample, "won")),
        SampleKind::DisputeLost => after_capture("payment.dispute.lost", dispute(sample, "lost")),
        SampleKind::Renewal => {
            after_capture("subscription.charged", subscription(settings, sample))
        }
        // Razorpay has no word for a cancellation that is still to come.
        SampleKind::Subscription
            if sample.terms.cancel_at_period_end
                && sample.terms.state != SubscriptionState::Ended =>
        {
            return None;
        }
        SampleKind::Subscription => {
            let event_type = match status(sample.terms.state) {
                "active" | "created" => "updated",
                other => other,
            };
            event(
                sample,
                &format!("subscription.{event_type}"),
                &[subscription(settings, sample)],
            )
        }
        SampleKind::Pending | SampleKind::Expired | SampleKind::Proration => return None,
    };
    Some(event.to_string().into_bytes())
}

fn event(sample: &Sample, event_type: &str, entities: &[Entity]) -> Value {
    let mut contains = Vec::new();
    let mut payload = json!({});
    for entity in entities {
        contains.push(entity.name);
        payload[entity.name] = json!({ "entity": entity.fields });
    }
    json!({
        "entity": "event",
        "account_id": "acc_test",
        "event": event_type,
        "contains": contains,
        "payload": payload,
        "created_at": sample.time.timestamp(),
    })
}

fn payment(settings: &Settings, sample: &Sample, status: &str) -> Entity {
    let name = "payment";
    let mut fields = json!({
        "id": payment_id(sample),
        "entity": name,
        "amount": sample.amount.minor,
        "currency": sample.amount.currency,
        "status": status,
        "order_id": order_id(sample),
        "method": "upi",
        "email": "buyer@example.com",
        "notes": { &settings.reference_key: sample.reference },
        "created_at": sample.time.timestamp(),
    });
    if sample.kind == SampleKind::Renewal {
        fields["invoice_id"] = json!(format!("inv_{}", sample.invoice_id()));
    }
    Entity { name, fields }
}

fn status(state: SubscriptionState) -> &'static str {
    match state {
        SubscriptionState::Incomplete => "created",
        SubscriptionState::Trialing => "authenticated",
        SubscriptionState::Active => "active",
        SubscriptionState::PastDue => "pending",
        SubscriptionState::Unpaid => "halted",
        SubscriptionState::Paused => "paused",
        SubscriptionState::Ended => "cancelled",
    }
}

/// The first renewal is the subscription's second charge.
fn subscription(settings: &Settings, sample: &Sample) -> Entity {
    let name = "subscription";
    let fields = json!({
        "id": format!("sub_{}", sample.subscription_id()),
        "entity": name,
        "status": status(sample.terms.state),
        "plan_id": sample.terms.plan,
        "quantity": sample.terms.quantity,
        "current_start": sample.period().start.timestamp(),
        "current_end": sample.period().end.timestamp(),
        "paid_count": sample.number.saturating_add(1),
        "notes": { &settings.reference_key: sample.reference },
    });
    Entity { name, fields }
}

fn paid_order(sample: &Sample) -> Entity {
    let name = "order";
    let fields = json!({
        "id": order_id(sample),
        "entity": name,
        "amount": sample.amount.minor,
        "amount_paid": sample.amount.minor,
        "currency": sample.amount.currency,
        "receipt": sample.reference,
        "status": "paid",
        "notes": [],
    });
    Entity { name, fields }
}

fn refund(sample: &Sample, status: &str) -> Entity {
    case(sample, "refund", "rfnd", status)
}

fn dispute(sample: &Sample, status: &str) -> Entity {
    case(sample, "dispute", "disp", status)
}

fn case(sample: &Sample, name: &'static str, id_prefix: &str, status: &str) -> Entity {
    let fields = json!({
        "id": format!("{id_prefix}_{}", sample.case_id()),
        "entity": name,
        "payment_id": payment_id(sample),
        "amount": sample.amount.minor,
        "currency": sample.amount.currency,
        "status": status,
        "created_at": sample.time.timestamp(),
    });
    Entity { name, fields }
}

fn payment_id(sample: &Sample) -> String {
    format!("pay_{}", sample.payment_id())
}

fn order_id(sample: &Sample) -> String {
    format!("order_{}", sample.order_id())
}
