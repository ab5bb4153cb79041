//! What a Cashfree event says about a payment.
//!
//! An event's `data` holds the order and a payment, a refund or a dispute, or else a payment link.
//! [`meaning`] hands it to the function for that family of events.

use shiponce_domain::{Capture, Dispute, DisputeResult, Fact, Money, Refund, RefundStatus};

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
/// A type that begins so is about an order's money, unless it is one of [`WITHOUT_MONEY`].
const MONEY_FAMILIES: [&str; 4] = ["PAYMENT_", "REFUND_", "AUTO_REFUND_", "DISPUTE_"];
const WITHOUT_MONEY: [&str; 2] = ["PAYMENT_CHARGES_WEBHOOK", "PAYMENT_VERIFICATION_UPDATE"];
/// Amounts are compared in thousandths, which is exact in each of Cashfree's currencies.
const COMPARED_DECIMALS: i32 = 3;

pub(super) fn read(settings: &Settings, body: &[u8]) -> Result<Parsed, Unreadable> {
    let text = json::repair(body);
    let envelope = Object::parse(&text)?;
    let event = Event::new(&envelope);
    Ok(Parsed {
        event_id: event.event_id(),
        gateway_time: event.time,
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
        "PAYMENT_SUCCESS_WEBHOOK" => payment(settings, event),
        "PAYMENT_LINK_EVENT" => link(settings, event),
        "PAYMENT_FAILED_WEBHOOK" if event.hold() == Some(Hold::Voided) => {
            event.report(settings, Fact::Cancelled)
        }
        "PAYMENT_FAILED_WEBHOOK" | "PAYMENT_USER_DROPPED_WEBHOOK" => {
            event.status().absent_or_one_of(&[
                "failed",
                "user_dropped",
                "cancelled",
                "not_attempted",
            ])?;
            event.report(settings, Fact::FAILED)
        }
        "REFUND_STATUS_WEBHOOK" | "AUTO_REFUND_STATUS_WEBHOOK" => refund(settings, event),
        "DISPUTE_CREATED" | "DISPUTE_UPDATED" | "DISPUTE_CLOSED" => dispute(settings, event),
        "WEBHOOK" => Ok(Meaning::ignored("the dashboard's test ping", None)),
        name if is_about_money(name) => Err(Unreadable::unknown("`type`", name)),
        _ => Ok(Meaning::unhandled_type(event.payment_id().optional_id())),
    }
}

/// An event with no type may be anything.
fn is_about_money(event_type: &str) -> bool {
    let has_family = MONEY_FAMILIES
        .iter()
        .any(|family| event_type.starts_with(family));
    event_type.is_empty() || (has_family && !WITHOUT_MONEY.contains(&event_type))
}

pub(super) fn payment(settings: &Settings, event: &Event) -> Result<Meaning, Unreadable> {
    let fact = match (event.status().lowercase().as_str(), event.hold()) {
        (_, Some(Hold::Voided)) => Fact::Cancelled,
        ("success", None) => Fact::Captured(capture(event)?),
        ("success", Some(Hold::Open)) => Fact::Authorized {
            figure: Some(ordered(event)?),
            held: paid(event)?,
        },
        ("success", Some(Hold::Captured)) => Fact::Captured(capture_of_hold(event)?),
        ("pending", _) => Fact::Pending,
        (_, _) => return Err(event.status().unknown()),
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
        "" if matches!(link_status.as_str(), "active" | "expired" | "cancelled") => {
            return Ok(Meaning::ignored("the link took no payment", None));
        }
        "" => return Err(event.link.field("link_status").unknown()),
        "pending" => Fact::Pending,
        "failed" | "user_dropped" => Fact::FAILED,
        _ => return Err(event.status().unknown()),
    };
    event.report(settings, fact)
}

fn ordered(event: &Event) -> Result<Money, Unreadable> {
    let amount = event.order.field("order_amount");
    amount.major(event.currency().currency()?)
}

/// A link's event has only the order that Cashfree made for the payment.
fn paid(event: &Event) -> Result<Money, Unreadable> {
    if !event.link.is_empty() {
        return ordered(event);
    }
    let amount = event.payment.field("payment_amount");
    let currency = event.payment.field("payment_currency").or(event.currency());
    amount.major(currency.currency()?)
}

/// An offer or a surcharge makes the payment differ from the order.
fn capture(event: &Event) -> Result<Capture, Unreadable> {
    Ok(Capture {
        figures: vec![ordered(event)?],
        is_charge_assumed: !event.link.is_empty(),
        ..Capture::of(paid(event)?)
    })
}

/// `payment_amount` stays what was held. A capture of less does not pay for the whole order.
fn capture_of_hold(event: &Event) -> Result<Capture, Unreadable> {
    let whole = capture(event)?;
    if event.authorization().is_empty() {
        return Ok(whole);
    }
    let amount = event.authorization().field("captured_amount");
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
        _ => return Err(event.status().unknown()),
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
    let stage = stage.ok_or_else(|| event.status().unknown())?;
    let result = match &status[stage.len()..] {
        "_merchant_won" => Some(DisputeResult::Won),
        "_merchant_lost" | "_merchant_accepted" => Some(DisputeResult::Lost),
        // Closed in one of these states, it may have been lost.
        "_created" | "_docs_received" | "_under_review" | "_insufficient_evidence"
            if event.event_type != "DISPUTE_CLOSED" =>
        {
            None
        }
        _ => return Err(event.status().unknown()),
    };
    let currency = event
        .dispute
        .field("dispute_amount_currency")
        .or(event.currency());
    let amount = event
        .dispute
        .field("dispute_amount")
        .major(currency.currency()?)?;
    let dispute = Dispute {
        decided_at: event.time,
        ..Dispute::new(event.dispute.field("dispute_id").id()?, stage, result).of(Some(amount))
    };
    event.report(settings, Fact::Dispute(dispute))
}
