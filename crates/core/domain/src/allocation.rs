//! What each of an order's tenders is for, and the status that follows.
//!
//! An ordinary order is covered by any one tender that is for its amount. An order in parts is
//! covered by every tender in its currency, and they add up. Of a subscription's invoices, those
//! after the one that paid the order are renewals.

use chrono::TimeDelta;

use crate::{
    Invoice, Minor, Order, OrderStatus, Payment, Resolution, ReviewReason, Time,
    money_back::Counting,
    tender::{self, Balance, Funds, Tender},
};

/// How long a doubt may last that a sibling event is likely to clear, before a person is asked.
const GRACE: TimeDelta = TimeDelta::seconds(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Covers,
    /// It pays a later invoice of the order's subscription: another period, or a proration.
    Renews,
    /// It may turn out to pay a later invoice, or to be an invoice's payment that is counted already.
    AwaitsInvoice,
    /// It is not meant to pay for anything: a trial's invoice, or the token payment for a mandate.
    Free,
    /// It does not fit the order.
    Stray,
}

/// A tender, as it stands towards its order.
pub(crate) struct Share<'a> {
    pub tender: Tender<'a>,
    pub balance: Balance,
    pub purpose: Purpose,
    /// It has a capture that did not cover before.
    pub is_new: bool,
    /// An operator has said that it covers.
    pub is_accepted: bool,
    /// Pending refunds would take all that it has left.
    is_going: bool,
}

pub(crate) struct Allocation<'a> {
    /// A subscription's invoices come last, in the gateway's order.
    pub shares: Vec<Share<'a>>,
}

/// Whether a person has shipped the order in spite of its chargeback, or is to say if that revokes it.
fn is_chargeback_left_to_a_person(tender: &Tender, order: &Order) -> bool {
    let is_revoked = order.is_revoked || order.is_revoked_by_hand;
    let mut reviews = order
        .reviews
        .iter()
        .filter(|review| tender.has(&review.payment));
    !is_revoked
        && reviews.any(|review| {
            review.is_standing(ReviewReason::ChargedBack)
                || (review.reason == ReviewReason::Disputed
                    && review.resolution == Some(Resolution::Accepted))
        })
}

impl<'a> Share<'a> {
    fn new(tender: Tender<'a>, order: &Order) -> Self {
        let is_accepted = order.reviews.iter().any(|review| {
            tender.has(&review.payment)
                && review.resolution == Some(Resolution::Accepted)
                && review.reason.accepts_payment()
        });
        let is_gone = |counting| tender.balance(order, counting).funds == Funds::Gone;
        let mut counting = Counting {
            chargebacks: true,
            pending_refunds: false,
        };
        if is_chargeback_left_to_a_person(&tender, order) && is_gone(counting) {
            counting.chargebacks = false;
        }
        let with_pending = Counting {
            pending_refunds: true,
            ..counting
        };
        let mut payments = tender.payments().iter();
        Self {
            balance: tender.balance(order, counting),
            is_going: tender.has_pending_refund() && is_gone(with_pending),
            purpose: Purpose::Stray,
            is_new: payments.any(|payment| !order.covered_by.contains(&payment.key)),
            is_accepted,
            tender,
        }
    }

    pub fn has_money(&self) -> bool {
        self.balance.funds != Funds::Gone
    }

    /// Whether it has money that is not on its way back.
    pub fn keeps_money(&self) -> bool {
        self.has_money() && !self.is_going
    }

    /// Whether its money was gone, or going, and no person has said since that it pays for the order.
    pub fn was_withheld(&self, order: &Order) -> bool {
        let is_under_review = order.reviews.iter().any(|review| {
            review.reason == ReviewReason::RefundReversed
                && review.resolution.is_none()
                && self.tender.has(&review.payment)
        });
        is_under_review || order.withheld.iter().any(|key| self.tender.has(key))
    }

    /// Whether its money can ship the order. Once a refund or a chargeback has been in the way, the
    /// buyer does not expect the goods, so only a person ships them.
    pub fn is_good_to_ship(&self, order: &Order) -> bool {
        self.keeps_money()
            && !self.was_withheld(order)
            && (self.is_accepted || !self.tender.has_lost_dispute())
    }

    /// Its money came before shiponce knew of the order, and is no news.
    pub fn is_imported(&self) -> bool {
        self.tender.lead().import.is_some()
    }

    pub fn has_shipped(&self, order: &Order) -> bool {
        order
            .shipped_by
            .as_ref()
            .is_some_and(|key| self.tender.has(key))
    }

    /// When a doubt about it stops waiting for a further event.
    pub fn grace_ends(&self) -> Time {
        let heard = self
            .tender
            .payments()
            .iter()
            .filter_map(|payment| payment.details.heard_at);
        heard.max().unwrap_or_default() + GRACE
    }

    /// Whether its amount and currency are right for the order.
    pub fn fits(&self, order: &Order) -> bool {
        match order.parts {
            Some(_) => self.tender.worth(order).is_some(),
            None => self.tender.figures().any(|figure| *figure == order.amount),
        }
    }

    /// Whether an earlier judging found it to be a renewal.
    pub fn did_renew(&self) -> bool {
        let mut payments = self.tender.payments().iter();
        payments.any(|payment| payment.is_renewal)
    }

    fn did_cover(&self, order: &Order) -> bool {
        order.covered_by.iter().any(|key| self.tender.has(key))
    }

    fn can_cover(&self, order: &Order) -> bool {
        if self.did_cover(order) || self.is_accepted {
            return true;
        }
        let was_dismissed_as_disputed = order.reviews.iter().any(|review| {
            self.tender.has(&review.payment)
                && review.reason == ReviewReason::Disputed
                && review.resolution == Some(Resolution::Dismissed)
        });
        self.tender.is_captured()
            && self.fits(order)
            && !order.is_cancelled
            && !was_dismissed_as_disputed
    }

    pub fn subscription_invoice(&self) -> Option<Invoice> {
        self.tender
            .invoice()
            .filter(|invoice| invoice.subscription.is_some())
    }

    /// Whether a person has been asked about its price, and the facts have not answered.
    fn has_price_review(&self, order: &Order) -> bool {
        order.reviews.iter().any(|review| {
            self.tender.has(&review.payment)
                && (review.is_standing(ReviewReason::AmountMismatch)
                    || review.is_standing(ReviewReason::CurrencyMismatch))
        })
    }

    fn purpose(&self, order: &Order, others: Others, now: Time) -> Purpose {
        let covers = self.can_cover(order);
        let is_undescribed = (self.tender.invoice()).is_some_and(|invoice| !invoice.is_described);
        let may_renew = is_undescribed && (others.have_paid || others.have_price_review);
        let may_be_counted = may_renew || others.have_twin;
        let is_in_doubt = may_be_counted && !self.did_cover(order);
        if self.did_renew() {
            Purpose::Renews
        } else if let Some(purpose) = self.purpose_in_subscription(order, others) {
            purpose
        } else if self.tender.lead().details.is_mandate && !covers {
            Purpose::Free
        } else if is_in_doubt && now < self.grace_ends() {
            Purpose::AwaitsInvoice
        } else if covers {
            Purpose::Covers
        } else {
            Purpose::Stray
        }
    }

    /// Absent if it is judged as any other payment of the order.
    fn purpose_in_subscription(&self, order: &Order, others: Others) -> Option<Purpose> {
        let invoice = self.subscription_invoice()?;
        if others.have_paid && !invoice.is_first {
            Some(Purpose::Renews)
        } else if self.can_cover(order) {
            None
        } else if self.tender.is_free() {
            Some(if invoice.is_first {
                Purpose::Free
            } else {
                Purpose::Renews
            })
        } else {
            let needs_no_review = invoice.is_proration || others.have_price_review;
            (needs_no_review && !self.has_price_review(order)).then_some(Purpose::Renews)
        }
    }
}

/// What the order's other shares mean for one of them.
#[derive(Clone, Copy)]
struct Others {
    /// The order needs nothing more than what came before it.
    have_paid: bool,
    /// A capture that covers the order may be the same money.
    have_twin: bool,
    /// Another invoice of a subscription is, or will be, under review for its price.
    have_price_review: bool,
}

impl<'a> Allocation<'a> {
    pub fn of(order: &Order, payments: &[&'a Payment], now: Time) -> Self {
        let tenders = tender::group(payments).into_iter();
        let mut shares: Vec<Share> = tenders.map(|tender| Share::new(tender, order)).collect();
        shares.sort_by_cached_key(|share| {
            let invoice = share.subscription_invoice()?;
            Some((invoice.position(), !share.did_cover(order), invoice.id))
        });

        // An invoice that shipped the order gives way to an earlier one that arrives after it.
        let was_shipped_by_invoice = shares
            .iter()
            .any(|share| share.has_shipped(order) && share.subscription_invoice().is_some());
        let has_twin = |share: &Share| {
            let mut covering = shares.iter().filter(|other| other.did_cover(order));
            covering.any(|other| other.tender.may_be_same_money_as(&share.tender))
        };
        let twins: Vec<bool> = shares.iter().map(has_twin).collect();
        let mut have_price_review = shares
            .iter()
            .any(|share| share.subscription_invoice().is_some() && share.has_price_review(order));
        let mut allocation = Self { shares: Vec::new() };
        for (mut share, have_twin) in shares.into_iter().zip(twins) {
            let have_paid = if order.parts.is_some() {
                order.is_marked_paid
                    || allocation.is_settled(order)
                    || allocation.has_settling_after(&share, order)
            } else if share.subscription_invoice().is_some()
                && (was_shipped_by_invoice || !order.is_shipped)
            {
                allocation.has_paying_invoice(order)
            } else {
                order.is_shipped
            };
            let others = Others {
                have_paid,
                have_twin,
                have_price_review,
            };
            share.purpose = share.purpose(order, others, now);
            have_price_review |= share.purpose == Purpose::Stray
                && share.subscription_invoice().is_some()
                && share.has_money()
                && !share.fits(order);
            allocation.shares.push(share);
        }
        allocation
    }

    fn has_paying_invoice(&self, order: &Order) -> bool {
        self.covering().any(|share| {
            share.subscription_invoice().is_some()
                && (share.keeps_money() || share.has_shipped(order))
        })
    }

    /// An invoice of unknown place sorts before those that have already settled the order.
    fn has_settling_after(&self, share: &Share, order: &Order) -> bool {
        share.subscription_invoice().is_none() && order.paid_minor >= order.amount.minor
    }

    pub fn covering(&self) -> impl DoubleEndedIterator<Item = &Share<'a>> {
        self.shares
            .iter()
            .filter(|share| share.purpose == Purpose::Covers)
    }

    fn total(&self, of: impl Fn(&Balance) -> Minor) -> Minor {
        self.covering().map(|share| of(&share.balance)).sum()
    }

    pub fn paid(&self, order: &Order) -> Minor {
        match order.parts {
            Some(_) => self.total(|balance| balance.worth),
            None => self.total(|balance| balance.paid),
        }
    }

    pub fn refunded(&self) -> Minor {
        self.total(|balance| balance.refunded)
    }

    /// What the parts are worth after their refunds.
    pub fn parts_left(&self) -> Minor {
        self.total(|balance| balance.worth_left)
    }

    /// Whether the parts, before refunds, have reached the order's amount.
    pub fn is_settled(&self, order: &Order) -> bool {
        self.covering().next().is_some() && self.paid(order) >= order.amount.minor
    }

    pub fn status(&self, order: &Order, payments: &[&Payment]) -> OrderStatus {
        if order.is_revoked_by_hand {
            return OrderStatus::Refunded;
        }
        if order.is_marked_paid {
            return OrderStatus::Paid;
        }
        let Some(best) = self.covering().map(|share| share.balance.funds).max() else {
            return status_without_money(order, payments);
        };
        if let Some(ship_at) = order.ship_at() {
            return self.status_of_parts(order, ship_at, best);
        }
        // A shop's trigger may ship on `paid`, so money that is on its way back does not make it that.
        let is_all_going = best != Funds::Gone && !self.covering().any(Share::keeps_money);
        if is_all_going && !order.is_shipped {
            return status_without_money(order, payments);
        }
        match best {
            Funds::Whole => OrderStatus::Paid,
            Funds::Part => OrderStatus::PartiallyRefunded,
            Funds::Gone => OrderStatus::Refunded,
        }
    }

    fn status_of_parts(&self, order: &Order, ship_at: Minor, best: Funds) -> OrderStatus {
        let is_accepted = self.covering().any(|share| share.is_accepted);
        // With this much the order ships, unless the refunds are heard of first.
        let had_enough = order.is_shipped || self.paid(order) >= ship_at;
        if best == Funds::Gone && had_enough {
            OrderStatus::Refunded
        } else if order.is_cancelled && !is_accepted {
            OrderStatus::Cancelled
        } else if !self.is_settled(order) {
            OrderStatus::PartiallyPaid
        } else if self.parts_left() >= order.amount.minor {
            OrderStatus::Paid
        } else {
            OrderStatus::PartiallyRefunded
        }
    }
}

fn status_without_money(order: &Order, payments: &[&Payment]) -> OrderStatus {
    let is_held = payments
        .iter()
        .any(|payment| order.is_authorized_by(payment));
    if order.shipped_by.is_some() {
        // The payment that shipped it has moved to another order.
        OrderStatus::Refunded
    } else if order.is_cancelled {
        OrderStatus::Cancelled
    } else if is_held && order.parts.is_none() {
        OrderStatus::Authorized
    } else {
        OrderStatus::PaymentPending
    }
}
