//! What a Stripe event says about a payment or a subscription.
//!
//! An event carries one object, and its type says which. [`meaning`] hands it to the function for
//! that family of events, which works out the facts. [`Event::report`] adds the ids that tie the
//! facts to a payment and an order.

use shiponce_domain::Fact;

use super::{
    checkout, envelope::why_foreign, event::Event, invoice, refund, settings::Settings,
    subscription,
};
use crate::{
    Meaning, Unreadable,
    adapter::Parsed,
    json::{self, Object},
};

/// A type that begins so is about an order's money, unless it is one of [`WITHOUT_MONEY`].
const MONEY_FAMILIES: [&str; 4] = ["payment_intent.", "charge.", "checkout.session.", "refund."];
const WITHOUT_MONEY: [&str; 6] = [
    "payment_intent.created",
    "payment_intent.requires_action",
    "payment_intent.partially_funded",
    "payment_intent.updated",
    "charge.pending",
    "charge.updated",
];
const PAID_INVOICE_TYPES: [&str; 3] = [
    "invoice.paid",
    "invoice.payment_succeeded",
    "invoice_payment.paid",
];

pub(super) fn read(settings: &Settings, body: &[u8]) -> Result<Parsed, Unreadable> {
    let text = json::repair(body);
    let envelope = Object::parse(&text)?;
    let event_type = envelope.field("type");
    let event = Event::new(settings, event_type.text(), &envelope);
    let own = meaning(&event).map_err(|fault| fault.about(event.payment_id().optional_id()));
    let meaning = match why_foreign(settings, &envelope) {
        Some(reason) => Ok(Meaning::foreign(reason, own, || {
            event.report(Fact::Pending).ok()
        })),
        None => own,
    };
    Ok(Parsed {
        event_id: envelope.field("id").event_id(),
        event_type: event.event_type.to_owned(),
        gateway_time: event.created,
        meaning,
    })
}

pub(super) fn meaning(event: &Event) -> Result<Meaning, Unreadable> {
    if !is_about_money(event) {
        return Ok(event.unhandled());
    }
    if event.object.is_empty() {
        let problem = "is missing, as in a thin event; have Stripe send snapshot payloads";
        return Err(Unreadable::new("`data.object`", problem));
    }
    match event.event_type {
        "invoice.paid" | "invoice.payment_succeeded" => invoice::paid(event),
        "invoice_payment.paid" => invoice::payment_paid(event),
        "refund.created" | "refund.updated" | "refund.failed" | "charge.refund.updated" => {
            refund::refund(event)
        }
        "charge.refunded" => refund::running_total(event),
        name if name.starts_with(subscription::FAMILY) => subscription::read(event, None),
        name if name.starts_with("payment_intent.") => payment_intent(event),
        name if name.starts_with("checkout.session.") => checkout::session(event),
        name if name.starts_with("charge.dispute.") => refund::dispute(event),
        name if name.starts_with("charge.") => charge(event),
        _ => Err(event.unknown_type()),
    }
}

/// An event with no type may be anything.
fn is_about_money(event: &Event) -> bool {
    // A thin event's type has its API's version before it.
    let name = event.event_type.trim_start_matches("v1.");
    let has_family = MONEY_FAMILIES.iter().any(|family| name.starts_with(family));
    let is_about_billing =
        PAID_INVOICE_TYPES.contains(&name) || name.starts_with(subscription::FAMILY);
    name.is_empty()
        || (has_family && !WITHOUT_MONEY.contains(&name))
        || (event.settings.reads_invoices && is_about_billing)
}

fn payment_intent(event: &Event) -> Result<Meaning, Unreadable> {
    let fact = match event.event_type {
        "payment_intent.succeeded" => {
            let may_be_partial = event.object.field("capture_method").text() == "manual";
            capture(event, "amount_received", may_be_partial)?
        }
        "payment_intent.amount_capturable_updated" => {
            event.authorized(&event.part_or_whole("amount_capturable")?)
        }
        "payment_intent.processing" => Fact::Pending,
        "payment_intent.payment_failed" => Fact::FAILED,
        "payment_intent.canceled" => Fact::Cancelled,
        _ => return Err(event.unknown_type()),
    };
    report_with_invoice(event, fact)
}

fn charge(event: &Event) -> Result<Meaning, Unreadable> {
    let captured = event.object.field("captured");
    let fact = match event.event_type {
        "charge.succeeded" => match captured.flag() {
            Some(true) => capture(event, "amount_captured", false)?,
            Some(false) => event.authorized(&event.amount()?),
            None => return Err(captured.unknown()),
        },
        "charge.captured" => capture(event, "amount_captured", true)?,
        "charge.failed" => Fact::FAILED,
        "charge.expired" => Fact::Cancelled,
        _ => return Err(event.unknown_type()),
    };
    report_with_invoice(event, fact)
}

/// The field `part` has what was captured, and `amount` what was asked for or held. Only the capture
/// of a hold can be partial.
fn capture(event: &Event, part: &str, may_be_partial: bool) -> Result<Fact, Unreadable> {
    event
        .object
        .field("status")
        .absent_or_one_of(&["succeeded", "paid"])?;
    let charged = if may_be_partial {
        event.money(part)?
    } else {
        event.part_or_whole(part)?
    };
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
