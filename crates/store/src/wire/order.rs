//! An order with its reviews.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use shiponce_domain::{
    Currency, GatewayName, MessageId, Minor, Money, Order, OrderStatus, Owner, PaymentId,
    PaymentKey, Reference, Resolution, Review, ReviewReason, Tenant,
};

use super::rows;
use crate::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LoadedOrder {
    tenant: Tenant,
    reference: Reference,
    status: OrderStatus,
    amount_minor: Minor,
    currency: Currency,
    refunded_minor: Minor,
    metadata: Box<RawValue>,
    is_cancelled: bool,
    is_marked_paid: bool,
    handled_by: Option<Owner>,
    is_shipped: bool,
    shipped_by: Option<String>,
    covered_by: Vec<String>,
    announced: BTreeSet<MessageId>,
    last_sequence: i64,
    reviews: Vec<ReviewRow>,
}

/// Only what the judge decides. The rest is the shop's to write.
#[derive(Serialize)]
pub(super) struct SavedOrder<'a> {
    tenant: &'a Tenant,
    reference: &'a Reference,
    status: OrderStatus,
    refunded_minor: Minor,
    handled_by: Option<Owner>,
    is_shipped: bool,
    shipped_by: Option<String>,
    covered_by: Vec<String>,
    announced: &'a BTreeSet<MessageId>,
    last_sequence: i64,
    reviews: Vec<ReviewRow>,
}

#[derive(Serialize, Deserialize)]
struct ReviewRow {
    gateway: GatewayName,
    payment_id: PaymentId,
    reason: ReviewReason,
    resolution: Option<Resolution>,
}

impl LoadedOrder {
    pub fn into_order(self) -> Result<Order> {
        let covered_by = self.covered_by.iter().map(|key| key.parse());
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
            announced: self.announced,
            last_sequence: self.last_sequence,
            reviews: self.reviews.into_iter().map(Into::into).collect(),
        })
    }
}

impl<'a> From<&'a Order> for SavedOrder<'a> {
    fn from(order: &'a Order) -> Self {
        Self {
            tenant: &order.tenant,
            reference: &order.reference,
            status: order.status,
            refunded_minor: order.refunded_minor,
            handled_by: order.handled_by,
            is_shipped: order.is_shipped,
            shipped_by: order.shipped_by.as_ref().map(PaymentKey::to_string),
            covered_by: order.covered_by.iter().map(PaymentKey::to_string).collect(),
            announced: &order.announced,
            last_sequence: order.last_sequence,
            reviews: rows(&order.reviews),
        }
    }
}

impl From<ReviewRow> for Review {
    fn from(row: ReviewRow) -> Self {
        Self {
            payment: PaymentKey {
                gateway: row.gateway,
                id: row.payment_id,
            },
            reason: row.reason,
            resolution: row.resolution,
        }
    }
}

impl From<&Review> for ReviewRow {
    fn from(review: &Review) -> Self {
        Self {
            gateway: review.payment.gateway.clone(),
            payment_id: review.payment.id.clone(),
            reason: review.reason,
            resolution: review.resolution,
        }
    }
}
