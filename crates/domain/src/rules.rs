//! Which rows a process of 0.1.0 must leave alone.
//!
//! Old and new processes run side by side during an upgrade. A payment or an order that the old
//! rules would misjudge is stored with a mark, and the functions that 0.1.0 calls refuse it. The old
//! process then parks the receipt, and a new one finishes it. Everything else they share.

use crate::{Order, Payment, PaymentStatus, Resolution, ReviewReason};

impl Payment {
    pub fn needs_current_rules(&self) -> bool {
        let details = &self.details;
        let has_price_before_capture = self.charged.is_none() && !details.prices.is_empty();
        let closing = details.closing.as_ref();
        let closes_parts = closing.is_some_and(|closing| closing.is_in_parts);
        let attempts = details.captured_attempts.union(&details.failed_attempts);
        let has_several_attempts = attempts.count() > 1;
        self.matching.has_moved
            || self.invoice.is_some()
            || details.vouch.is_some()
            || details.has_folded
            || details.awaits_price
            || has_price_before_capture
            || closes_parts
            || has_several_attempts
            || self.remainder().is_some()
            || self.disputes.is_lost()
            || self.disputes.has_appeal()
            || self.has_odd_refund()
    }

    /// Whether a refund has another payment's id, may be a release, or does not simply count.
    fn has_odd_refund(&self) -> bool {
        self.refunds.iter().any(|refund| {
            refund.has_shared_id
                || match self.status {
                    PaymentStatus::Pending | PaymentStatus::Failed => false,
                    PaymentStatus::Authorized | PaymentStatus::Cancelled => true,
                    PaymentStatus::Captured => !self.is_plain(refund),
                }
        })
    }
}

impl Order {
    /// Whether it has anything that 0.1.0 has no word for.
    pub(crate) fn has_new_words(&self) -> bool {
        self.parts.is_some()
            || self.reviews.iter().any(|review| {
                review.resolution == Some(Resolution::Cleared) || is_new(review.reason)
            })
    }
}

fn is_new(reason: ReviewReason) -> bool {
    match reason {
        ReviewReason::AmountMismatch
        | ReviewReason::CurrencyMismatch
        | ReviewReason::OrderCancelled
        | ReviewReason::AlreadyPaid
        | ReviewReason::RefundReversed => false,
        ReviewReason::ReferenceConflict
        | ReviewReason::Disputed
        | ReviewReason::Overpaid
        | ReviewReason::RefundUnclear
        | ReviewReason::CaptureReleased => true,
    }
}
