//! What a paid invoice says.
//!
//! Before API version 2025-03-31, an invoice names its intent or charge, and is one more report of
//! that payment. From then on it names neither, and its own id stands in for the payment's. A
//! separate event, `invoice_payment.paid`, then says which payment that was.

use shiponce_domain::{Fact, Invoice, Minor};

use super::event::{Event, id_in};
use crate::{Meaning, Unreadable, amount_basis::add_price};

pub(super) fn paid(event: &Event) -> Result<Meaning, Unreadable> {
    let object = &event.object;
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
    };
    let mut report = event.report(money_paid(event)?)?;
    report.facts.push(Fact::Invoice(invoice));
    Ok(report.into())
}

pub(super) fn payment_paid(event: &Event) -> Result<Meaning, Unreadable> {
    if !event.named_payment().is_present() {
        let reason = "the money was taken outside Stripe; invoice.paid is used";
        return Ok(Meaning::ignored(reason, None));
    }
    let mut report = event.report(money_paid(event)?)?;
    report
        .facts
        .extend(event.named_invoice().map(Fact::Invoice));
    Ok(report.into())
}

/// Stripe also calls an invoice paid when it took no money, as for a trial.
fn money_paid(event: &Event) -> Result<Fact, Unreadable> {
    let charged = event.money("amount_paid")?;
    if charged.minor == Minor::ZERO {
        return Ok(Fact::Pending);
    }
    let mut capture = event.settings.amount_basis.capture_of(charged);
    // A credit can make the subtotal negative, and that is no price.
    if capture.awaits_price
        && let Ok(subtotal) = event.money("subtotal")
    {
        add_price(&mut capture, subtotal);
    }
    Ok(Fact::Captured(capture))
}
