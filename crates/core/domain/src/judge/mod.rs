//! Judging an order: from all that is known of its payments to its status and its new messages.
//!
//! The judge keeps no memory of events. It allocates the payments as they now stand, and says
//! everything that is true of them. The announcer drops what has been said before, so judging the
//! same facts again changes nothing and says nothing.

mod plans;
mod revocation;

use self::revocation::LastRefund;
use crate::{
    MessageType, Minor, Order, OrderStatus, Payment, PaymentKey, PaymentStatus, RefundStatus,
    Review, ReviewReason, Subscription, Time,
    allocation::{Allocation, Purpose, Share},
    announcer::{Announcer, News},
    message::Details,
    refund::Role,
    review::Examination,
};

/// What a judging leaves for the ledger to do.
#[derive(Default)]
pub(crate) struct Judgement {
    /// Payments that have just been found to be renewals.
    pub renewals: Vec<PaymentKey>,
    /// When a doubt that is waiting for a further event must be looked at again.
    pub look_again_at: Option<Time>,
}

pub(crate) struct Judge<'a> {
    order: &'a mut Order,
    payments: &'a [&'a Payment],
    allocation: &'a Allocation<'a>,
    announcer: &'a mut Announcer,
    now: Time,
}

/// `departed` has just been taken from the order, and a person has just said that `accepted` pays for it.
pub(crate) fn judge(
    order: &mut Order,
    payments: &[&Payment],
    subscriptions: &[&Subscription],
    departed: Option<&Payment>,
    accepted: Option<&PaymentKey>,
    announcer: &mut Announcer,
    now: Time,
) -> Judgement {
    let allocation = Allocation::of(order, payments, now);
    let mut judge = Judge {
        order,
        payments,
        allocation: &allocation,
        announcer,
        now,
    };
    let restoring = accepted.and_then(|payment| judge.accept(payment));
    judge.note_periods(departed);
    judge.settle_accounts();
    judge.restore(restoring);
    judge.name_shipper();
    judge.announce_attempts();
    judge.announce_parts();
    judge.ship();
    judge.withhold();
    judge.announce_settlement();
    let renewals = judge.announce_renewals();
    let look_again_at = judge.review();
    let last_refund = judge.announce_refunds();
    judge.revoke(departed, last_refund);
    judge.announce_disputes();
    judge.announce_plans(subscriptions);
    judge.conclude();
    Judgement {
        renewals,
        look_again_at,
    }
}

/// Opens a review of the payment, and announces it.
pub(crate) fn raise_review(
    order: &mut Order,
    payment: &Payment,
    others: &[&Payment],
    reason: ReviewReason,
    announcer: &mut Announcer,
    now: Time,
) {
    order.reviews.push(Review {
        payment: payment.key.clone(),
        reason,
        resolution: None,
    });
    let mut news = review_news(payment, reason).with_subscription_from(others);
    if announcer.has_announced(&order.tenant, &news) {
        // That was for another order, which the payment has left.
        news.key = format!("{}:{}", news.key, order.reference);
    }
    announcer.announce(order, news, now);
}

fn review_news(payment: &Payment, reason: ReviewReason) -> News<'_> {
    News {
        key: format!("{}:{reason}", payment.key),
        details: Details {
            reason: Some(reason.into_str()),
            ..Details::of_capture(payment)
        },
        ..News::of_payment(MessageType::PaymentNeedsReview, payment)
    }
}

impl<'a> Judge<'a> {
    fn announce(&mut self, news: News) -> bool {
        let news = news.with_subscription_from(self.payments);
        self.announcer.announce(self.order, news, self.now)
    }

    fn settle_accounts(&mut self) {
        let order = &mut *self.order;
        for share in &self.allocation.shares {
            for payment in share.tender.payments() {
                if share.purpose == Purpose::Covers {
                    order.covered_by.insert(payment.key.clone());
                } else {
                    order.covered_by.remove(&payment.key);
                }
            }
        }
        order.paid_minor = self.allocation.paid(order);
        order.refunded_minor = self.allocation.refunded();
        let status = self.allocation.status(order, self.payments);
        self.order.status = self.status_with_periods(status);
    }

    /// An earlier invoice takes the place of the one that shipped the order, unless the order stays revoked
    /// for a cause that its periods do not show. That is decided once, when that one turns out to be a renewal.
    fn name_shipper(&mut self) {
        let is_charged_back = self.is_latest_period_charged_back();
        let order = &mut *self.order;
        let is_displaced = self.allocation.shares.iter().any(|share| {
            share.purpose == Purpose::Renews && share.has_shipped(order) && !share.did_renew()
        });
        let mut covering = self.allocation.covering();
        if is_displaced
            && (!order.is_revoked || is_charged_back)
            && let Some(first) = covering.rfind(|share| share.has_money())
        {
            order.shipped_by = Some(first.tender.lead().key.clone());
        }
    }

    fn announce_attempts(&mut self) {
        let is_paid = match self.order.parts {
            Some(_) => self.allocation.is_settled(self.order),
            None => self.order.is_shipped || !self.order.covered_by.is_empty(),
        };
        if is_paid || self.order.is_marked_paid {
            return;
        }
        for payment in self.payments {
            if payment.has_failed && payment.status != PaymentStatus::Captured {
                self.announce(News::of_payment(MessageType::PaymentFailed, payment));
            }
            if self.order.status == OrderStatus::Authorized && self.order.is_authorized_by(payment)
            {
                let kind = MessageType::OrderAuthorized;
                self.announce(News::of_order(kind, self.order, Some(payment)));
            }
        }
    }

    fn announce_parts(&mut self) {
        if self.order.parts.is_none() {
            return;
        }
        let received = |payment| News {
            details: Details::of_capture(payment),
            ..News::of_payment(MessageType::PaymentReceived, payment)
        };
        for share in self.allocation.covering() {
            // A stand-in may have announced this money already, under its own id.
            let is_announced = share.tender.payments().iter().any(|payment| {
                payment.is_stand_in()
                    && self
                        .announcer
                        .has_announced(&self.order.tenant, &received(payment))
            });
            if !is_announced && !share.is_imported() {
                for payment in share.tender.carriers() {
                    self.announce(received(payment));
                }
            }
        }
    }

    fn ship(&mut self) {
        if self.order.is_shipped {
            return;
        }
        // The share that ships it. An order that is marked paid, or ships at zero, needs none.
        let share = if self.order.is_marked_paid {
            None
        } else if let Some(ship_at) = self.order.ship_at() {
            if !self.has_enough_parts(ship_at) {
                return;
            }
            self.newest_part()
        } else {
            let mut covering = self.allocation.covering();
            let Some(share) = covering.find(|share| self.can_ship(share)) else {
                return;
            };
            Some(share)
        };
        let payment = share.map(|share| share.tender.lead());
        if let Some(payment) = payment {
            self.order.handled_by = self.order.owner().following(payment.handled_by);
            self.order.shipped_by = Some(payment.key.clone());
        }
        self.order.is_shipped = true;
        self.announce(News::of_order(MessageType::OrderPaid, self.order, payment));
    }

    /// A capture that covered earlier without shipping needs a person's word.
    fn can_ship(&self, share: &Share) -> bool {
        let is_whole_and_new = share.is_new && !share.tender.has_refunded_earlier_part(self.order);
        share.is_good_to_ship(self.order) && (share.is_accepted || is_whole_and_new)
    }

    fn has_enough_parts(&self, ship_at: Minor) -> bool {
        let is_over = matches!(
            self.order.status,
            OrderStatus::Cancelled | OrderStatus::Refunded
        );
        let parts = self
            .allocation
            .covering()
            .filter(|part| part.is_good_to_ship(self.order));
        !is_over && parts.map(|part| part.balance.worth_left).sum::<Minor>() >= ship_at
    }

    fn newest_part(&self) -> Option<&'a Share<'a>> {
        let parts = || self.allocation.covering();
        parts()
            .rfind(|part| part.is_new)
            .or_else(|| parts().next_back())
    }

    /// An order in parts can ship before it is paid, so it says apart how that ends.
    fn announce_settlement(&mut self) {
        if self.order.parts.is_none() || !self.order.is_shipped {
            return;
        }
        let has_money = self.allocation.covering().any(Share::has_money);
        let amount = self.order.amount.minor;
        let mut parts = self.allocation.covering();
        let was_settled_at_import =
            parts.any(|part| part.is_imported() && part.balance.worth >= amount);
        if self.order.status == OrderStatus::Cancelled {
            self.announce(News::of_order(
                MessageType::OrderCancelled,
                self.order,
                None,
            ));
        } else if has_money && self.allocation.is_settled(self.order) && !was_settled_at_import {
            let payment = self.newest_part().map(|share| share.tender.lead());
            self.announce(News::of_order(
                MessageType::OrderSettled,
                self.order,
                payment,
            ));
        }
    }

    /// Returns when to look again, if a concern is still waiting for a further event.
    fn review(&mut self) -> Option<Time> {
        let mut waits = Vec::new();
        for share in &self.allocation.shares {
            let concerns = self.examine(share).concerns();
            for concern in &concerns {
                if !self.examine(share).is_unreviewed(*concern) {
                    continue;
                }
                match concern.waits_until {
                    Some(until) if self.now < until => waits.push(until),
                    Some(_) | None => {
                        let payment = share.tender.lead();
                        raise_review(
                            self.order,
                            payment,
                            self.payments,
                            concern.reason,
                            self.announcer,
                            self.now,
                        );
                    }
                }
            }
            for place in 0..self.order.reviews.len() {
                let review = &self.order.reviews[place];
                if share.tender.has(&review.payment) {
                    let resolution = self.examine(share).resolution(review, &concerns);
                    let review = &mut self.order.reviews[place];
                    let was_closed = review.resolution.is_some();
                    review.follow_facts(resolution);
                    let reason = review.reason;
                    if was_closed
                        && review.resolution.is_none()
                        && reason == ReviewReason::RefundReversed
                    {
                        let news = review_news(share.tender.lead(), reason);
                        self.announce(news.numbered(self.order));
                    }
                }
            }
        }
        waits.into_iter().min()
    }

    fn examine(&self, share: &'a Share<'a>) -> Examination<'_> {
        Examination {
            order: self.order,
            allocation: self.allocation,
            share,
        }
    }

    /// Returns the refund to name if the order is now revoked: the newest that took its money.
    fn announce_refunds(&mut self) -> Option<LastRefund<'a>> {
        let mut last_counted = None;
        for payment in self.payments {
            for refund in &payment.refunds {
                let role = payment.role_of(refund, &self.order.amount);
                let has_succeeded = refund.status == RefundStatus::Succeeded;
                let is_history = payment.was_refund_imported(refund)
                    || (has_succeeded && payment.is_history(refund));
                let news = || News::of_refund(payment, refund).filter(|_| !is_history);
                let is_new = self.is_a_refund(payment, role)
                    && news().is_some_and(|news| self.announce(news));
                let counts = has_succeeded
                    && matches!(role, Role::Counts | Role::MaybeImported)
                    && (payment.is_renewal || self.order.covered_by.contains(&payment.key));
                if counts && (is_new || last_counted.is_none()) {
                    last_counted = news().map(|news| LastRefund { news, is_new });
                }
            }
        }
        last_counted
    }

    fn is_a_refund(&self, payment: &Payment, role: Role) -> bool {
        if payment.details.is_mandate && !self.order.covered_by.contains(&payment.key) {
            return false;
        }
        match role {
            Role::Counts | Role::OtherAttempt | Role::UnknownAttempt => true,
            Role::Release | Role::Unclear | Role::MaybeImported => false,
            // The shop has marked the order paid, and the capture may never be heard of.
            Role::Undecided => {
                self.order.is_marked_paid && payment.status != PaymentStatus::Authorized
            }
        }
    }

    fn announce_disputes(&mut self) {
        for payment in self.payments {
            for dispute in &payment.disputes.stages {
                let news = |kind, result| News {
                    key: format!(
                        "{}:{}:{}",
                        payment.key.gateway, dispute.dispute_id, dispute.stage
                    ),
                    details: Details {
                        dispute_id: Some(&dispute.dispute_id),
                        dispute_minor: dispute.amount_minor,
                        stage: Some(&dispute.stage),
                        result,
                        ..Details::about(payment)
                    },
                    ..News::of_payment(kind, payment)
                };
                let imported = payment.dispute_at_import(dispute);
                if imported.is_none() {
                    self.announce(news(MessageType::DisputeOpened, None));
                }
                if let Some(result) = dispute.result
                    && !payment.was_verdict_imported(dispute)
                {
                    let mut closed = news(MessageType::DisputeClosed, Some(result));
                    if dispute.is_revised {
                        closed.key = format!("{}:{result}", closed.key);
                    }
                    self.announce(closed);
                }
            }
        }
    }

    /// Sets the mark by which the stored order is listed.
    fn conclude(&mut self) {
        let order = &mut *self.order;
        let has_money = self.allocation.covering().any(Share::has_money);
        order.holds_unshipped_parts = order.parts.is_some() && has_money && !order.is_shipped;
        order.assert_invariants();
    }
}
