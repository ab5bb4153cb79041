//! What a paid invoice says.
//!
//! Before API version 2025-03-31, an invoice names its intent or charge, and is one more report of
//! that payment. From then on it names neither, and its own id stands in for the payment's. A
//! separate event, `invoice_payment.paid`, then says which payment that was.

use shiponce_domain::{Fact, Invoice, Minor, Period, Settlement};

use super::event::{Event, id_in};
use crate::{Meaning, Unreadable, amount_basis::add_price, json::Object};

pub(super) fn paid(event: &Event) -> Result<Meaning, Unreadable> {
    let object = &event.object;
    object.field("status").absent_or_one_of(&["paid"])?;
    let settlement = settlement(event)?;
    let details = event.subscription_details();
    let subscription = id_in(object, "subscription").or(id_in(&details, "subscription"));
    let is_free = settlement.is_none() && event.money("amount_paid")?.minor == Minor::ZERO;
    let reason = object.field("billing_reason");
    let lines = object.object("lines").objects("data");
    let begins_period = subscription.is_present()
        && match reason.text() {
            "subscription_cycle" => true,
            // A trial's invoice has no price, and one that a coupon pays has.
            _ if is_free
                && !event
                    .money("subtotal")
                    .is_ok_and(|price| price.minor > Minor::ZERO) =>
            {
                false
            }
            "subscription_create" | "quote_accept" | "subscription" | "" => true,
            // A change of interval begins a period, as does a trial that is cut short.
            "subscription_update" => lines
                .iter()
                .any(|line| is_proration(line) == Some(false) && period(line).is_some()),
            _ => false,
        };
    let is_first = reason.text() == "subscription_create";
    let whole_lines = lines.iter().filter(|line| is_proration(line) != Some(true));
    let period = whole_lines
        .filter_map(period)
        .max_by_key(|period| period.end);
    let invoice = Invoice {
        period: period.filter(|_| begins_period),
        is_proration: subscription.is_present() && !begins_period && !is_first,
        id: object.field("id").id()?,
        is_described: true,
        subscription: subscription.optional_id(),
        is_first,
        number: None,
        issued_at: object.field("created").time(),
        is_stand_in: !event.named_payment().is_present(),
        settlement: settlement.clone(),
    };
    let fact = if is_free && !begins_period {
        Fact::Pending
    } else {
        money_paid(event, settlement)?
    };
    let mut report = event.report(fact)?;
    report.facts.push(Fact::Invoice(invoice));
    Ok(report.into())
}

/// The invoice's own `period_start` and `period_end` are those of the period before, so only a line tells.
fn period(line: &Object) -> Option<Period> {
    let period = line.object("period");
    Period::between(period.field("start").time(), period.field("end").time())
}

/// From API version 2025-03-31, a line says so under `parent`.
fn is_proration(line: &Object) -> Option<bool> {
    let parent = line.object("parent");
    let details = parent
        .object("subscription_item_details")
        .or(parent.object("invoice_item_details"));
    details
        .field("proration")
        .or(line.field("proration"))
        .flag()
}

pub(super) fn payment_paid(event: &Event) -> Result<Meaning, Unreadable> {
    event.object.field("status").absent_or_one_of(&["paid"])?;
    let kind = event.object.object("payment").field("type");
    if matches!(kind.text(), "payment_record" | "out_of_band_payment") {
        let reason = "the money was taken outside Stripe; invoice.paid is used";
        return Ok(Meaning::ignored(reason, None));
    }
    event.require_named_payment()?;
    let is_free = event.money("amount_paid")?.minor == Minor::ZERO;
    let mut report = event.report(if is_free {
        Fact::Pending
    } else {
        money_paid(event, None)?
    })?;
    report
        .facts
        .extend(event.named_invoice().map(Fact::Invoice));
    Ok(report.into())
}

/// `None` for an invoice for nothing, such as a trial's. Only its total tells that from one that the
/// customer's credit has paid.
fn settlement(event: &Event) -> Result<Option<Settlement>, Unreadable> {
    let charged_minor = event.money("amount_paid")?.minor;
    let total = event.object.field("total");
    if total.text().starts_with('-') || (!total.is_present() && charged_minor > Minor::ZERO) {
        return Ok(None);
    }
    let total = event.money("total")?;
    Ok((total.minor > Minor::ZERO).then_some(Settlement {
        total,
        charged_minor,
    }))
}

fn money_paid(event: &Event, settlement: Option<Settlement>) -> Result<Fact, Unreadable> {
    let charged = event.money("amount_paid")?;
    let mut capture = event.settings.amount_basis.capture_of(charged);
    let total = settlement.map(|settlement| settlement.total);
    capture
        .figures
        .extend(total.filter(|total| *total != capture.charged));
    // A credit can make the subtotal negative, and that is no price.
    if capture.awaits_price
        && let Ok(subtotal) = event.money("subtotal")
    {
        add_price(&mut capture, subtotal);
    }
    Ok(Fact::Captured(capture))
}
