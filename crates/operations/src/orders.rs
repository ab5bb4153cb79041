//! Finding an order, and deciding on a payment under review.
//!
//! A decision locks the payment and the order, closes the review and judges the order again in one transaction, so an
//! accepted payment ships exactly as it would have from a webhook.

use chrono::Utc;
use serde::Serialize;
use serde_json::value::RawValue;
use shiponce_domain::{
    GatewayName, OrderKey, OrderStatus, Owner, PaymentId, PaymentKey, Reference, Resolution,
    ReviewReason, Tenant, Time,
};
use shiponce_store::{
    Database, Limits, Tx, ledger,
    operator::{actions, orders as rows},
};
use utoipa::ToSchema;

use crate::{Actor, OperationError, Page, Paging, Result, convert};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Order {
    #[schema(value_type = String)]
    pub tenant: Tenant,
    #[schema(value_type = String)]
    pub reference: Reference,
    #[schema(value_type = String)]
    pub status: OrderStatus,
    pub amount_minor: i64,
    pub currency: String,
    /// What its covering captures add up to, before refunds.
    pub paid_minor: i64,
    pub refunded_minor: i64,
    /// `order.paid` has been written, or the order was imported.
    pub is_shipped: bool,
    /// Its captures add up.
    pub allows_parts: bool,
    /// How much an order in parts takes to ship. Null for the whole amount.
    pub ship_at_minor: Option<i64>,
    /// Since when it has held parts and not shipped.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub unshipped_parts_since: Option<Time>,
    #[schema(value_type = Object)]
    pub metadata: Box<RawValue>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub paid_at: Option<Time>,
    #[schema(value_type = Option<String>)]
    pub handled_by: Option<Owner>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl From<rows::Order> for Order {
    fn from(row: rows::Order) -> Self {
        Self {
            tenant: row.tenant,
            reference: row.reference,
            status: row.status,
            amount_minor: row.amount_minor,
            currency: row.currency,
            paid_minor: row.paid_minor,
            refunded_minor: row.refunded_minor,
            is_shipped: row.is_shipped,
            allows_parts: row.allows_parts,
            ship_at_minor: row.ship_at_minor,
            unshipped_parts_since: row.unshipped_parts_since,
            metadata: row.metadata,
            paid_at: row.paid_at,
            handled_by: row.handled_by,
            created_at: row.created_at,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Review {
    #[schema(value_type = String)]
    pub tenant: Tenant,
    #[schema(value_type = String)]
    pub reference: Reference,
    #[schema(value_type = String)]
    pub gateway: GatewayName,
    #[schema(value_type = String)]
    pub payment_id: PaymentId,
    #[schema(value_type = String)]
    pub reason: ReviewReason,
    /// Absent while it is open.
    #[schema(value_type = Option<String>)]
    pub resolution: Option<Resolution>,
    #[schema(value_type = String, format = DateTime)]
    pub raised_at: Time,
}

impl From<rows::Review> for Review {
    fn from(row: rows::Review) -> Self {
        Self {
            tenant: row.tenant,
            reference: row.reference,
            gateway: row.gateway,
            payment_id: row.payment_id,
            reason: row.reason,
            resolution: row.resolution,
            raised_at: row.raised_at,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Decision {
    /// The payment covers the order after all, which ships it if it has not shipped.
    Accept,
    /// Nothing more is to happen. Any refund is made at the gateway.
    Dismiss,
}

impl Decision {
    fn resolution(self) -> Resolution {
        match self {
            Self::Accept => Resolution::Accepted,
            Self::Dismiss => Resolution::Dismissed,
        }
    }

    /// Its name in the record of actions.
    fn action(self) -> &'static str {
        match self {
            Self::Accept => "orders.accept",
            Self::Dismiss => "orders.dismiss",
        }
    }
}

pub(crate) async fn require(tx: &mut Tx, tenant: &Tenant, reference: &Reference) -> Result<Order> {
    let missing = || {
        OperationError::NotFound(format!(
            "tenant {tenant} has no order {:?}",
            reference.as_str()
        ))
    };
    rows::get(tx, tenant, reference)
        .await?
        .map(Order::from)
        .ok_or_else(missing)
}

pub async fn get(database: &Database, tenant: &Tenant, reference: &Reference) -> Result<Order> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let order = require(&mut tx, tenant, reference).await?;
    tx.commit().await?;
    Ok(order)
}

/// The orders that this text names, as a reference or as any id that a gateway gave.
pub async fn search(database: &Database, tenant: Option<&str>, text: &str) -> Result<Vec<Order>> {
    Ok(convert(rows::search(database, tenant, text).await?))
}

/// `payment_id` is needed only where several of the order's payments are under review.
pub async fn decide(
    database: &Database,
    tenant: &Tenant,
    reference: &Reference,
    payment_id: Option<&str>,
    decision: Decision,
    actor: &Actor,
) -> Result<Order> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    // Not under the order's lock, because the payment's must be taken first.
    require(&mut tx, tenant, reference).await?;
    let reviews = rows::reviews(&mut tx, tenant, reference).await?;
    let review = the_open_one(reviews, payment_id)?;
    let key = OrderKey {
        tenant: tenant.clone(),
        reference: reference.clone(),
    };
    let payment = PaymentKey {
        gateway: review.gateway,
        id: review.payment_id,
    };
    if !ledger::decide(&mut tx, &key, &payment, decision.resolution(), Utc::now()).await? {
        return Err(not_under_review());
    }
    actions::record(
        &mut tx,
        actor,
        decision.action(),
        Some(tenant),
        reference.as_str(),
    )
    .await?;
    let order = require(&mut tx, tenant, reference).await?;
    tx.commit().await?;
    Ok(order)
}

fn the_open_one(mut reviews: Vec<rows::Review>, payment_id: Option<&str>) -> Result<rows::Review> {
    reviews.retain(|review| {
        review.resolution.is_none() && payment_id.is_none_or(|id| id == review.payment_id.as_str())
    });
    let mut ids: Vec<&str> = reviews
        .iter()
        .map(|review| review.payment_id.as_str())
        .collect();
    ids.dedup();
    if ids.len() > 1 {
        return Err(OperationError::Invalid(format!(
            "several payments are under review; name one of {ids:?}"
        )));
    }
    reviews.pop().ok_or_else(not_under_review)
}

fn not_under_review() -> OperationError {
    OperationError::Conflict("no such payment of this order is under review".to_owned())
}

/// Oldest first.
pub async fn open_reviews(
    database: &Database,
    tenant: Option<&str>,
    paging: Paging,
) -> Result<Page<Review>> {
    let skip = paging.after.unwrap_or_default().max(0);
    let reviews = rows::open_reviews(database, tenant, skip, paging.window().limit).await?;
    Ok(paging.page(convert(reviews), |_| skip.saturating_add(paging.size())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn review(payment_id: &str, resolution: Option<Resolution>) -> rows::Review {
        rows::Review {
            tenant: "shop".parse().unwrap(),
            reference: "ord_1".parse().unwrap(),
            gateway: "stripe".parse().unwrap(),
            payment_id: payment_id.parse().unwrap(),
            reason: ReviewReason::AmountMismatch,
            resolution,
            raised_at: Time::UNIX_EPOCH,
        }
    }

    #[test]
    fn one_of_several_open_reviews_must_be_named() {
        let both = || vec![review("a", None), review("b", None)];
        assert!(matches!(
            the_open_one(both(), None),
            Err(OperationError::Invalid(_))
        ));
        assert_eq!(
            the_open_one(both(), Some("a")).unwrap().payment_id.as_str(),
            "a"
        );
    }

    #[test]
    fn a_closed_review_cannot_be_decided_again() {
        let reviews = || vec![review("a", None), review("b", Some(Resolution::Dismissed))];
        assert_eq!(
            the_open_one(reviews(), None).unwrap().payment_id.as_str(),
            "a"
        );
        assert!(matches!(
            the_open_one(reviews(), Some("b")),
            Err(OperationError::Conflict(_))
        ));
    }
}
