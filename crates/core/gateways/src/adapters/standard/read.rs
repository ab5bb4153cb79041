//! What shiponce's own payload says about a payment. Its `type` is the fact, and its `data` has
//! the ids and the amount in minor units.

use shiponce_domain::{Fact, Money, PaymentEvent, Rank, Refund, RefundStatus, Time};

use crate::{
    Meaning, Unreadable,
    adapter::Parsed,
    fields::{Field, claims},
    json::{self, Object},
};

pub(super) fn read(body: &[u8]) -> Result<Parsed, Unreadable> {
    let text = json::repair(body);
    let event = Object::parse(&text)?;
    let event_type = event.text("type");
    let gateway_time = event.field("timestamp").time();
    let data = event.object("data");
    let meaning = meaning(&event_type, &data, gateway_time)
        .map_err(|fault| fault.about(data.field("payment_id").optional_id()));
    Ok(Parsed {
        event_id: None,
        event_type,
        gateway_time,
        meaning,
    })
}

pub(super) fn content(body: &[u8]) -> Vec<u8> {
    json::canonical(body, |name| name != "timestamp")
}

fn meaning(event_type: &str, data: &Object, time: Option<Time>) -> Result<Meaning, Unreadable> {
    let payment_id = data.field("payment_id");
    let fact = match event_type {
        "payment.authorized" => Fact::authorized(amount(data)?),
        "payment.captured" => Fact::captured(amount(data)?),
        "payment.failed" => Fact::FAILED,
        "refund.pending" => refund(data, RefundStatus::Pending, time)?,
        "refund.succeeded" => refund(data, RefundStatus::Succeeded, time)?,
        "refund.failed" => refund(data, RefundStatus::Failed, time)?,
        _ if is_about_money(event_type, data) => {
            return Err(Unreadable::unknown("`type`", event_type));
        }
        _ => return Ok(Meaning::unhandled_type(payment_id.optional_id())),
    };
    let claims = claims(&[(Rank::Key, data.field("reference"))])?;
    let mut report = PaymentEvent::new(payment_id.id()?, fact);
    report.claims = claims;
    Ok(report.into())
}

/// An event with no type may be anything.
fn is_about_money(event_type: &str, data: &Object) -> bool {
    let family = event_type.split('.').next();
    matches!(
        family,
        Some("" | "payment" | "refund" | "dispute" | "chargeback")
    ) || (data.field("payment_id").is_present() && data.field("amount_minor").is_present())
}

fn amount(data: &Object) -> Result<Money, Unreadable> {
    let currency = data.field("currency").currency()?;
    data.field("amount_minor").minor(currency)
}

fn refund(data: &Object, status: RefundStatus, time: Option<Time>) -> Result<Fact, Unreadable> {
    let refund_id = data.field("refund_id").id()?;
    let amount_minor = data.field("amount_minor").minor_units()?;
    Ok(Fact::Refund(Refund {
        currency: data.field("currency").if_present(Field::currency)?,
        gateway_time: time,
        ..Refund::without_currency(refund_id, status, amount_minor)
    }))
}
