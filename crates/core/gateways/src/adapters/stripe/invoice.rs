//! What a paid invoice says.
//!
//! Before API version 2025-03-31, an invoice names its intent or charge, and is one more report of
//! that payment. From then on it names neither, and its own id stands in for the payment's. A
//! separate event, `invoice_payment.paid`, then says which payment that was.

use shiponce_domain::{Fact, Invoice, Minor, Settlement};

use super::event::{Event, id_in};
use crate::{Meaning, Unreadable, amount_basis::add_price};

pub(super) fn paid(event: &Event) -> Result<Meaning, Unreadable> {
    let object = &event.object;
    object.field("status").absent_or_one_of(&["paid"])?;
    let settlement = settlement(event)?;
    let details = event.subscription_details();
    let subscription = id_in(object, "subscription").or(id_in(&details, "subscription"));
    let invoice = Invoice {
        id: object.field("id").id()?,
        is_described: true,
        subscription: subscription.optional_id(),
        is_first: object.field("billing_reason").text() == "subscription_create",
        number: None,
        issued_at: object.field("created").time(),
        is_stand_in: !event.named_payment().is_present(),
        settlement: settlement.clone(),
    };
    let mut report = event.report(money_paid(event, settlement)?)?;
    report.facts.push(Fact::Invoice(invoice));
    Ok(report.into())
}

pub(super) fn payment_paid(event: &Event) -> Result<Meaning, Unreadable> {
    event.object.field("status").absent_or_one_of(&["paid"])?;
    let kind = event.object.object("payment").field("type");
    if matches!(kind.text(), "payment_record" | "out_of_band_payment") {
        let reason = "the money was taken outside Stripe; invoice.paid is used";
        return Ok(Meaning::ignored(reason, None));
    }
    event.require_named_payment()?;
    let mut report = event.report(money_paid(event, None)?)?;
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
    if charged.minor == Minor::ZERO && settlement.is_none() {
        return Ok(Fact::Pending);
    }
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
