//! An order: what the shop asked for, and what the judge has decided so far.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{
    Minor, Money, OrderKey, OrderOwner, Owner, Payment, PaymentKey, PaymentStatus, Plan, Reference,
    Review, Tenant, UnknownWord,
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
pub enum OrderStatus {
    PaymentPending,
    Authorized,
    Cancelled,
    /// Only an order in parts has this status.
    PartiallyPaid,
    Paid,
    PartiallyRefunded,
    Refunded,
}

#[derive(Clone, Debug)]
pub struct Order {
    pub tenant: Tenant,
    pub reference: Reference,
    pub amount: Money,
    pub metadata: Box<RawValue>,
    /// Present if the shop lets captures add up.
    pub parts: Option<Parts>,
    pub is_cancelled: bool,
    pub is_marked_paid: bool,

    pub status: OrderStatus,
    pub paid_minor: Minor,
    pub refunded_minor: Minor,
    pub handled_by: Option<Owner>,
    /// `order.paid` has been written, or the order was imported as shipped.
    pub is_shipped: bool,
    /// The payment that shipped it, if one did.
    pub shipped_by: Option<PaymentKey>,
    /// The captures that cover it. One stops covering only by moving to another order, or by
    /// turning out to be a renewal.
    pub covered_by: BTreeSet<PaymentKey>,
    pub last_sequence: i64,
    pub reviews: Vec<Review>,
    pub plans: Vec<Plan>,
    /// It is in parts, and has money but has not shipped.
    pub holds_unshipped_parts: bool,
    /// Its revocation has been written, and no `order.restored` since. Its status does not say so:
    /// a revoked order whose refund fails is `paid` again.
    pub is_revoked: bool,
    /// The shop has called `revoke_order`.
    pub is_revoked_by_hand: bool,
    /// The captures whose money was gone, or going, while the order was unshipped or revoked.
    pub withheld: BTreeSet<PaymentKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parts {
    /// How much it takes to ship. Absent for the whole amount.
    pub ship_at_minor: Option<Minor>,
}

impl Order {
    /// As it is when it has just been registered.
    pub fn new(tenant: Tenant, reference: Reference, amount: Money) -> Self {
        Self {
            tenant,
            reference,
            amount,
            metadata: RawValue::NULL.to_owned(),
            parts: None,
            is_cancelled: false,
            is_marked_paid: false,
            status: OrderStatus::PaymentPending,
            paid_minor: Minor::ZERO,
            refunded_minor: Minor::ZERO,
            handled_by: None,
            is_shipped: false,
            shipped_by: None,
            covered_by: BTreeSet::new(),
            last_sequence: 0,
            reviews: Vec::new(),
            plans: Vec::new(),
            holds_unshipped_parts: false,
            is_revoked: false,
            is_revoked_by_hand: false,
            withheld: BTreeSet::new(),
        }
    }

    pub fn key(&self) -> OrderKey {
        OrderKey {
            tenant: self.tenant.clone(),
            reference: self.reference.clone(),
        }
    }

    pub(crate) fn owner(&self) -> OrderOwner {
        OrderOwner {
            owner: self.handled_by,
            is_final: self.is_shipped || self.ships_unpaid(),
        }
    }

    /// For an order in parts, how much it takes to ship.
    pub(crate) fn ship_at(&self) -> Option<Minor> {
        let ship_at = self.parts?.ship_at_minor.unwrap_or(self.amount.minor);
        Some(ship_at.min(self.amount.minor))
    }

    /// Whether the shop has told shiponce to ship it with no payment.
    fn ships_unpaid(&self) -> bool {
        self.is_marked_paid || self.ship_at() == Some(Minor::ZERO)
    }

    /// What holds after every judging. Only debug builds check, which is what the tests run.
    pub(crate) fn assert_invariants(&self) {
        let is_covered = !self.covered_by.is_empty();
        debug_assert!(
            !self.is_shipped || self.shipped_by.is_some() || self.ships_unpaid(),
            "shipped unpaid"
        );
        debug_assert!(
            self.is_shipped || self.shipped_by.is_none(),
            "has a shipper, unshipped"
        );
        debug_assert!(self.is_shipped || !self.is_revoked, "revoked, unshipped");
        debug_assert!(
            is_covered || self.paid_minor == Minor::ZERO,
            "paid by nothing"
        );
        debug_assert!(
            is_covered || self.refunded_minor == Minor::ZERO,
            "refunded of nothing"
        );
        debug_assert!(
            self.parts.is_some() || self.status != OrderStatus::PartiallyPaid,
            "partly paid, and not in parts"
        );
    }

    pub(crate) fn is_authorized_by(&self, payment: &Payment) -> bool {
        let agrees = payment.figures.is_empty() || payment.figures.contains(&self.amount);
        payment.status == PaymentStatus::Authorized && agrees
    }
}
