//! What a Razorpay event says about a payment.
//!
//! An event's payload holds several entities, such as a payment and its order. [`meaning`] hands
//! them to the function for that family of events, which works out the fact. [`Event::report`]
//! adds the ids that tie the fact to a payment and an order.

use shiponce_domain::{Dispute, DisputeResult, DisputeStage, Fact, Refund, RefundStatus};

use super::{capture, event::Event, settings::Settings};
use crate::{
    Meaning, Unreadable,
    adapter::Parsed,
    json::{self, Object},
};

const DISPUTE_PREFIX: &str = "payment.dispute.";

pub(super) fn read(settings: &Settings, body: &[u8]) -> Result<Parsed, Unreadable> {
    let text = json::repair(body);
    let envelope = Object::parse(&text)?;
    let payload = envelope.object("payload");
    let event_type = envelope.field("event");
    let event = Event::new(settings, event_type.text(), &payload);
    let created_at = envelope.field("created_at").or(payload.field("created_at"));
    Ok(Parsed {
        event_id: None,
        event_type: event.event_type.to_owned(),
        gateway_time: created_at.time(),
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
        "payment.captured" | "order.paid" | "payment_link.paid" | "payment_link.partially_paid" => {
            event.report(capture::fact(event)?)
        }
        "virtual_account.credited" | "qr_code.credited" => credit(event),
        "subscription.charged" | "invoice.paid" | "invoice.partially_paid"
            if event.settings.reads_invoices && !event.payment.is_empty() =>
        {
            credit(event)
        }
        "refund.created" | "refund.processed" | "refund.failed" | "refund.speed_changed" => {
            refund(event)
        }
        name if name.starts_with(DISPUTE_PREFIX) => dispute(event),
        _ => Ok(Meaning::unhandled_type(event.payment_id().optional_id())),
    }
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
    match event.payment.field("status").text() {
        "authorized" => authorization(event),
        "failed" => failure(event),
        "created" | "pending" => event.report(Fact::Pending),
        _ => event.report(capture::fact(event)?),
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
        other => {
            return Ok(Meaning::unknown_status(
                other,
                event.payment_id().optional_id(),
            ));
        }
    };
    if event.payment.field("captured").flag() == Some(false) {
        return release(event, status);
    }
    let currency = entity.field("currency").or(event.payment.field("currency"));
    let refund_id = entity.field("id").id()?;
    let amount_minor = entity.field("amount").minor_units()?;
    event.report(Fact::Refund(Refund {
        currency: currency.currency().ok(),
        merchant_ref: entity.field("receipt").optional_id(),
        gateway_time: entity.field("created_at").time(),
        ..Refund::without_currency(refund_id, status, amount_minor)
    }))
}

/// Razorpay gives back a hold that was never captured, and calls that a refund.
fn release(event: &Event, status: RefundStatus) -> Result<Meaning, Unreadable> {
    match status {
        RefundStatus::Pending | RefundStatus::Succeeded => event.report(Fact::Cancelled),
        RefundStatus::Failed => Ok(Meaning::ignored(
            "a hold could not be released",
            event.payment_id().optional_id(),
        )),
    }
}

pub(super) fn dispute(event: &Event) -> Result<Meaning, Unreadable> {
    let entity = &event.dispute;
    let phase = entity.field("phase").optional_id();
    let by_status: Option<DisputeResult> = entity.field("status").text().parse().ok();
    let by_type = event.event_type.trim_start_matches(DISPUTE_PREFIX).parse();
    event.report(Fact::Dispute(Dispute {
        appealable_at: None,
        dispute_id: entity.field("id").id()?,
        stage: phase.unwrap_or_else(|| DisputeStage::fitting("chargeback")),
        amount_minor: entity.field("amount").minor_units().ok(),
        result: by_status.or(by_type.ok()),
    }))
}
