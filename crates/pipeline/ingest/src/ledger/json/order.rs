//! An order as the columns of `orders`, with its reviews and plans.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use shiponce_domain::{
    Announcement, Currency, MessageId, Minor, Money, Order, OrderStatus, Owner, Parts, PaymentKey,
    Plan, Reference, Review, Tenant, Topic,
};
use shiponce_postgres::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LoadedOrder {
    tenant: Tenant,
    reference: Reference,
    status: OrderStatus,
    amount_minor: Minor,
    currency: Currency,
    paid_minor: Minor,
    refunded_minor: Minor,
    metadata: Box<RawValue>,
    allows_parts: bool,
    ship_at_minor: Option<Minor>,
    is_cancelled: bool,
    is_marked_paid: bool,
    handled_by: Option<Owner>,
    is_shipped: bool,
    shipped_by: Option<String>,
    covered_by: Vec<String>,
    pub announced: Vec<MessageId>,
    last_sequence: i64,
    holds_unshipped_parts: bool,
    is_revoked: bool,
    is_revoked_by_hand: bool,
    withheld: Vec<String>,
    reviews: Vec<Review>,
    plans: Vec<Plan>,
}

/// Only what the judge decides. The rest is the shop's to write.
#[derive(Serialize)]
pub(super) struct SavedOrder<'a> {
    tenant: &'a Tenant,
    reference: &'a Reference,
    status: OrderStatus,
    paid_minor: Minor,
    refunded_minor: Minor,
    handled_by: Option<Owner>,
    is_shipped: bool,
    shipped_by: Option<String>,
    covered_by: Vec<String>,
    newly_announced: Vec<&'a MessageId>,
    last_sequence: i64,
    holds_unshipped_parts: bool,
    is_revoked: bool,
    is_revoked_by_hand: bool,
    withheld: Vec<String>,
    reviews: &'a [Review],
    plans: &'a [Plan],
}

impl LoadedOrder {
    pub fn into_order(self) -> Result<Order> {
        let covered_by = self.covered_by.iter().map(|key| key.parse());
        let withheld = self.withheld.iter().map(|key| key.parse());
        Ok(Order {
            tenant: self.tenant,
            reference: self.reference,
            amount: Money {
                currency: self.currency,
                minor: self.amount_minor,
            },
            metadata: self.metadata,
            is_cancelled: self.is_cancelled,
            is_marked_paid: self.is_marked_paid,
            status: self.status,
            refunded_minor: self.refunded_minor,
            handled_by: self.handled_by,
            is_shipped: self.is_shipped,
            shipped_by: self.shipped_by.as_deref().map(str::parse).transpose()?,
            covered_by: covered_by.collect::<Result<_, _>>()?,
            parts: self.allows_parts.then_some(Parts {
                ship_at_minor: self.ship_at_minor,
            }),
            paid_minor: self.paid_minor,
            holds_unshipped_parts: self.holds_unshipped_parts,
            is_revoked: self.is_revoked,
            is_revoked_by_hand: self.is_revoked_by_hand,
            withheld: withheld.collect::<Result<_, _>>()?,
            last_sequence: self.last_sequence,
            reviews: self.reviews,
            plans: self.plans,
        })
    }
}

impl<'a> SavedOrder<'a> {
    pub fn of(order: &'a Order, announcements: &'a [Announcement]) -> Self {
        let key = order.key();
        let newly_announced = announcements
            .iter()
            .filter(|announcement| announcement.topic == Topic::Order && announcement.order == key)
            .map(|announcement| &announcement.id)
            .collect();
        Self {
            tenant: &order.tenant,
            reference: &order.reference,
            status: order.status,
            refunded_minor: order.refunded_minor,
            handled_by: order.handled_by,
            is_shipped: order.is_shipped,
            shipped_by: order.shipped_by.as_ref().map(PaymentKey::to_string),
            covered_by: order.covered_by.iter().map(PaymentKey::to_string).collect(),
            newly_announced,
            paid_minor: order.paid_minor,
            holds_unshipped_parts: order.holds_unshipped_parts,
            is_revoked: order.is_revoked,
            is_revoked_by_hand: order.is_revoked_by_hand,
            withheld: order.withheld.iter().map(PaymentKey::to_string).collect(),
            last_sequence: order.last_sequence,
            reviews: &order.reviews,
            plans: &order.plans,
        }
    }
}
