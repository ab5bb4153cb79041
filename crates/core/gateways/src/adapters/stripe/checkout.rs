//! What a Checkout session says.
//!
//! Only the session knows the list price, and what a charge in the buyer's currency is worth in
//! the shop's. If it completes unpaid, the capture may come from the intent alone, so the session
//! leaves those prices behind as facts of their own.
//!
//! In subscription mode a session has an invoice and no intent. Its own id then stands in for the
//! payment's, until the invoice ties the two together.

use shiponce_domain::{Fact, GatewayRef, Invoice, Money, PaymentEvent, Price};

use super::{
    amount,
    event::{Event, id_in},
};
use crate::{AmountBasis, Meaning, Unreadable, amount_basis::add_price};

pub(super) fn session(event: &Event) -> Result<Meaning, Unreadable> {
    let session = &event.object;
    let mode = session.field("mode");
    let payment_status = session.field("payment_status");
    let is_subscribing = mode.text() == "subscription" && event.settings.reads_invoices;
    let mut report = match event.event_type {
        "checkout.session.completed" => match payment_status.text() {
            "paid" => paid(event)?,
            "unpaid" => unpaid(event)?,
            // A promotion code for the whole price.
            "no_payment_required" if mode.text() == "payment" => paid(event)?,
            // A trial. It ties the subscription to the order.
            "no_payment_required" if is_subscribing => event.report(Fact::Pending)?,
            "no_payment_required" if matches!(mode.text(), "setup" | "subscription") => {
                return Ok(Meaning::ignored("the session took no payment", None));
            }
            "no_payment_required" => return Err(mode.unknown()),
            _ => return Err(payment_status.unknown()),
        },
        "checkout.session.async_payment_succeeded" => {
            payment_status.absent_or_one_of(&["paid"])?;
            paid(event)?
        }
        "checkout.session.async_payment_failed" => event.report(Fact::FAILED)?,
        "checkout.session.expired" => event.report(Fact::Cancelled)?,
        _ => return Err(event.unknown_type()),
    };
    report.links.extend(session.field("id").optional_id());
    if event.settings.reads_invoices {
        add_subscription(event, &mut report);
    }
    Ok(report.into())
}

fn paid(event: &Event) -> Result<PaymentEvent, Unreadable> {
    let mut capture = event.settings.amount_basis.capture_of(charge(event)?);
    for price in prices(event)? {
        add_price(&mut capture, price);
    }
    event.report(Fact::Captured(capture))
}

/// No money has moved, so amounts that cannot be read are no reason to refuse the event.
fn unpaid(event: &Event) -> Result<PaymentEvent, Unreadable> {
    let mut report = event.report(Fact::Pending)?;
    if let Ok(charge) = charge(event) {
        for price in prices(event).unwrap_or_default() {
            let charge = charge.clone();
            report.facts.push(Fact::Price(Price { charge, price }));
        }
    }
    Ok(report)
}

/// What the buyer pays, in the buyer's currency.
fn charge(event: &Event) -> Result<Money, Unreadable> {
    let own = event.money("amount_total");
    if own.is_err()
        && let Ok(Some(converted)) = in_shop_currency(event, "amount_total")
    {
        return Ok(converted);
    }
    own
}

/// What else the charge pays for. The list price, where it counts, is last.
fn prices(event: &Event) -> Result<Vec<Money>, Unreadable> {
    let mut prices = Vec::from_iter(in_shop_currency(event, "amount_total")?);
    if event.settings.amount_basis == AmountBasis::List {
        if let Some(subtotal) = in_shop_currency(event, "amount_subtotal")? {
            prices.push(subtotal);
        } else if event.object.field("amount_subtotal").is_present() {
            prices.push(event.money("amount_subtotal")?);
        }
    }
    Ok(prices)
}

/// Older Adaptive Pricing sessions are in the buyer's currency, with the shop's alongside.
fn in_shop_currency(event: &Event, name: &str) -> Result<Option<Money>, Unreadable> {
    let conversion = event.object.object("currency_conversion");
    let amount = conversion.field(name);
    if !amount.is_present() {
        return Ok(None);
    }
    amount::from_wire(amount, conversion.field("source_currency")).map(Some)
}

fn add_subscription(event: &Event, report: &mut PaymentEvent) {
    let subscription: Option<GatewayRef> = id_in(&event.object, "subscription").optional_id();
    report.links.extend(subscription.clone());
    if let Some(named) = event.named_invoice() {
        report.facts.push(Fact::Invoice(Invoice {
            is_described: true,
            is_first: subscription.is_some(),
            subscription,
            is_stand_in: !event.named_payment().is_present(),
            ..named
        }));
    }
}
