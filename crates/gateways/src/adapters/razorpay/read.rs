//! What a Razorpay event says about a payment.
//!
//! An event's payload holds several entities, such as a payment and its order. [`meaning`] hands
//! them to the function for that family of events, which works out the fact. [`Event::report`]
//! adds the ids that tie the fact to a payment and an order.

use shiponce_domain::{
    Capture, Dispute, DisputeResult, DisputeStage, Fact, Money, PaymentEvent, Rank, Refund,
    RefundStatus, Releases,
};

use super::settings::Settings;
use crate::{
    Meaning, Unreadable,
    adapter::Parsed,
    fields::{Field, claims},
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
            capture(event)
        }
        "refund.created" | "refund.processed" | "refund.failed" | "refund.speed_changed" => {
            refund(event)
        }
        name if name.starts_with(DISPUTE_PREFIX) => dispute(event),
        _ => Ok(Meaning::unhandled_type(event.payment_id().optional_id())),
    }
}

fn authorization(event: &Event) -> Result<Meaning, Unreadable> {
    let held = event.payment_amount()?;
    let figure = event.settings.amount_basis.figure_of_charge(&held);
    event.report(Fact::Authorized { held, figure })
}

fn failure(event: &Event) -> Result<Meaning, Unreadable> {
    event.report(Fact::FAILED)
}

/// Once Razorpay calls its order paid, the order's amount is the figure: an offer or a fee makes
/// the payment differ from it.
fn capture(event: &Event) -> Result<Meaning, Unreadable> {
    let charged = event.payment_amount()?;
    let order = &event.order;
    let is_paid = event.event_type == "order.paid" || order.field("status").text() == "paid";
    let capture = if is_paid && order.field("amount").is_present() {
        let currency = order.field("currency").or(event.payment.field("currency"));
        let price = order.field("amount").minor(currency.currency()?)?;
        Capture {
            figures: vec![price],
            ..Capture::of(charged)
        }
    } else {
        event.settings.amount_basis.capture_of(charged)
    };
    event.report(Fact::Captured(capture))
}

fn refund(event: &Event) -> Result<Meaning, Unreadable> {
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
    event.report(Fact::Refund(Refund {
        currency: None,
        attempt: None,
        releases: Releases::Never,
        has_shared_id: false,
        is_folded: false,
        refund_id: entity.field("id").id()?,
        status,
        amount_minor: entity.field("amount").minor_units()?,
        merchant_ref: entity.field("receipt").optional_id(),
        gateway_time: entity.field("created_at").time(),
    }))
}

fn dispute(event: &Event) -> Result<Meaning, Unreadable> {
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

/// The entities that an event lacks are empty.
struct Event<'a> {
    settings: &'a Settings,
    event_type: &'a str,
    payment: Object<'a>,
    order: Object<'a>,
    payment_link: Object<'a>,
    refund: Object<'a>,
    dispute: Object<'a>,
}

impl<'a> Event<'a> {
    fn new(settings: &'a Settings, event_type: &'a str, payload: &Object<'a>) -> Self {
        let entity = |name| payload.object(name).object("entity");
        Self {
            settings,
            event_type,
            payment: entity("payment"),
            order: entity("order"),
            payment_link: entity("payment_link"),
            refund: entity("refund"),
            dispute: entity("dispute"),
        }
    }

    fn report(&self, fact: Fact) -> Result<Meaning, Unreadable> {
        let note = |entity: &Object| entity.object("notes").field(&self.settings.reference_key);
        // The buyer's browser can set a payment's notes, so they come last.
        let claims = claims(&[
            (Rank::Key, note(&self.order)),
            (Rank::Key, note(&self.payment_link)),
            (Rank::Field, self.order.field("receipt")),
            (Rank::Field, self.payment_link.field("reference_id")),
            (Rank::Browser, note(&self.payment)),
        ])?;
        let links = [
            self.payment.field("order_id").or(self.order.field("id")),
            self.payment_link.field("id"),
        ];
        let mut report = PaymentEvent::new(self.payment_id().id()?, fact);
        report.links = links.iter().filter_map(Field::optional_id).collect();
        report.claims = claims;
        Ok(report.into())
    }

    fn payment_id(&self) -> Field<'static> {
        self.payment
            .field("id")
            .or(self.refund.field("payment_id"))
            .or(self.dispute.field("payment_id"))
    }

    fn payment_amount(&self) -> Result<Money, Unreadable> {
        let currency = self.payment.field("currency").currency()?;
        self.payment.field("amount").minor(currency)
    }
}
