//! What shiponce's own payload says about a payment or a subscription. Its `type` is the fact, and
//! its `data` has the ids and the amount in minor units.

use shiponce_domain::{
    Change, Dispute, Fact, Invoice, Money, PaymentEvent, Period, Rank, Refund, RefundStatus,
    SubscriptionReport, Terms, Time,
};

use super::settings::Settings;
use crate::{
    Meaning, Unreadable,
    adapter::Parsed,
    fields::{Field, claims},
    json::{self, Object},
};

pub(super) fn read(settings: &Settings, body: &[u8]) -> Result<Parsed, Unreadable> {
    let text = json::repair(body);
    let event = Object::parse(&text)?;
    let event_type = event.text("type");
    let gateway_time = event.field("timestamp").time();
    let data = event.object("data");
    let meaning = meaning(settings, &event_type, &data, event.field("timestamp"))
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

fn meaning(
    settings: &Settings,
    event_type: &str,
    data: &Object,
    timestamp: Field,
) -> Result<Meaning, Unreadable> {
    let time = timestamp.time();
    let payment_id = data.field("payment_id");
    let fact = match event_type {
        "payment.authorized" => Fact::authorized(amount(data)?),
        "payment.captured" => Fact::captured(amount(data)?),
        "payment.failed" => Fact::FAILED,
        "refund.pending" => refund(data, RefundStatus::Pending, time)?,
        "refund.succeeded" => refund(data, RefundStatus::Succeeded, time)?,
        "refund.failed" => refund(data, RefundStatus::Failed, time)?,
        "dispute.opened" => dispute(data, false, time)?,
        "dispute.closed" => dispute(data, true, time)?,
        "subscription.changed" if settings.reads_invoices => {
            return subscription(data, timestamp.required_time()?);
        }
        name if name.starts_with("subscription.") && !settings.reads_invoices => {
            return Ok(Meaning::unhandled_type(None));
        }
        _ if is_about_money(event_type, data) => {
            return Err(Unreadable::unknown("`type`", event_type));
        }
        _ => return Ok(Meaning::unhandled_type(payment_id.optional_id())),
    };
    let mut report = PaymentEvent::new(payment_id.id()?, fact);
    if settings.reads_invoices && report.capture().is_some() {
        report.facts.extend(invoice(data, time)?.map(Fact::Invoice));
    }
    let rank = report
        .subscription()
        .map_or(Rank::Key, |_| Rank::SubscriptionKey);
    report.claims = claims(&[(rank, data.field("reference"))])?;
    Ok(report.into())
}

/// A capture that names a subscription pays one of its invoices.
fn invoice(data: &Object, time: Option<Time>) -> Result<Option<Invoice>, Unreadable> {
    let Some(subscription) = data.field("subscription_id").if_present(Field::id)? else {
        return Ok(None);
    };
    let start = optional_time(data, "period_start")?;
    Ok(Some(Invoice {
        is_described: true,
        subscription: Some(subscription),
        issued_at: start.or(time),
        period: Period::between(
            start.or(time).or(Some(Time::UNIX_EPOCH)),
            optional_time(data, "period_end")?,
        ),
        is_proration: optional_flag(data, "is_proration")?,
        ..Invoice::named(data.field("invoice_id").or(data.field("payment_id")).id()?)
    }))
}

fn subscription(data: &Object, at: Time) -> Result<Meaning, Unreadable> {
    let state = data.field("state");
    let terms = Terms {
        state: state.text().parse().map_err(|_| state.unknown())?,
        plan: data.field("plan").if_present(Field::id)?,
        quantity: data.field("quantity").if_present(Field::count)?.or(Some(1)),
        cancel_at_period_end: optional_flag(data, "cancel_at_period_end")?,
    };
    let report = SubscriptionReport {
        id: data.field("subscription_id").id()?,
        change: Change {
            period_end: optional_time(data, "period_end")?,
            paid_through: optional_time(data, "paid_through")?,
            ..Change::new(at, terms)
        },
        asked_at: None,
    };
    let claims = claims(&[(Rank::SubscriptionKey, data.field("reference"))])?;
    Ok(PaymentEvent::of_subscription(report, claims).into())
}

fn optional_time(data: &Object, name: &str) -> Result<Option<Time>, Unreadable> {
    data.field(name).if_present(Field::required_time)
}

fn optional_flag(data: &Object, name: &str) -> Result<bool, Unreadable> {
    let flag = data
        .field(name)
        .if_present(|field| field.flag().ok_or_else(|| field.unknown()))?;
    Ok(flag.unwrap_or_default())
}

fn dispute(data: &Object, is_closed: bool, time: Option<Time>) -> Result<Fact, Unreadable> {
    let result = data.field("result");
    let result = is_closed.then(|| result.text().parse().map_err(|_| result.unknown()));
    let stage = data.field("stage");
    let stage = if stage.is_present() {
        stage.text()
    } else {
        "chargeback"
    };
    let amount = data.field("dispute_minor").or(data.field("amount_minor"));
    Ok(Fact::Dispute(Dispute {
        amount_minor: amount.if_present(Field::minor_units)?,
        currency: data.field("currency").if_present(Field::currency)?,
        decided_at: time,
        ..Dispute::new(data.field("dispute_id").id()?, stage, result.transpose()?)
    }))
}

/// An event with no type may be anything.
fn is_about_money(event_type: &str, data: &Object) -> bool {
    let family = event_type.split('.').next();
    matches!(
        family,
        Some("" | "payment" | "refund" | "dispute" | "chargeback" | "subscription")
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
