//! What a Cashfree event says about a payment.
//!
//! An event's `data` holds the order and a payment, a refund or a dispute, or else a payment link.
//! [`meaning`] hands it to the function for that family of events.

use shiponce_domain::{
    Capture, Dispute, DisputeResult, DisputeStage, Fact, Money, Refund, RefundStatus,
};

use super::{
    event::{Event, Hold},
    settings::Settings,
};
use crate::{
    Meaning, Unreadable,
    adapter::Parsed,
    json::{self, Object},
};

/// A dispute's status begins with its stage.
const STAGES: [&str; 5] = [
    "retrieval",
    "dispute",
    "chargeback",
    "pre_arbitration",
    "arbitration",
];
/// Amounts are compared in thousandths, which is exact in each of Cashfree's currencies.
const COMPARED_DECIMALS: i32 = 3;

pub(super) fn read(settings: &Settings, body: &[u8]) -> Result<Parsed, Unreadable> {
    let text = json::repair(body);
    let envelope = Object::parse(&text)?;
    let event = Event::new(&envelope);
    Ok(Parsed {
        event_id: event.event_id(),
        gateway_time: envelope.field("event_time").time(),
        meaning: meaning(settings, &event)
            .map_err(|fault| fault.about(event.payment_id().optional_id())),
        event_type: event.event_type,
    })
}

/// One id stands for several notices, such as a refund before and after its bank reference is
/// known, and for every payload version. So only the order and the money count.
pub(super) fn content(body: &[u8]) -> Vec<u8> {
    let text = json::repair(body);
    let event = Event::new(&Object::parse(&text).unwrap_or_default());
    let amounts = [
        event.order.field("order_amount"),
        event.payment.field("payment_amount"),
        event.refund.field("refund_amount"),
    ];
    let amounts = amounts.map(|amount| amount.scaled(COMPARED_DECIMALS).ok());
    let names = [event.order_id(), event.payment_id(), event.currency()];
    let names = names.map(|name| name.lowercase());
    format!("{amounts:?} {names:?}").into_bytes()
}

fn meaning(settings: &Settings, event: &Event) -> Result<Meaning, Unreadable> {
    match event.event_type.as_str() {
        "PAYMENT_SUCCESS_WEBHOOK" => payment(settings, event, event.hold()),
        "PAYMENT_LINK_EVENT" => link(settings, event),
        "PAYMENT_FAILED_WEBHOOK" if event.hold() == Some(Hold::Voided) => {
            event.report(settings, Fact::Cancelled)
        }
        "PAYMENT_FAILED_WEBHOOK" | "PAYMENT_USER_DROPPED_WEBHOOK" => {
            event.report(settings, Fact::FAILED)
        }
        "REFUND_STATUS_WEBHOOK" | "AUTO_REFUND_STATUS_WEBHOOK" => refund(settings, event),
        "DISPUTE_CREATED" | "DISPUTE_UPDATED" | "DISPUTE_CLOSED" => dispute(settings, event),
        "WEBHOOK" => Ok(Meaning::ignored("the dashboard's test ping", None)),
        _ => Ok(Meaning::unhandled_type(event.payment_id().optional_id())),
    }
}

pub(super) fn payment(
    settings: &Settings,
    event: &Event,
    hold: Option<Hold>,
) -> Result<Meaning, Unreadable> {
    let fact = match (event.status().lowercase().as_str(), hold) {
        (_, Some(Hold::Voided)) => Fact::Cancelled,
        ("success", None) => Fact::Captured(capture(event)?),
        ("success", Some(Hold::Open)) => Fact::Authorized {
            figure: Some(ordered(event)?),
            held: paid(event)?,
        },
        ("success", Some(Hold::Captured)) => Fact::Captured(capture_of_hold(event)?),
        ("pending", _) => Fact::Pending,
        (other, _) => return Ok(event.unknown_status(other)),
    };
    event.report(settings, fact)
}

/// A link's event has the order that Cashfree made for one payment, with that payment's id.
fn link(settings: &Settings, event: &Event) -> Result<Meaning, Unreadable> {
    let link_status = event.link.field("link_status").lowercase();
    let has_money = matches!(link_status.as_str(), "paid" | "partially_paid");
    let fact = match event.status().lowercase().as_str() {
        "success" => Fact::Captured(capture(event)?),
        "" if has_money => Fact::Captured(capture(event)?),
        "" => return Ok(Meaning::ignored("the link took no payment", None)),
        "pending" => Fact::Pending,
        "failed" | "user_dropped" => Fact::FAILED,
        other => return Ok(event.unknown_status(other)),
    };
    event.report(settings, fact)
}

fn ordered(event: &Event) -> Result<Money, Unreadable> {
    let amount = event.order.field("order_amount");
    amount.major(event.currency().currency()?)
}

fn paid(event: &Event) -> Result<Money, Unreadable> {
    let ordered = event.order.field("order_amount");
    let amount = event.payment.field("payment_amount").or(ordered);
    let currency = event.payment.field("payment_currency").or(event.currency());
    amount.major(currency.currency()?)
}

/// An offer or a surcharge makes the payment differ from the order.
fn capture(event: &Event) -> Result<Capture, Unreadable> {
    Ok(Capture {
        figures: vec![ordered(event)?],
        ..Capture::of(paid(event)?)
    })
}

/// `payment_amount` stays what was held. A capture of less does not pay for the whole order.
fn capture_of_hold(event: &Event) -> Result<Capture, Unreadable> {
    let whole = capture(event)?;
    let amount = event.authorization().field("captured_amount");
    if !amount.is_present() {
        return Ok(whole);
    }
    let captured = amount.major(whole.charged.currency.clone())?;
    if captured == whole.charged {
        return Ok(whole);
    }
    Ok(Capture {
        held: Some(whole.charged),
        ..Capture::of(captured)
    })
}

pub(super) fn refund(settings: &Settings, event: &Event) -> Result<Meaning, Unreadable> {
    let status = match event.status().lowercase().as_str() {
        "success" => RefundStatus::Succeeded,
        "failed" | "cancelled" => RefundStatus::Failed,
        "pending" | "onhold" | "initiated" => RefundStatus::Pending,
        other => return Ok(event.unknown_status(other)),
    };
    let refund_id = event.refund.field("cf_refund_id").id()?;
    let currency = event.currency().currency()?;
    let amount = event.refund.field("refund_amount").major(currency)?;
    let refund = Refund {
        merchant_ref: event.refund.field("refund_id").optional_id(),
        gateway_time: event.refund.field("created_at").time(),
        ..Refund::new(refund_id, status, amount)
    };
    event.report(settings, Fact::Refund(refund))
}

pub(super) fn dispute(settings: &Settings, event: &Event) -> Result<Meaning, Unreadable> {
    let status = event.status().lowercase();
    let stage = STAGES.into_iter().find(|stage| status.starts_with(stage));
    let currency = event
        .dispute
        .field("dispute_amount_currency")
        .or(event.currency());
    let amount = currency
        .currency()
        .and_then(|currency| event.dispute.field("dispute_amount").major(currency));
    let result = if status.ends_with("merchant_won") {
        Some(DisputeResult::Won)
    } else if status.ends_with("merchant_lost") || status.ends_with("merchant_accepted") {
        Some(DisputeResult::Lost)
    } else if event.event_type == "DISPUTE_CLOSED" {
        Some(DisputeResult::Closed)
    } else {
        None
    };
    let dispute = Dispute {
        appealable_at: None,
        dispute_id: event.dispute.field("dispute_id").id()?,
        stage: DisputeStage::fitting(stage.unwrap_or("dispute")),
        amount_minor: amount.ok().map(|disputed| disputed.minor),
        result,
    };
    event.report(settings, Fact::Dispute(dispute))
}
