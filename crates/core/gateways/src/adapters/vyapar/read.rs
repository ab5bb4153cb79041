//! What a VyaparGateway event says about a payment.
//!
//! The body is one flat object, and its `status` is the fact. The payment is the UPI transaction
//! or, where there is none, the gateway's order.

use shiponce_domain::{EventId, Fact, Money, PaymentEvent, Rank};

use super::settings::Settings;
use crate::{
    Meaning, Unreadable,
    adapter::Parsed,
    fields::{Field, claims, derived_event_id},
    json::{self, Object},
};

pub(super) fn read(settings: &Settings, body: &[u8]) -> Result<Parsed, Unreadable> {
    let text = json::repair(body);
    let event = Object::parse(&text)?;
    let event_type = event.field("event").or(event.field("status"));
    Ok(Parsed {
        event_id: event_id(&event),
        event_type: event_type.text().to_owned(),
        gateway_time: event.field("timestamp").time(),
        meaning: meaning(settings, &event)
            .map_err(|fault| fault.about(payment_id(&event).optional_id())),
    })
}

pub(super) fn content(body: &[u8]) -> Vec<u8> {
    json::canonical(body, |name| name != "timestamp")
}

fn event_id(event: &Object) -> Option<EventId> {
    if let Some(given) = event.field("event_id").event_id() {
        return Some(given);
    }
    let order_id = event.field("order_id");
    if !order_id.is_present() {
        return None;
    }
    let status = event.field("status").lowercase();
    Some(derived_event_id(&[order_id.text(), &status]))
}

fn meaning(settings: &Settings, event: &Object) -> Result<Meaning, Unreadable> {
    let event_type = event.field("event");
    let status = event.field("status").lowercase();
    let is_about_money = payment_id(event).is_present() || event.field("amount").is_present();
    if !event_type.is_present() || event_type.text() == format!("payment.{status}") {
        payment(settings, event)
    } else if event_type.text().starts_with("payment.") {
        Err(Unreadable::new("`event` and `status`", "do not agree"))
    } else if is_about_money {
        // Some other event, a refund perhaps, could also have the status "success".
        Err(event_type.unknown())
    } else {
        Ok(Meaning::unhandled_type(None))
    }
}

fn payment(settings: &Settings, event: &Object) -> Result<Meaning, Unreadable> {
    let fact = match event.field("status").lowercase().as_str() {
        "success" => Fact::captured(amount(settings, event)?),
        "failed" => Fact::FAILED,
        "expired" => Fact::Cancelled,
        _ => return Err(event.field("status").unknown()),
    };
    let claims = claims(&[(Rank::Field, event.field("client_txn_id"))])?;
    let mut report = PaymentEvent::new(payment_id(event).id()?, fact);
    report.links.extend(event.field("order_id").optional_id());
    report.claims = claims;
    Ok(report.into())
}

fn payment_id(event: &Object) -> Field<'static> {
    event.field("upi_txn_id").or(event.field("order_id"))
}

fn amount(settings: &Settings, event: &Object) -> Result<Money, Unreadable> {
    let named = event.field("currency");
    let currency = if named.is_present() {
        named.currency()?
    } else {
        settings.currency.clone()
    };
    event.field("amount").major(currency)
}
