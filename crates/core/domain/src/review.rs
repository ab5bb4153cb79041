//! Reviews: the payments that a person must decide on.
//!
//! Each time an order is judged, every tender is asked what is wrong with it now. A concern that has
//! no review yet raises one, and a review whose concern has gone closes by itself. It opens again if
//! the concern comes back. Only what an operator has closed stays closed.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{
    Order, OrderStatus, PaymentKey, Time, UnknownWord,
    allocation::{Allocation, Purpose, Share},
    money_back::Counting,
    refund::Role,
    tender::Funds,
};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize
)]
#[derive(Display, EnumString, IntoStaticStr, VariantArray, sqlx::Decode)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum ReviewReason {
    AmountMismatch,
    CurrencyMismatch,
    OrderCancelled,
    AlreadyPaid,
    /// Money has come back to an order that had been revoked, or kept from shipping, for want of it.
    RefundReversed,
    /// The payment names this order, and has already shipped another.
    ReferenceConflict,
    /// Its dispute was lost before it could ship anything.
    Disputed,
    /// The parts add up to more than the order.
    Overpaid,
    /// A refund may or may not have taken the order's money back.
    RefundUnclear,
    /// The shop vouched for a capture, and the gateway says that it released the money.
    CaptureReleased,
    /// `migrate` found its chargeback lost and its order not revoked. The judge never raises this.
    ChargedBack,
}

/// Why a review is closed. An operator gives the first two; the facts give the others.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize
)]
#[derive(Display, EnumString, IntoStaticStr, VariantArray, sqlx::Decode)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Resolution {
    Accepted,
    Dismissed,
    Shipped,
    Refunded,
    /// A later event took the concern away.
    Cleared,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    #[serde(flatten)]
    pub payment: PaymentKey,
    pub reason: ReviewReason,
    pub resolution: Option<Resolution>,
}

/// What is wrong with a tender now.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Concern {
    pub reason: ReviewReason,
    /// Until when a further event may still clear it, with nobody asked.
    pub waits_until: Option<Time>,
}

/// A tender can have one concern of each kind, and a review closes with the concern of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Whether it pays for this order.
    Fit,
    /// Whether its money is there.
    Money,
}

impl ReviewReason {
    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::AmountMismatch
            | Self::CurrencyMismatch
            | Self::OrderCancelled
            | Self::AlreadyPaid
            | Self::RefundReversed
            | Self::ReferenceConflict
            | Self::Disputed
            | Self::Overpaid => Kind::Fit,
            Self::RefundUnclear | Self::CaptureReleased | Self::ChargedBack => Kind::Money,
        }
    }

    /// Whether to accept it is to say that the payment pays for the order. Otherwise that only closes it.
    pub fn accepts_payment(self) -> bool {
        !matches!(self, Self::RefundUnclear | Self::ChargedBack)
    }

    /// One review says that a capture does not fit, and a second reason for that is no news.
    fn repeats(self, earlier: &Review) -> bool {
        let is_news_of_its_own =
            matches!(self, Self::RefundReversed | Self::Overpaid | Self::Disputed);
        let is_about_fit = self.kind() == Kind::Fit && earlier.reason.kind() == Kind::Fit;
        let still_stands = earlier.resolution != Some(Resolution::Cleared);
        earlier.reason == self || (is_about_fit && still_stands && !is_news_of_its_own)
    }

    fn at_once(self) -> Concern {
        Concern {
            reason: self,
            waits_until: None,
        }
    }

    fn after_grace(self, share: &Share) -> Concern {
        Concern {
            reason: self,
            waits_until: Some(share.grace_ends()),
        }
    }
}

impl Review {
    fn is_decided_by_a_person(&self) -> bool {
        match self.resolution {
            Some(Resolution::Accepted | Resolution::Dismissed) => true,
            None | Some(Resolution::Shipped | Resolution::Refunded | Resolution::Cleared) => false,
        }
    }

    /// Whether it has this reason, and the facts have not closed it.
    pub(crate) fn is_standing(&self, reason: ReviewReason) -> bool {
        self.reason == reason && (self.resolution.is_none() || self.is_decided_by_a_person())
    }

    /// Does nothing to a review that an operator has closed.
    pub(crate) fn follow_facts(&mut self, resolution: Option<Resolution>) {
        if !self.is_decided_by_a_person() {
            self.resolution = resolution;
        }
    }
}

/// An order that has just been judged, and one of its tenders.
pub(crate) struct Examination<'a> {
    pub order: &'a Order,
    pub allocation: &'a Allocation<'a>,
    pub share: &'a Share<'a>,
}

impl Examination<'_> {
    pub fn concerns(&self) -> Vec<Concern> {
        self.about_fit()
            .into_iter()
            .chain(self.about_money())
            .collect()
    }

    /// Whether the concern needs a review that the tender does not have yet.
    pub fn is_unreviewed(&self, concern: Concern) -> bool {
        let is_late_part = self.order.parts.is_some()
            && self.share.purpose == Purpose::Covers
            && !self.share.is_accepted
            && concern.reason == ReviewReason::AlreadyPaid;
        if is_late_part {
            // Only a review of this very reason remembers that the part came after a revocation.
            return !self.has_review(self.share, concern.reason);
        }
        let tender = &self.share.tender;
        let mut earlier = self.order.reviews.iter().filter(|review| {
            // An earlier part that has been refunded leaves the rest still to be decided on.
            review.payment == tender.lead().key
                || (tender.has(&review.payment) && !self.is_refunded_part(&review.payment))
        });
        !earlier.any(|review| concern.reason.repeats(review))
    }

    /// How the facts close one of this tender's reviews, if they do.
    pub fn resolution(&self, review: &Review, concerns: &[Concern]) -> Option<Resolution> {
        let kind = review.reason.kind();
        let is_about_chargeback = matches!(
            review.reason,
            ReviewReason::Disputed | ReviewReason::ChargedBack
        );
        let is_concerned = concerns.iter().any(|concern| {
            concern.reason == review.reason
                || (concern.reason.kind() == kind && !is_about_chargeback)
        });
        if self.is_repeated_for_invoice(review) {
            Some(Resolution::Cleared)
        } else if is_concerned && is_about_chargeback {
            None
        } else if !is_concerned && kind == Kind::Fit && self.share.has_shipped(self.order) {
            Some(Resolution::Shipped)
        } else if !self.share.has_money()
            || (kind == Kind::Fit && self.is_refunded_part(&review.payment))
        {
            Some(Resolution::Refunded)
        } else if is_concerned {
            None
        } else {
            Some(Resolution::Cleared)
        }
    }

    /// An invoice and its payment may each get a review before they are known to be one. The one that a
    /// person has decided stands, or else the payment's.
    fn is_repeated_for_invoice(&self, review: &Review) -> bool {
        let tender = &self.share.tender;
        let mut others = self.order.reviews.iter().filter(|other| {
            other.payment != review.payment
                && tender.has(&other.payment)
                && review.reason.repeats(other)
        });
        tender
            .payments()
            .iter()
            .any(|payment| payment.is_stand_in())
            && others
                .any(|other| other.is_decided_by_a_person() || other.payment == tender.lead().key)
    }

    /// Whether this is a part other than the tender's lead, and has been refunded in full.
    fn is_refunded_part(&self, key: &PaymentKey) -> bool {
        let mut others = self.share.tender.carriers().skip(1);
        others.any(|part| part.key == *key && part.is_refunded_in_full(&self.order.amount))
    }

    fn has_review(&self, share: &Share, reason: ReviewReason) -> bool {
        let mut reviews = self.order.reviews.iter();
        reviews.any(|review| review.reason == reason && share.tender.has(&review.payment))
    }

    fn about_fit(&self) -> Option<Concern> {
        let by_purpose = match self.share.purpose {
            Purpose::Renews | Purpose::Free => return None,
            Purpose::AwaitsInvoice => Some(ReviewReason::AlreadyPaid.after_grace(self.share)),
            Purpose::Stray => self.why_stray(),
            Purpose::Covers if self.is_kept_from_shipping_by_chargeback() => {
                Some(ReviewReason::Disputed.at_once())
            }
            Purpose::Covers if self.has_money_again() => {
                Some(ReviewReason::RefundReversed.at_once())
            }
            Purpose::Covers if self.order.parts.is_some() => {
                self.about_part().map(ReviewReason::at_once)
            }
            Purpose::Covers => self.about_cover().map(ReviewReason::at_once),
        };
        by_purpose.or_else(|| self.about_vouched_amount().map(ReviewReason::at_once))
    }

    fn is_kept_from_shipping_by_chargeback(&self) -> bool {
        let Self { order, share, .. } = self;
        let is_refunded = || share.tender.balance(order, Counting::default()).funds == Funds::Gone;
        !order.is_shipped && share.tender.has_lost_dispute() && !is_refunded()
    }

    fn has_money_again(&self) -> bool {
        let Self { order, share, .. } = self;
        (!order.is_shipped || order.is_revoked) && share.keeps_money() && share.was_withheld(order)
    }

    fn why_stray(&self) -> Option<Concern> {
        let Self { order, share, .. } = self;
        if !share.tender.is_captured() {
            return None;
        }
        let mut amounts = share.tender.figures().chain(&share.tender.lead().charged);
        let mismatch = if amounts.any(|figure| figure.currency == order.amount.currency) {
            ReviewReason::AmountMismatch
        } else {
            ReviewReason::CurrencyMismatch
        };
        Some(if order.is_shipped && order.parts.is_none() {
            ReviewReason::AlreadyPaid.at_once()
        } else if order.is_cancelled {
            ReviewReason::OrderCancelled.at_once()
        } else if share.fits(order) {
            ReviewReason::Disputed.at_once()
        } else if share.tender.awaits_price() {
            mismatch.after_grace(share)
        } else {
            mismatch.at_once()
        })
    }

    fn about_cover(&self) -> Option<ReviewReason> {
        let Self { order, share, .. } = self;
        if share.has_shipped(order) {
            share
                .balance
                .is_charged_twice
                .then_some(ReviewReason::AlreadyPaid)
        } else if order.is_shipped {
            (share.has_money() || share.is_new).then_some(ReviewReason::AlreadyPaid)
        } else if !share.keeps_money() {
            None
        } else if share.tender.has_refunded_earlier_part(order) {
            Some(ReviewReason::AmountMismatch)
        } else {
            Some(ReviewReason::RefundReversed)
        }
    }

    fn about_part(&self) -> Option<ReviewReason> {
        let Self { order, share, .. } = self;
        if !share.has_money() {
            None
        } else if order.status == OrderStatus::Cancelled {
            Some(ReviewReason::OrderCancelled)
        } else if self.has_review(share, ReviewReason::AlreadyPaid)
            || (share.is_new && (order.is_revoked || order.is_marked_paid))
        {
            Some(ReviewReason::AlreadyPaid)
        } else {
            self.is_the_excess().then_some(ReviewReason::Overpaid)
        }
    }

    /// The excess is put down to the newest part, and stays with a part that is under review for it.
    fn is_the_excess(&self) -> bool {
        if self.allocation.parts_left() <= self.order.amount.minor {
            return false;
        }
        let parts = || self.allocation.covering().filter(|part| part.has_money());
        let is_reviewed = |part: &&Share| self.has_review(part, ReviewReason::Overpaid);
        let blamed = parts()
            .rfind(|part| part.is_new)
            .or_else(|| parts().find(is_reviewed))
            .or_else(|| parts().next_back());
        is_reviewed(&self.share) || blamed.is_some_and(|blamed| std::ptr::eq(blamed, self.share))
    }

    /// The gateway's figures have replaced the shop's, and are not what the shop said.
    fn about_vouched_amount(&self) -> Option<ReviewReason> {
        self.share.tender.carriers().find_map(|payment| {
            let said = &payment.details.vouch.as_ref()?.amount;
            let mut reported = payment.charged.iter().chain(self.share.tender.figures());
            if reported.clone().any(|money| money == said) {
                None
            } else if reported.any(|money| money.currency == said.currency) {
                Some(ReviewReason::AmountMismatch)
            } else {
                Some(ReviewReason::CurrencyMismatch)
            }
        })
    }

    fn about_money(&self) -> Option<Concern> {
        let Self { order, share, .. } = self;
        if !share.tender.is_captured() {
            return Some(ReviewReason::CaptureReleased.at_once());
        }
        if share.purpose != Purpose::Covers || !share.has_money() {
            return None;
        }
        let mut reviews = order
            .reviews
            .iter()
            .filter(|review| share.tender.has(&review.payment));
        if share.tender.has_lost_dispute()
            && !order.is_revoked_by_hand
            && reviews.any(|review| {
                review.reason == ReviewReason::ChargedBack && review.resolution.is_none()
            })
        {
            return Some(ReviewReason::ChargedBack.at_once());
        }
        let price = share.tender.price(order);
        let has_refund_that_is = |role| {
            let mut carriers = share.tender.carriers();
            carriers.any(|payment| payment.has_succeeded_refund(role, &price))
        };
        let mut carriers = share.tender.carriers();
        if has_refund_that_is(Role::Unclear)
            || has_refund_that_is(Role::MaybeImported)
            || carriers.any(|payment| payment.has_unmeasured_money_back(&price))
        {
            Some(ReviewReason::RefundUnclear.at_once())
        } else if has_refund_that_is(Role::UnknownAttempt) || share.balance.has_only_unheard_money {
            Some(ReviewReason::RefundUnclear.after_grace(share))
        } else {
            None
        }
    }
}
