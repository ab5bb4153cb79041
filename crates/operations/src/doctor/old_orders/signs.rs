//! What the tables alone show of 0.1.0's mistakes, for an order that cannot be replayed. No I/O.
//!
//! Each sign is a shape of rows that a plain order never has. A payment that went to the wrong
//! order, a hold that was read as a capture, a discount and another attempt's refund leave none.

use shiponce_domain::{Minor, OrderStatus, Payment, PaymentStatus, RefundStatus};

use super::evidence::Stored;

pub(super) fn find(stored: &Stored) -> Option<&'static str> {
    let any = |sign: fn(&Stored, &Payment) -> bool| {
        stored.payments.iter().any(|payment| sign(stored, payment))
    };
    if stored.order.is_marked_paid {
        None
    } else if any(rests_in_silence) {
        Some("a capture with no list price has neither shipped it nor raised a review")
    } else if any(is_released_hold) {
        Some("it is authorized, and its hold has been given back")
    } else if any(has_refund_in_other_currency) {
        Some("its refund was measured in the wrong currency")
    } else if any(has_refund_beyond_capture) {
        Some("a refund is larger than its capture, so it is a released hold or in another currency")
    } else if has_misjudged_parts(stored) {
        Some("it was paid in parts, and a part's refund was not set against the whole")
    } else if stored.record.shipped_after_lost_dispute {
        Some("it shipped on a payment whose dispute was already lost")
    } else {
        None
    }
}

fn refunded(payment: &Payment) -> Minor {
    let refunds = payment.refunds.iter();
    refunds
        .filter(|refund| refund.status == RefundStatus::Succeeded)
        .map(|refund| refund.amount_minor)
        .sum()
}

fn charged(payment: &Payment) -> Minor {
    payment
        .charged
        .as_ref()
        .map_or(Minor::ZERO, |one| one.minor)
}

fn rests_in_silence(stored: &Stored, payment: &Payment) -> bool {
    let mut reviews = stored.order.reviews.iter();
    payment.status == PaymentStatus::Captured
        && payment.figures.is_empty()
        && refunded(payment) < charged(payment)
        && !stored.order.covered_by.contains(&payment.key)
        && !reviews.any(|review| review.payment == payment.key)
}

fn is_released_hold(stored: &Stored, payment: &Payment) -> bool {
    stored.order.status == OrderStatus::Authorized
        && payment.status == PaymentStatus::Authorized
        && refunded(payment) > Minor::ZERO
}

fn has_refund_in_other_currency(stored: &Stored, payment: &Payment) -> bool {
    let order = &stored.order;
    let mut amounts = payment.charged.iter().chain(&payment.figures);
    let Some(converted) = amounts.find(|money| money.currency != order.amount.currency) else {
        return false;
    };
    let refunded = refunded(payment);
    let is_all_back = refunded >= converted.minor || refunded == order.amount.minor;
    order.shipped_by.as_ref() == Some(&payment.key)
        && refunded > Minor::ZERO
        && is_all_back != (order.status == OrderStatus::Refunded)
}

fn has_refund_beyond_capture(stored: &Stored, payment: &Payment) -> bool {
    stored.order.status == OrderStatus::Refunded
        && stored.order.covered_by.contains(&payment.key)
        && payment.figures.len() == 1
        && refunded(payment) > charged(payment)
}

/// The last part covered the order by itself, and the others were left out.
fn has_misjudged_parts(stored: &Stored) -> bool {
    let order = &stored.order;
    let is_part = |payment: &&Payment| {
        payment.status == PaymentStatus::Captured && charged(payment) < order.amount.minor
    };
    let parts = || stored.payments.iter().filter(is_part);
    let paid: Minor = parts().map(charged).sum();
    let back: Minor = parts().map(refunded).sum();
    let right_status = if back >= paid {
        OrderStatus::Refunded
    } else {
        OrderStatus::PartiallyRefunded
    };
    let has_closing_part = parts().any(|part| part.figures.contains(&order.amount));
    order.parts.is_none()
        && has_closing_part
        && paid == order.amount.minor
        && back > Minor::ZERO
        && order.status != right_status
}
