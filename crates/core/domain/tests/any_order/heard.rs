//! What some events have told of a payment's money, worked out with nothing of the ledger's.

use shiponce_domain::{DisputeResult, Fact, PaymentEvent, RefundStatus};

use crate::model::{Charge, Piece};

#[derive(Clone, Copy)]
pub struct Heard<'a>(pub &'a [PaymentEvent]);

impl Heard<'_> {
    fn facts(&self, piece: &Piece) -> impl Iterator<Item = &Fact> {
        let is_its = |event: &&PaymentEvent| event.payment_id().unwrap().as_str() == piece.payment;
        self.0.iter().filter(is_its).flat_map(|event| &event.facts)
    }

    fn has_refund(&self, piece: &Piece, id: &str, status: RefundStatus) -> bool {
        self.facts(piece).any(|fact| {
            matches!(fact, Fact::Refund(refund) if refund.refund_id.as_str() == id && refund.status == status)
        })
    }

    fn has_verdict(&self, piece: &Piece, result: DisputeResult) -> bool {
        self.facts(piece)
            .any(|fact| matches!(fact, Fact::Dispute(dispute) if dispute.result == Some(result)))
    }

    fn has_total(&self, piece: &Piece) -> bool {
        self.facts(piece)
            .any(|fact| matches!(fact, Fact::RefundTotal(_)))
    }

    /// Whether all of the piece's money has been said to be gone, even if it has come back since.
    pub fn has_been_gone(&self, piece: &Piece, imported: i64) -> bool {
        let refunds = piece.refunds.iter().skip(usize::from(imported > 0));
        let refunded: i64 = refunds
            .filter(|refund| {
                self.has_total(piece) || self.has_refund(piece, &refund.id, RefundStatus::Succeeded)
            })
            .map(|refund| refund.minor)
            .sum();
        let lost = if self.has_verdict(piece, DisputeResult::Lost) {
            piece.disputed
        } else {
            0
        };
        imported + refunded + lost >= piece.minor
    }

    /// Whether all of the charge's money is now known to be gone or going. An invoice's payment is
    /// known to be that only from the event that says so.
    pub fn is_gone_or_going(&self, charge: &Charge) -> bool {
        charge.pieces.iter().all(|piece| {
            let is_tied = self
                .facts(piece)
                .any(|fact| matches!(fact, Fact::Invoice(_)));
            let refunds = piece.refunds.iter().filter(|refund| {
                let has = |status| self.has_refund(piece, &refund.id, status);
                let is_heard = has(RefundStatus::Pending) || has(RefundStatus::Succeeded);
                (is_heard || self.has_total(piece)) && !has(RefundStatus::Failed)
            });
            let is_lost = self.has_verdict(piece, DisputeResult::Lost)
                && !self.has_verdict(piece, DisputeResult::Won);
            let lost = if is_lost { piece.disputed } else { 0 };
            (charge.invoice.is_none() || is_tied)
                && refunds.map(|refund| refund.minor).sum::<i64>() + lost >= piece.minor
        })
    }
}
