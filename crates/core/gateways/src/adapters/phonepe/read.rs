//! What a PhonePe event, or an answer of its API, says about a payment.
//!
//! The payment's id is `merchantOrderId`, because a refund names nothing else. The `state` says what has happened: an
//! event may be called `completed` while its order is pending. There is no event id, so one is made from those.

use shiponce_domain::{Currency, Fact, Money, PaymentEvent, Rank, Refund, RefundStatus, Time};

use super::settings::Settings;
use crate::{
    Meaning, Unreadable,
    adapter::Parsed,
    fetched::Parts,
    fields::{Field, claims, derived_event_id},
    json::{self, Object},
};

pub(super) fn read(settings: &Settings, body: &[u8]) -> Result<Parsed, Unreadable> {
    let text = json::repair(body);
    let envelope = Object::parse(&text)?;
    let (event, payload) = (envelope.field("event"), envelope.object("payload"));
    let subject = refund_id(&payload).or(payload.field("merchantOrderId"));
    let mut id = vec![
        event.text().to_owned(),
        subject.text().to_owned(),
        payload.text("state"),
    ];
    if refund_id(&payload).is_present() {
        id.push(order_id(&payload).text().to_owned());
    }
    if event.text().contains(".attempt.") {
        id.extend(
            payload
                .objects("paymentDetails")
                .iter()
                .map(|attempt| attempt.text("transactionId")),
        );
    }
    Ok(Parsed {
        event_id: subject
            .is_present()
            .then(|| derived_event_id(&Vec::from_iter(id.iter().map(String::as_str)))),
        event_type: event.text().to_owned(),
        gateway_time: last_attempt_at(&payload),
        meaning: meaning(settings, &event, &payload)
            .map_err(|fault| fault.about(order_id(&payload).optional_id())),
    })
}

/// A repeat may have more of the bank's details, so only the order and the money count.
pub(super) fn content(settings: &Settings, body: &[u8]) -> Vec<u8> {
    let text = json::repair(body);
    let payload = Object::parse(&text).unwrap_or_default().object("payload");
    format!(
        "{:?} {:?} {:?}",
        order_id(&payload).text(),
        reference(settings, &payload).text(),
        amount(&payload).ok()
    )
    .into_bytes()
}

/// The evidence is an `order` with the `merchantOrderId` that was asked about, or a `refund` with its `merchantRefundId`.
pub(super) fn fetched(settings: &Settings, evidence: &Object) -> Parts {
    let (order, refund) = (evidence.object("order"), evidence.object("refund"));
    let event = if refund.is_empty() {
        state_of(&order)
            .and_then(|fact| about(settings, evidence.field("merchantOrderId"), &order, fact))
    } else {
        of_refund(evidence.field("merchantRefundId"), &refund)
            .and_then(|fact| about(settings, order_id(&refund), &refund, fact))
    };
    let meaning = match event {
        Ok(event) if event.facts == [Fact::Pending] => {
            Ok(Meaning::ignored("no money has moved yet", None))
        }
        event => event.map(Meaning::from),
    };
    Parts {
        made_at: last_attempt_at(&order.or(refund)),
        meanings: vec![meaning],
    }
}

fn meaning(settings: &Settings, event: &Field, payload: &Object) -> Result<Meaning, Unreadable> {
    // The first part of the name is the product: `checkout`, `pg` or `paylink`.
    let fact = match event.text().split_once('.') {
        Some(("checkout" | "pg" | "paylink", "order.completed")) => state_of(payload)?,
        Some(("checkout" | "pg" | "paylink", "order.failed" | "transaction.attempt.failed")) => {
            payload
                .field("state")
                .absent_or_one_of(&["failed", "pending"])?;
            Fact::FAILED
        }
        Some(("pg", "refund.accepted" | "refund.completed" | "refund.failed")) => {
            of_refund(refund_id(payload), payload)?
        }
        Some(("settlement", _)) => return Ok(Meaning::unhandled_type(None)),
        Some(_) | None => return Err(event.unknown()),
    };
    about(settings, order_id(payload), payload, fact).map(Meaning::from)
}

fn state_of(order: &Object) -> Result<Fact, Unreadable> {
    match order.field("state").text() {
        "COMPLETED" => Ok(Fact::captured(amount(order)?)),
        "PENDING" => Ok(Fact::Pending),
        "FAILED" | "EXPIRED" | "CANCELLED" => Ok(Fact::FAILED),
        _ => Err(order.field("state").unknown()),
    }
}

fn of_refund(id: Field, refund: &Object) -> Result<Fact, Unreadable> {
    let status = match refund.field("state").text() {
        "COMPLETED" => RefundStatus::Succeeded,
        "PENDING" | "CONFIRMED" | "ACCEPTED" => RefundStatus::Pending,
        "FAILED" => RefundStatus::Failed,
        _ => return Err(refund.field("state").unknown()),
    };
    Ok(Fact::Refund(Refund {
        gateway_time: last_attempt_at(refund),
        ..Refund::new(id.id()?, status, amount(refund)?)
    }))
}

fn about(
    settings: &Settings,
    order_id: Field,
    payload: &Object,
    fact: Fact,
) -> Result<PaymentEvent, Unreadable> {
    let event = PaymentEvent::new(order_id.id()?, fact);
    Ok(PaymentEvent {
        claims: claims(&[
            (Rank::Key, reference(settings, payload)),
            (Rank::Field, order_id),
        ])?,
        links: Vec::from_iter(payload.field("orderId").optional_id()),
        ..event
    })
}

fn reference<'a>(settings: &'a Settings, payload: &Object) -> Field<'a> {
    match &settings.reference_key {
        Some(key) => payload.object("metaInfo").field(key),
        None => Field::new("metaInfo", String::new()),
    }
}

fn order_id(payload: &Object) -> Field<'static> {
    payload
        .field("originalMerchantOrderId")
        .or(payload.field("merchantOrderId"))
}

/// The shop's own id is in every event of a refund, and is the one that the API takes.
fn refund_id(payload: &Object) -> Field<'static> {
    payload
        .field("merchantRefundId")
        .or(payload.field("refundId"))
}

/// No body names a currency.
fn amount(payload: &Object) -> Result<Money, Unreadable> {
    payload.field("amount").minor(Currency::inr())
}

fn last_attempt_at(payload: &Object) -> Option<Time> {
    let attempts = payload.objects("paymentDetails");
    attempts
        .iter()
        .filter_map(|attempt| attempt.field("timestamp").time())
        .max()
}
