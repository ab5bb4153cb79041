//! Revoking a shipped order, and restoring it.
//!
//! The facts revoke an order, and only a person restores one. The buyer of a revoked order expects no
//! goods, so money that comes back raises a review, and accepting that sends `order.restored`. The one
//! exception is a subscriber who pays for another period.

use super::Judge;
use crate::{
    Dispute, MessageType, Minor, OrderStatus, Payment, PaymentKey, RefundId, Resolution,
    ReviewReason,
    allocation::{Purpose, Share},
    announcer::{News, Topic},
    message::Details,
};

// These stand for the refund's id where no one refund revoked the order.
const MOVED: &str = "moved";
const REVOKED: &str = "revoked";
const WITHDRAWN: &str = "withdrawn";
const TOTAL: &str = "total";

const CHARGEBACK: &str = "chargeback";

/// The refund that an `order.refunded` would name.
pub(super) struct LastRefund<'a> {
    pub news: News<'a>,
    /// This judging has announced it.
    pub is_new: bool,
}

impl<'a> Judge<'a> {
    /// Whether it has shipped, and its status says that the buyer may no longer have it.
    fn is_over(&self) -> bool {
        let status = self.order.status;
        self.order.is_shipped && matches!(status, OrderStatus::Refunded | OrderStatus::Cancelled)
    }

    /// Takes a person's word that the payment pays for the order. Returns its share, if that
    /// restores the order.
    pub(super) fn accept(&mut self, payment: &PaymentKey) -> Option<&'a Share<'a>> {
        let mut covering = self.allocation.covering();
        let share = covering.find(|share| share.tender.has(payment))?;
        self.order.withheld.retain(|key| !share.tender.has(key));
        let restores = self.order.is_revoked && share.keeps_money();
        self.order.is_revoked_by_hand &= !restores;
        restores.then_some(share)
    }

    pub(super) fn restore(&mut self, accepted: Option<&'a Share<'a>>) {
        if accepted.is_none() && !self.is_restored_by_a_period() {
            return;
        }
        self.order.is_revoked = false;
        let share = accepted.or(self.paying().rfind(|share| share.has_money()));
        let payment = share.map(|share| share.tender.lead());
        let news = News::of_order(MessageType::OrderRestored, self.order, payment);
        self.announce(news.numbered(self.order));
    }

    /// Remembers each capture that has no money to ship the order on. If its money comes back, a
    /// person is asked, even one who has decided on an earlier return.
    pub(super) fn withhold(&mut self) {
        if self.order.is_shipped && !self.order.is_revoked && !self.is_over() {
            self.order.withheld.clear();
            return;
        }
        let order = &mut *self.order;
        for share in self
            .allocation
            .covering()
            .filter(|share| !share.keeps_money())
        {
            let payments = share.tender.payments().iter();
            order
                .withheld
                .extend(payments.map(|payment| payment.key.clone()));
            for review in &mut order.reviews {
                if review.reason == ReviewReason::RefundReversed
                    && share.tender.has(&review.payment)
                {
                    review.resolution = Some(Resolution::Refunded);
                }
            }
        }
    }

    /// `departed` is a payment that has just been taken from the order.
    pub(super) fn revoke(&mut self, departed: Option<&Payment>, last_refund: Option<LastRefund>) {
        if self.order.is_revoked || !self.is_over() {
            return;
        }
        self.order.is_revoked = true;
        if self.order.status == OrderStatus::Cancelled {
            // `order.cancelled` has said so.
            return;
        }
        let [moved, revoked, withdrawn, total] =
            [MOVED, REVOKED, WITHDRAWN, TOTAL].map(RefundId::fitting);
        let dispute_id;
        // With no cause, the money went back before the order was imported, and that is no news.
        let cause = if self.order.is_revoked_by_hand {
            Some(News {
                key: format!("{}:{REVOKED}", self.order.reference),
                details: Details {
                    reason: Some(REVOKED),
                    refund_id: Some(&revoked),
                    refund_minor: Some(Minor::ZERO),
                    ..self.shipper().map(Details::about).unwrap_or_default()
                },
                ..News::of_order(MessageType::OrderRefunded, self.order, None)
            })
        } else if let Some(payment) = departed.filter(|payment| payment.charged.is_none()) {
            let mut news = without_refund(payment, &withdrawn, Minor::ZERO);
            news.details.reason = Some(WITHDRAWN);
            Some(news)
        } else if let Some(payment) = departed {
            let mut news = without_refund(payment, &moved, Minor::ZERO);
            news.details.reason = Some(ReviewReason::ReferenceConflict.into_str());
            Some(news)
        } else if last_refund.as_ref().is_some_and(|last| last.is_new) {
            last_refund.map(|last| last.news)
        } else if let Some((payment, lost)) = self.last_chargeback() {
            dispute_id = RefundId::fitting(lost.dispute_id.as_str());
            let taken = lost.amount_minor.unwrap_or(payment.charged_in_all());
            let mut news = without_refund(payment, &dispute_id, taken);
            news.details.reason = Some(CHARGEBACK);
            news.details.dispute_id = Some(&lost.dispute_id);
            news.details.refund_currency = lost.currency.as_ref().or(news.details.refund_currency);
            Some(news)
        } else if let Some(payment) = self
            .carriers()
            .find(|one| one.unlisted_refunds() > Minor::ZERO)
        {
            Some(without_refund(payment, &total, payment.unlisted_refunds()))
        } else {
            last_refund.map(|last| last.news)
        };
        if let Some(cause) = cause {
            let news = News {
                kind: MessageType::OrderRefunded,
                topic: Topic::Order,
                ..cause
            };
            let news = news.with_subscription_from(self.payments);
            self.announcer.announce_anew(self.order, news, self.now);
        }
    }

    /// The shares whose money keeps the order standing.
    fn paying(&self) -> impl DoubleEndedIterator<Item = &'a Share<'a>> + use<'a> {
        let shares = self.allocation.shares.iter();
        shares.filter(|share| matches!(share.purpose, Purpose::Covers | Purpose::Renews))
    }

    fn carriers(&self) -> impl Iterator<Item = &'a Payment> + use<'a> {
        self.paying().flat_map(|share| share.tender.carriers())
    }

    fn shipper(&self) -> Option<&'a Payment> {
        let mut payments = self.payments.iter().copied();
        payments.find(|payment| self.order.shipped_by.as_ref() == Some(&payment.key))
    }

    fn last_chargeback(&self) -> Option<(&'a Payment, &'a Dispute)> {
        let lost = self.carriers().flat_map(|payment| {
            let lost = payment.disputes.lost();
            lost.map(move |dispute| (payment, dispute))
        });
        lost.filter(|(payment, dispute)| !payment.was_verdict_imported(dispute))
            .last()
    }
}

/// An `order.refunded` in which `cause` stands for the refund's id, since consumers may rely on one.
fn without_refund<'a>(payment: &'a Payment, cause: &'a RefundId, minor: Minor) -> News<'a> {
    let currency = payment.charged.as_ref().map(|charged| &charged.currency);
    News {
        key: format!("{}:{cause}", payment.key),
        details: Details {
            refund_id: Some(cause),
            refund_minor: Some(minor),
            refund_currency: currency.filter(|_| minor > Minor::ZERO),
            ..Details::about(payment)
        },
        ..News::of_payment(MessageType::OrderRefunded, payment)
    }
}
