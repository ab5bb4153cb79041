//! What a Stripe event says about a payment.
//!
//! An event carries one object, and its type says which. [`meaning`] hands it to the function for
//! that family of events, which works out the facts. [`Event::report`] adds the ids that tie the
//! facts to a payment and an order.

use shiponce_domain::{
    Dispute, DisputeResult, DisputeStage, Fact, Refund, RefundStatus, Releases, Time,
};

use super::{checkout, envelope::why_foreign, event::Event, invoice, settings::Settings};
use crate::{
    Meaning, Unreadable,
    adapter::Parsed,
    json::{self, Object},
};

/// Before this API version, the part of a hold that is not captured comes back as a refund.
const FIRST_VERSION_WITHOUT_RELEASE_REFUNDS: &str = "2025-03-31";

pub(super) fn read(settings: &Settings, body: &[u8]) -> Result<Parsed, Unreadable> {
    let text = json::repair(body);
    let envelope = Object::parse(&text)?;
    let event_type = envelope.field("type");
    let api_version = envelope.field("api_version");
    let event = Event {
        settings,
        event_type: event_type.text(),
        api_version: api_version.text(),
        created: envelope.field("created").time(),
        object: envelope.object("data").object("object"),
    };
    let meaning = match why_foreign(settings, &envelope) {
        Some(reason) => Ok(Meaning::Foreign { reason }),
        None => meaning(&event).map_err(|fault| fault.about(event.payment_id().optional_id())),
    };
    Ok(Parsed {
        event_id: envelope.field("id").event_id(),
        event_type: event.event_type.to_owned(),
        gateway_time: event.created,
        meaning,
    })
}

pub(super) fn meaning(event: &Event) -> Result<Meaning, Unreadable> {
    let reads_invoices = event.settings.reads_invoices;
    match event.event_type {
        "invoice.paid" | "invoice.payment_succeeded" if reads_invoices => invoice::paid(event),
        "invoice_payment.paid" if reads_invoices => invoice::payment_paid(event),
        "refund.created" | "refund.updated" | "refund.failed" | "charge.refund.updated" => {
            refund(event)
        }
        name if name.starts_with("payment_intent.") => payment_intent(event),
        name if name.starts_with("checkout.session.") => checkout::session(event),
        name if name.starts_with("charge.dispute.") => dispute(event),
        name if name.starts_with("charge.") => charge(event),
        _ => Ok(event.unhandled()),
    }
}

fn payment_intent(event: &Event) -> Result<Meaning, Unreadable> {
    let fact = match event.event_type {
        "payment_intent.succeeded" => capture(event, "amount_received")?,
        "payment_intent.amount_capturable_updated" => {
            event.authorized(&event.part_or_whole("amount_capturable")?)
        }
        "payment_intent.processing" => Fact::Pending,
        "payment_intent.payment_failed" => Fact::FAILED,
        "payment_intent.canceled" => Fact::Cancelled,
        _ => return Ok(event.unhandled()),
    };
    report_with_invoice(event, fact)
}

fn charge(event: &Event) -> Result<Meaning, Unreadable> {
    let is_captured = event.object.field("captured").text() == "true";
    let fact = match event.event_type {
        "charge.succeeded" if !is_captured => event.authorized(&event.amount()?),
        "charge.succeeded" | "charge.captured" => capture(event, "amount_captured")?,
        "charge.failed" => Fact::FAILED,
        "charge.expired" => Fact::Cancelled,
        "charge.refunded" => {
            let reason = "a running total; refund.* events are used";
            return Ok(Meaning::ignored(reason, event.payment_id().optional_id()));
        }
        _ => return Ok(event.unhandled()),
    };
    report_with_invoice(event, fact)
}

/// The field `part` has what was captured, and `amount` what was asked for or held.
fn capture(event: &Event, part: &str) -> Result<Fact, Unreadable> {
    let charged = event.part_or_whole(part)?;
    let mut capture = event.settings.amount_basis.capture_of(charged);
    let whole = event.amount().ok();
    capture.held = whole.filter(|whole| whole.minor > capture.charged.minor);
    Ok(Fact::Captured(capture))
}

/// Before API version 2025-03-31, an intent or a charge names the invoice that it pays.
fn report_with_invoice(event: &Event, fact: Fact) -> Result<Meaning, Unreadable> {
    let mut report = event.report(fact)?;
    report
        .facts
        .extend(event.named_invoice().map(Fact::Invoice));
    Ok(report.into())
}

fn refund(event: &Event) -> Result<Meaning, Unreadable> {
    if event.object.field("reason").text() == "expired_uncaptured_charge" {
        return Ok(event.report(Fact::Cancelled)?.into());
    }
    let status = match event.object.field("status").text() {
        "succeeded" => RefundStatus::Succeeded,
        "failed" | "canceled" => RefundStatus::Failed,
        "pending" | "requires_action" => RefundStatus::Pending,
        other => return Ok(event.unknown_status(other)),
    };
    let refund = Refund {
        gateway_time: event.object.field("created").time(),
        releases: releases(event.api_version),
        ..Refund::new(event.object.field("id").id()?, status, event.amount()?)
    };
    Ok(event.report(Fact::Refund(refund))?.into())
}

/// A version begins with its date, so versions sort as text.
fn releases(api_version: &str) -> Releases {
    if !api_version.starts_with(|c: char| c.is_ascii_digit()) {
        Releases::Unknown
    } else if api_version < FIRST_VERSION_WITHOUT_RELEASE_REFUNDS {
        Releases::AsRefunds
    } else {
        Releases::Never
    }
}

fn dispute(event: &Event) -> Result<Meaning, Unreadable> {
    let status = event.object.field("status");
    let is_inquiry = status.text().starts_with("warning_");
    let stage = if is_inquiry {
        "inquiry"
    } else if status.text().starts_with("appeal_") {
        "appeal"
    } else {
        "chargeback"
    };
    let result = match status.text() {
        "won" => Some(DisputeResult::Won),
        "lost" => Some(DisputeResult::Lost),
        "warning_closed" | "prevented" => Some(DisputeResult::Closed),
        _ if event.event_type == "charge.dispute.closed" => Some(DisputeResult::Closed),
        _ => None,
    };
    let appealable_at = if is_inquiry {
        None
    } else {
        Some(event.created.unwrap_or(Time::UNIX_EPOCH))
    };
    let dispute = Dispute {
        appealable_at,
        dispute_id: event.object.field("id").id()?,
        stage: DisputeStage::fitting(stage),
        amount_minor: event.amount().ok().map(|disputed| disputed.minor),
        result,
    };
    Ok(event.report(Fact::Dispute(dispute))?.into())
}
