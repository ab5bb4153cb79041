//! What a Razorpay event says about a payment.
//!
//! An event's payload holds several entities, such as a payment and its order. [`meaning`] hands
//! them to the function for that family of events, which works out the fact. [`Event::report`]
//! adds the ids that tie the fact to a payment and an order.

use shiponce_domain::{Dispute, DisputeResult, Fact, Minor, Refund, RefundStatus, RefundTotal};

use super::{capture, event::Event, settings::Settings, subscription};
use crate::{
    Meaning, Unreadable,
    adapter::Parsed,
    fields::Field,
    json::{self, Object},
};

const DISPUTE_PREFIX: &str = "payment.dispute.";
/// A type that begins so is about an order's money, unless it begins with one of [`WITHOUT_MONEY`].
const MONEY_FAMILIES: [&str; 7] = [
    "payment.",
    "order.",
    "refund.",
    "payment_link.",
    "invoice.",
    "virtual_account.",
    "qr_code.",
];
const WITHOUT_MONEY: [&str; 9] = [
    "payment.downtime.",
    "order.notification.",
    "payment_link.expired",
    "payment_link.cancelled",
    "invoice.expired",
    "virtual_account.created",
    "virtual_account.closed",
    "qr_code.created",
    "qr_code.closed",
];

pub(super) fn read(settings: &Settings, body: &[u8]) -> Result<Parsed, Unreadable> {
    let text = json::repair(body);
    let envelope = Object::parse(&text)?;
    let payload = envelope.object("payload");
    let event_type = envelope.field("event");
    let created_at = envelope.field("created_at").or(payload.field("created_at"));
    let event = Event {
        time: created_at.time(),
        ..Event::new(settings, event_type.text(), &payload)
    };
    Ok(Parsed {
        event_id: None,
        event_type: event.event_type.to_owned(),
        gateway_time: event.time,
        meaning: meaning(&event)
            .map_err(|fault| fault.about(event.payment.field("id").optional_id())),
    })
}

pub(super) fn content(body: &[u8]) -> Vec<u8> {
    json::canonical(body, |_| true)
}

fn meaning(event: &Event) -> Result<Meaning, Unreadable> {
    match event.event_type {
        "payment.authorized" => authorization(event),
        "payment.failed" => failure(event),
        "payment.pending" => event.report(Fact::Pending),
        "payment.captured" | "order.paid" | "payment_link.paid" | "payment_link.partially_paid" => {
            let status = event.payment.field("status");
            status.absent_or_one_of(&["authorized", "captured", "refunded"])?;
            with_running_total(event, capture::fact(event)?)
        }
        "virtual_account.credited" | "qr_code.credited" => credit(event),
        "subscription.charged" | "invoice.paid" | "invoice.partially_paid" => {
            if event.settings.reads_invoices {
                credit(event)
            } else {
                Ok(unhandled(event))
            }
        }
        name if name.starts_with("subscription.") && event.settings.reads_invoices => {
            if event.may_be_mandate() {
                event.report(Fact::Pending)
            } else {
                subscription::read(event, None)
            }
        }
        name if name.starts_with("refund.") => refund(event),
        name if name.starts_with(DISPUTE_PREFIX) => dispute(event),
        name if is_about_money(name) => Err(Unreadable::unknown("`event`", name)),
        _ => Ok(unhandled(event)),
    }
}

/// An event with no type may be anything.
fn is_about_money(event_type: &str) -> bool {
    let begins_with = |names: &[&str]| names.iter().any(|name| event_type.starts_with(name));
    event_type.is_empty() || (begins_with(&MONEY_FAMILIES) && !begins_with(&WITHOUT_MONEY))
}

fn unhandled(event: &Event) -> Meaning {
    Meaning::unhandled_type(event.payment_id().optional_id())
}

/// Adds the payment's `amount_refunded`, which covers refunds whose own events are lost. What is
/// fetched has no need of it, because that lists every refund.
fn with_running_total(event: &Event, fact: Fact) -> Result<Meaning, Unreadable> {
    let refunded = event.payment.field("amount_refunded");
    let refunded = refunded.if_present(Field::minor_units)?.unwrap_or_default();
    let mut meaning = event.report(fact)?;
    if let Meaning::Payment(report) = &mut meaning
        && refunded > Minor::ZERO
        && !event.event_type.is_empty()
    {
        let currency = event
            .payment
            .field("currency")
            .or(event.refund.field("currency"));
        report.facts.push(Fact::RefundTotal(RefundTotal {
            amount: event
                .payment
                .field("amount_refunded")
                .minor(currency.currency()?)?,
            at: event.time,
        }));
    }
    Ok(meaning)
}

pub(super) fn authorization(event: &Event) -> Result<Meaning, Unreadable> {
    let held = event.payment_amount()?;
    let figure = event.settings.amount_basis.figure_of_charge(&held);
    event.report(Fact::Authorized { held, figure })
}

pub(super) fn failure(event: &Event) -> Result<Meaning, Unreadable> {
    event.report(Fact::FAILED)
}

/// These events' names do not promise a capture, so the payment's status decides.
fn credit(event: &Event) -> Result<Meaning, Unreadable> {
    let status = event.payment.field("status");
    match status.text() {
        "authorized" => authorization(event),
        "failed" => failure(event),
        "created" | "pending" => event.report(Fact::Pending),
        "captured" | "refunded" | "" => with_running_total(event, capture::fact(event)?),
        _ => Err(status.unknown()),
    }
}

pub(super) fn refund(event: &Event) -> Result<Meaning, Unreadable> {
    let entity = &event.refund;
    let status = match entity.field("status").text() {
        _ if event.event_type == "refund.failed" => RefundStatus::Failed,
        "failed" => RefundStatus::Failed,
        "processed" => RefundStatus::Succeeded,
        "" if event.event_type == "refund.processed" => RefundStatus::Succeeded,
        "pending" | "created" => RefundStatus::Pending,
        _ => return Err(entity.field("status").unknown()),
    };
    if event.payment.field("captured").flag() == Some(false) {
        return release(event, status);
    }
    let currency = entity.field("currency").or(event.payment.field("currency"));
    let refund_id = entity.field("id").id()?;
    let amount_minor = entity.field("amount").minor_units()?;
    let refund = Fact::Refund(Refund {
        currency: currency.if_present(Field::currency)?,
        merchant_ref: entity.field("receipt").optional_id(),
        gateway_time: entity.field("created_at").time(),
        failed_at: event.time.filter(|_| status == RefundStatus::Failed),
        ..Refund::without_currency(refund_id, status, amount_minor)
    });
    match status {
        RefundStatus::Succeeded => with_running_total(event, refund),
        // The total may count this very refund, which has taken nothing.
        RefundStatus::Pending | RefundStatus::Failed => event.report(refund),
    }
}

/// Razorpay gives back a hold that was never captured, and calls that a refund.
fn release(event: &Event, status: RefundStatus) -> Result<Meaning, Unreadable> {
    match status {
        RefundStatus::Pending | RefundStatus::Succeeded => event.report(Fact::Cancelled),
        // The hold stands as it was.
        RefundStatus::Failed => event.report(Fact::Pending),
    }
}

pub(super) fn dispute(event: &Event) -> Result<Meaning, Unreadable> {
    let entity = &event.dispute;
    let status = entity.field("status");
    status.absent_or_one_of(&[
        "open",
        "under_review",
        "action_required",
        "won",
        "lost",
        "closed",
    ])?;
    let step = event.event_type.trim_start_matches(DISPUTE_PREFIX);
    if !status.is_present() && !matches!(step, "created" | "won" | "lost" | "closed") {
        return Err(status.unknown());
    }
    // A loss or a win in either place outweighs `closed` in the other.
    let result: Option<DisputeResult> = status.text().parse().ok().max(step.parse().ok());
    let phase = entity.field("phase");
    let stage = if phase.is_present() {
        phase.text()
    } else {
        "chargeback"
    };
    event.report(Fact::Dispute(Dispute {
        amount_minor: Some(entity.field("amount").minor_units()?),
        currency: entity.field("currency").if_present(Field::currency)?,
        decided_at: event.time,
        ..Dispute::new(entity.field("id").id()?, stage, result)
    }))
}
