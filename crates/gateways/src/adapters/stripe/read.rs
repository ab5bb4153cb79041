//! What a Stripe event says about a payment.
//!
//! An event carries one object, and its type says which. [`meaning`] hands it to the function for
//! that family of events, which works out the fact. [`Event::report`] adds the ids that tie the
//! fact to a payment and an order.

use shiponce_domain::{
    Dispute, DisputeResult, DisputeStage, Fact, Money, PaymentEvent, PaymentId, Rank, Refund,
    RefundStatus, Releases,
};

use super::{amount, settings::Settings};
use crate::{
    Meaning, Unreadable,
    adapter::Parsed,
    fields::{Field, claims},
    json::{self, Object},
};

pub(super) fn read(settings: &Settings, body: &[u8]) -> Result<Parsed, Unreadable> {
    let text = json::repair(body);
    let envelope = Object::parse(&text)?;
    let event_type = envelope.field("type");
    let event = Event {
        settings,
        event_type: event_type.text(),
        object: envelope.object("data").object("object"),
    };
    let meaning = match why_foreign(settings, &envelope) {
        Some(reason) => Ok(Meaning::Foreign { reason }),
        None => meaning(&event).map_err(|fault| fault.about(event.payment_id().optional_id())),
    };
    Ok(Parsed {
        event_id: envelope.field("id").event_id(),
        event_type: event.event_type.to_owned(),
        gateway_time: envelope.field("created").time(),
        meaning,
    })
}

pub(super) fn content(body: &[u8]) -> Vec<u8> {
    json::canonical(body, |name| {
        matches!(name, "type" | "data" | "livemode" | "account")
    })
}

fn why_foreign(settings: &Settings, envelope: &Object) -> Option<String> {
    if let Ok(livemode) = envelope.field("livemode").text().parse::<bool>()
        && livemode != settings.livemode
    {
        return Some(format!(
            "the event has livemode {livemode}, and the endpoint {}",
            settings.livemode
        ));
    }
    let account = envelope.field("account");
    let is_ours = match &settings.account {
        Some(connected) => account.text() == connected,
        None => account.text().is_empty(),
    };
    if is_ours {
        return None;
    }
    Some("the event is for another account than the endpoint's".to_owned())
}

fn meaning(event: &Event) -> Result<Meaning, Unreadable> {
    match event.event_type {
        "refund.created" | "refund.updated" | "refund.failed" | "charge.refund.updated" => {
            refund(event)
        }
        name if name.starts_with("payment_intent.") => payment_intent(event),
        name if name.starts_with("checkout.session.") => checkout_session(event),
        name if name.starts_with("charge.dispute.") => dispute(event),
        name if name.starts_with("charge.") => charge(event),
        _ => Ok(event.unhandled()),
    }
}

fn payment_intent(event: &Event) -> Result<Meaning, Unreadable> {
    let fact = match event.event_type {
        "payment_intent.succeeded" => event.captured(event.part_or_whole("amount_received")?),
        "payment_intent.amount_capturable_updated" => {
            event.authorized(&event.part_or_whole("amount_capturable")?)
        }
        "payment_intent.processing" => Fact::Pending,
        "payment_intent.payment_failed" => Fact::FAILED,
        "payment_intent.canceled" => Fact::Cancelled,
        _ => return Ok(event.unhandled()),
    };
    Ok(event.report(fact)?.into())
}

fn charge(event: &Event) -> Result<Meaning, Unreadable> {
    let is_captured = event.object.field("captured").text() == "true";
    let fact = match event.event_type {
        "charge.succeeded" if !is_captured => event.authorized(&event.amount()?),
        "charge.succeeded" | "charge.captured" => {
            event.captured(event.part_or_whole("amount_captured")?)
        }
        "charge.failed" => Fact::FAILED,
        "charge.expired" => Fact::Cancelled,
        "charge.refunded" => {
            let reason = "a running total; refund.* events are used";
            return Ok(Meaning::ignored(reason, event.payment_id().optional_id()));
        }
        _ => return Ok(event.unhandled()),
    };
    Ok(event.report(fact)?.into())
}

fn checkout_session(event: &Event) -> Result<Meaning, Unreadable> {
    let session = &event.object;
    let fact = match event.event_type {
        "checkout.session.completed" => match session.field("payment_status").text() {
            "paid" => session_capture(event)?,
            "unpaid" => Fact::Pending,
            // A promotion code for the whole price. In other modes this is a trial or a saved card.
            "no_payment_required" if session.field("mode").text() == "payment" => {
                session_capture(event)?
            }
            "no_payment_required" => {
                return Ok(Meaning::ignored("the session took no payment", None));
            }
            other => return Ok(event.unknown_status(other)),
        },
        "checkout.session.async_payment_succeeded" => session_capture(event)?,
        "checkout.session.async_payment_failed" => Fact::FAILED,
        "checkout.session.expired" => Fact::Cancelled,
        _ => return Ok(event.unhandled()),
    };
    let mut report = event.report(fact)?;
    report.links.extend(session.field("id").optional_id());
    Ok(report.into())
}

fn session_capture(event: &Event) -> Result<Fact, Unreadable> {
    // Older Adaptive Pricing sessions are in the buyer's currency, with the shop's alongside.
    let conversion = event.object.object("currency_conversion");
    let mut totals = &event.object;
    let mut currency = "currency";
    if !conversion.is_empty() {
        totals = &conversion;
        currency = "source_currency";
    }
    let charged = amount::from_wire(totals.field("amount_total"), totals.field(currency))?;
    let subtotal = totals.field("amount_subtotal");
    let mut capture = event.settings.amount_basis.capture_of(charged);
    if capture.awaits_price && subtotal.is_present() {
        capture
            .figures
            .push(amount::from_wire(subtotal, totals.field(currency))?);
        capture.awaits_price = false;
    }
    Ok(Fact::Captured(capture))
}

fn refund(event: &Event) -> Result<Meaning, Unreadable> {
    let status = match event.object.field("status").text() {
        "succeeded" => RefundStatus::Succeeded,
        "failed" | "canceled" => RefundStatus::Failed,
        "pending" | "requires_action" => RefundStatus::Pending,
        other => return Ok(event.unknown_status(other)),
    };
    let refund = Refund {
        currency: None,
        attempt: None,
        releases: Releases::Never,
        has_shared_id: false,
        is_folded: false,
        refund_id: event.object.field("id").id()?,
        status,
        amount_minor: event.amount()?.minor,
        merchant_ref: None,
        gateway_time: event.object.field("created").time(),
    };
    Ok(event.report(Fact::Refund(refund))?.into())
}

fn dispute(event: &Event) -> Result<Meaning, Unreadable> {
    let status = event.object.field("status");
    let stage = if status.text().starts_with("warning_") {
        "inquiry"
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
    let dispute = Dispute {
        appealable_at: None,
        dispute_id: event.object.field("id").id()?,
        stage: DisputeStage::fitting(stage),
        amount_minor: event.amount().ok().map(|disputed| disputed.minor),
        result,
    };
    Ok(event.report(Fact::Dispute(dispute))?.into())
}

struct Event<'a> {
    settings: &'a Settings,
    event_type: &'a str,
    object: Object<'a>,
}

impl Event<'_> {
    fn report(&self, fact: Fact) -> Result<PaymentEvent, Unreadable> {
        let metadata = self.object.object("metadata");
        let claims = claims(&[
            (Rank::Key, metadata.field(&self.settings.reference_key)),
            (Rank::Field, self.object.field("client_reference_id")),
        ])?;
        let mut report = PaymentEvent::new(self.payment_id().id()?, fact);
        report.claims = claims;
        Ok(report)
    }

    /// The older Charges API has no intent, and there the charge is the payment.
    fn payment_id(&self) -> Field<'static> {
        self.id_of("payment_intent")
            .or(self.id_of("charge"))
            .or(self.object.field("id"))
    }

    /// An expanded object stands in place of its id.
    fn id_of(&self, name: &'static str) -> Field<'static> {
        let expanded = self.object.object(name);
        self.object.field(name).or(expanded.field("id"))
    }

    fn amount(&self) -> Result<Money, Unreadable> {
        amount::from_wire(self.object.field("amount"), self.object.field("currency"))
    }

    /// The amount in the field `part`, such as what was captured, or else the whole amount.
    fn part_or_whole(&self, part: &str) -> Result<Money, Unreadable> {
        let amount = self.object.field(part).or(self.object.field("amount"));
        amount::from_wire(amount, self.object.field("currency"))
    }

    fn captured(&self, charged: Money) -> Fact {
        Fact::Captured(self.settings.amount_basis.capture_of(charged))
    }

    fn authorized(&self, held: &Money) -> Fact {
        let figure = self.settings.amount_basis.figure_of_charge(held);
        Fact::Authorized {
            held: held.clone(),
            figure,
        }
    }

    fn unknown_status(&self, status: &str) -> Meaning {
        Meaning::unknown_status(status, self.payment_id().optional_id())
    }

    /// The object may be anything, such as a customer, so only an intent's id counts as a payment's.
    fn unhandled(&self) -> Meaning {
        let id: Option<PaymentId> = self.payment_id().optional_id();
        Meaning::unhandled_type(id.filter(|id| id.as_str().starts_with("pi_")))
    }
}
