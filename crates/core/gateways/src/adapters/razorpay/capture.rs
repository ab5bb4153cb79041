//! What a Razorpay capture pays for.
//!
//! Once Razorpay calls an order, an invoice or a link paid, its amount is the price. The capture
//! may be less than that for two reasons: an offer, or earlier captures that paid the rest. Say an
//! order of 500 is closed by a capture of 450. With an offer, a refund of 450 leaves nothing. In
//! parts, it leaves 50. So a capture counts as a part only where the event shows signs of that.

use shiponce_domain::{Closing, Fact, Money};

use super::event::Event;
use crate::{AmountBasis, Unreadable, amount_basis::add_price, json::Object};

pub(super) fn fact(event: &Event) -> Result<Fact, Unreadable> {
    let basis = event.settings.amount_basis;
    let mut capture = basis.capture_of(event.payment_amount()?);
    capture.purchases = event.purchases();

    let order_price = price_if_paid(event, &event.order, "order.paid")?;
    if order_price.is_some() && basis == AmountBasis::Charged {
        // The order's amount replaces the payment's.
        capture.figures.clear();
    }
    // An invoice or a link owns its order, so the last of these is the whole purchase.
    let prices = [
        order_price,
        price_if_paid(event, &event.invoice, "invoice.paid")?,
        price_if_paid(event, &event.payment_link, "payment_link.paid")?,
    ];
    for price in prices.into_iter().flatten() {
        add_price(&mut capture, price.clone());
        capture.closing = Some(Closing {
            is_in_parts: is_a_part(event, &capture.charged, &price),
            price,
        });
    }
    Ok(Fact::Captured(capture))
}

fn price_if_paid(
    event: &Event,
    purchase: &Object,
    paid_event_type: &str,
) -> Result<Option<Money>, Unreadable> {
    let is_paid = event.event_type == paid_event_type || purchase.field("status").text() == "paid";
    let amount = purchase.field("amount");
    if !is_paid || !amount.is_present() {
        return Ok(None);
    }
    let currency = purchase
        .field("currency")
        .or(event.payment.field("currency"));
    amount.minor(currency.currency()?).map(Some)
}

fn is_a_part(event: &Event, charged: &Money, price: &Money) -> bool {
    if charged.currency != price.currency || charged.minor >= price.minor {
        return false;
    }
    let purchases = [&event.order, &event.invoice, &event.payment_link];
    if purchases.into_iter().any(allows_parts) {
        return true;
    }
    if has_offer(&event.order) || has_offer(&event.payment) {
        return false;
    }
    let attempts: u32 = event.order.field("attempts").text().parse().unwrap_or(1);
    let is_under_half = charged.minor.get() < price.minor.get() - charged.minor.get();
    attempts > 1 || is_under_half
}

fn allows_parts(purchase: &Object) -> bool {
    let is_set = |name| purchase.field(name).flag() == Some(true);
    is_set("partial_payment") || is_set("accept_partial")
}

/// `offers` is a list, or a collection that holds one.
fn has_offer(entity: &Object) -> bool {
    entity.field("offer_id").is_present()
        || entity.has_items("offers")
        || entity.object("offers").has_items("items")
}
