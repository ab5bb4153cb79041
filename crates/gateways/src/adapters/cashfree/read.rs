//! What a Cashfree event says about a payment.
//!
//! An event's `data` holds the order and a payment, a refund or a dispute. [`meaning`] hands it
//! to the function for that family of events. Cashfree sends no event id, so one is made from the
//! type and from the id and status of the thing reported.

use shiponce_domain::{
    Capture, Dispute, DisputeResult, DisputeStage, EventId, Fact, PaymentEvent, Rank, Refund,
    RefundStatus, Releases,
};

use super::settings::Settings;
use crate::{
    Meaning, Unreadable,
    adapter::Parsed,
    fields::{Field, claims, derived_event_id},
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
        "PAYMENT_SUCCESS_WEBHOOK" => payment(settings, event),
        "PAYMENT_FAILED_WEBHOOK" | "PAYMENT_USER_DROPPED_WEBHOOK" => {
            event.report(settings, Fact::FAILED)
        }
        "REFUND_STATUS_WEBHOOK" | "AUTO_REFUND_STATUS_WEBHOOK" => refund(settings, event),
        "DISPUTE_CREATED" | "DISPUTE_UPDATED" | "DISPUTE_CLOSED" => dispute(settings, event),
        "WEBHOOK" => Ok(Meaning::ignored("the dashboard's test ping", None)),
        _ => Ok(Meaning::unhandled_type(event.payment_id().optional_id())),
    }
}

fn payment(settings: &Settings, event: &Event) -> Result<Meaning, Unreadable> {
    match event.status().lowercase().as_str() {
        "success" => event.report(settings, capture(event)?),
        "pending" => event.report(settings, Fact::Pending),
        other => Ok(event.unknown_status(other)),
    }
}

/// An offer or a surcharge makes the payment differ from the order.
fn capture(event: &Event) -> Result<Fact, Unreadable> {
    let ordered = event.order.field("order_amount");
    let figure = ordered.major(event.currency().currency()?)?;
    let paid = event.payment.field("payment_amount").or(ordered);
    let paid_in = event.payment.field("payment_currency").or(event.currency());
    Ok(Fact::Captured(Capture {
        figures: vec![figure],
        ..Capture::of(paid.major(paid_in.currency()?)?)
    }))
}

fn refund(settings: &Settings, event: &Event) -> Result<Meaning, Unreadable> {
    let status = match event.status().lowercase().as_str() {
        "success" => RefundStatus::Succeeded,
        "failed" | "cancelled" => RefundStatus::Failed,
        "pending" | "onhold" | "initiated" => RefundStatus::Pending,
        other => return Ok(event.unknown_status(other)),
    };
    let refund_id = event.refund.field("cf_refund_id").id()?;
    let currency = event.currency().currency()?;
    let refund = Refund {
        currency: None,
        attempt: None,
        releases: Releases::Never,
        has_shared_id: false,
        is_folded: false,
        refund_id,
        status,
        amount_minor: event.refund.field("refund_amount").major(currency)?.minor,
        merchant_ref: event.refund.field("refund_id").optional_id(),
        gateway_time: event.refund.field("created_at").time(),
    };
    event.report(settings, Fact::Refund(refund))
}

fn dispute(settings: &Settings, event: &Event) -> Result<Meaning, Unreadable> {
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

/// The parts of `data` that an event lacks are empty.
struct Event<'a> {
    event_type: String,
    order: Object<'a>,
    payment: Object<'a>,
    refund: Object<'a>,
    dispute: Object<'a>,
}

impl<'a> Event<'a> {
    fn new(envelope: &Object<'a>) -> Self {
        let data = envelope.object("data");
        Self {
            event_type: envelope.field("type").text().to_owned(),
            order: data.object("order").or(data.object("order_details")),
            payment: data.object("payment"),
            refund: data.object("refund").or(data.object("auto_refund")),
            dispute: data.object("dispute"),
        }
    }

    fn report(&self, settings: &Settings, fact: Fact) -> Result<Meaning, Unreadable> {
        let tags = self.order.object("order_tags");
        let claims = claims(&[
            (Rank::Key, tags.field(&settings.reference_key)),
            (Rank::Field, self.order_id()),
        ])?;
        let links = [self.order_id(), tags.field("cf_link_id")];
        let mut report = PaymentEvent::new(self.payment_id().id()?, fact);
        report.links = links.iter().filter_map(Field::optional_id).collect();
        report.claims = claims;
        Ok(report.into())
    }

    fn unknown_status(&self, status: &str) -> Meaning {
        Meaning::unknown_status(status, self.payment_id().optional_id())
    }

    fn event_id(&self) -> Option<EventId> {
        let subject = self
            .refund
            .field("cf_refund_id")
            .or(self.dispute.field("dispute_id"))
            .or(self.payment.field("cf_payment_id"));
        if !subject.is_present() {
            return None;
        }
        let status = self.status();
        Some(derived_event_id(&[
            &self.event_type,
            subject.text(),
            status.text(),
        ]))
    }

    fn status(&self) -> Field<'static> {
        self.refund
            .field("refund_status")
            .or(self.dispute.field("dispute_status"))
            .or(self.payment.field("payment_status"))
    }

    fn payment_id(&self) -> Field<'static> {
        self.payment
            .field("cf_payment_id")
            .or(self.refund.field("cf_payment_id"))
            .or(self.order.field("cf_payment_id"))
    }

    fn order_id(&self) -> Field<'static> {
        self.order
            .field("order_id")
            .or(self.refund.field("order_id"))
    }

    fn currency(&self) -> Field<'static> {
        self.refund
            .field("refund_currency")
            .or(self.order.field("order_currency"))
    }
}
