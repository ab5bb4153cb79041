//! An order, and its status as a function of its payments.

use std::collections::BTreeSet;

use serde_json::value::RawValue;

use crate::{
    MessageId, Minor, Money, OrderOwner, Owner, Payment, PaymentKey, PaymentStatus, Reference,
    Tenant, words,
};

words! {
    OrderStatus {
        PaymentPending = "payment_pending",
        Authorized = "authorized",
        Cancelled = "cancelled",
        Paid = "paid",
        PartiallyRefunded = "partially_refunded",
        Refunded = "refunded",
    }
}

words! {
    ReviewReason {
        AmountMismatch = "amount_mismatch",
        CurrencyMismatch = "currency_mismatch",
        OrderCancelled = "order_cancelled",
        AlreadyPaid = "already_paid",
        RefundReversed = "refund_reversed",
    }
}

words! {
    /// Why a review is closed. An operator gives the first two; the facts give the others.
    Resolution {
        Accepted = "accepted",
        Dismissed = "dismissed",
        Shipped = "shipped",
        Refunded = "refunded",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Review {
    pub payment: PaymentKey,
    pub reason: ReviewReason,
    pub resolution: Option<Resolution>,
}

impl Review {
    pub(crate) fn concerns(&self, payment: &Payment) -> bool {
        self.payment == payment.key
    }
}

#[derive(Clone, Debug)]
pub struct Order {
    pub tenant: Tenant,
    pub reference: Reference,
    pub amount: Money,
    pub metadata: Box<RawValue>,
    pub is_cancelled: bool,
    pub is_marked_paid: bool,
    pub status: OrderStatus,
    pub refunded_minor: Minor,
    pub handled_by: Option<Owner>,
    /// `order.paid` has been written, or the order was imported as shipped.
    pub is_shipped: bool,
    /// The payment that shipped it.
    pub shipped_by: Option<PaymentKey>,
    /// The captures that cover it. A capture never stops covering.
    pub covered_by: BTreeSet<PaymentKey>,
    /// The dedupe key of every message written for it. Outbox rows are pruned; this is not.
    pub announced: BTreeSet<MessageId>,
    pub last_sequence: i64,
    pub reviews: Vec<Review>,
}

impl Order {
    /// As it is when it has just been registered.
    pub fn new(tenant: Tenant, reference: Reference, amount: Money) -> Self {
        Self {
            tenant,
            reference,
            amount,
            metadata: RawValue::NULL.to_owned(),
            is_cancelled: false,
            is_marked_paid: false,
            status: OrderStatus::PaymentPending,
            refunded_minor: Minor::ZERO,
            handled_by: None,
            is_shipped: false,
            shipped_by: None,
            covered_by: BTreeSet::new(),
            announced: BTreeSet::new(),
            last_sequence: 0,
            reviews: Vec::new(),
        }
    }

    pub(crate) fn owner(&self) -> OrderOwner {
        OrderOwner {
            owner: self.handled_by,
            is_final: self.is_shipped || self.is_marked_paid,
        }
    }

    /// What holds after every judging. Only debug builds check, which is what the tests run.
    pub(crate) fn assert_invariants(&self) {
        let has_money = self.is_marked_paid || !self.covered_by.is_empty();
        debug_assert!(has_money || !self.is_shipped, "shipped unpaid");
        debug_assert!(
            self.shipped_by
                .iter()
                .all(|key| self.covered_by.contains(key)),
            "shipped by what does not cover"
        );
        debug_assert!(
            has_money || self.refunded_minor == Minor::ZERO,
            "refunded unpaid"
        );
    }

    pub(crate) fn is_covered_by(&self, payment: &Payment) -> bool {
        self.covered_by.contains(&payment.key)
    }

    pub(crate) fn was_shipped_by(&self, payment: &Payment) -> bool {
        self.shipped_by.as_ref() == Some(&payment.key)
    }

    pub(crate) fn has_accepted(&self, payment: &Payment) -> bool {
        self.reviews.iter().any(|review| {
            review.concerns(payment) && review.resolution == Some(Resolution::Accepted)
        })
    }

    /// Whether this capture would cover the order as it now stands.
    pub(crate) fn would_be_covered_by(&self, payment: &Payment) -> bool {
        let agrees = !self.is_cancelled && payment.figures.contains(&self.amount);
        payment.status == PaymentStatus::Captured && (agrees || self.has_accepted(payment))
    }

    pub(crate) fn is_authorized_by(&self, payment: &Payment) -> bool {
        let agrees = payment.figures.is_empty() || payment.figures.contains(&self.amount);
        payment.status == PaymentStatus::Authorized && agrees
    }

    pub(crate) fn status_given(&self, payments: &[&Payment]) -> OrderStatus {
        let covering = || {
            payments
                .iter()
                .filter(|payment| self.is_covered_by(payment))
        };
        if self.is_marked_paid || covering().any(|payment| payment.refunded() == Minor::ZERO) {
            OrderStatus::Paid
        } else if covering().any(|payment| !payment.is_refunded_in_full()) {
            OrderStatus::PartiallyRefunded
        } else if covering().next().is_some() {
            OrderStatus::Refunded
        } else if self.is_cancelled {
            OrderStatus::Cancelled
        } else if payments
            .iter()
            .any(|payment| self.is_authorized_by(payment))
        {
            OrderStatus::Authorized
        } else {
            OrderStatus::PaymentPending
        }
    }
}
