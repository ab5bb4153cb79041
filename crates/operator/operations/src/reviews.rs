//! Listing the payments under review, and deciding on one.
//!
//! A decision locks the payment and the order, closes the review and judges the order again in one
//! transaction, so an accepted payment ships exactly as it would have from a webhook.

use chrono::Utc;
use serde::Serialize;
use shiponce_domain::{
    GatewayName, OrderKey, PaymentId, PaymentKey, Reference, Resolution, ReviewReason, Tenant, Time,
};
use shiponce_ingest::ledger;
use shiponce_postgres::{Database, Limits, audit};
use utoipa::ToSchema;

pub use crate::queries::reviews::ReviewFilter;
use crate::{
    Actor, OperationError, Page, Paging, Result, convert,
    orders::{Order, require},
    queries::{orders, reviews as rows},
};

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
    /// The order's price.
    pub amount_minor: i64,
    pub currency: String,
    pub captured_minor: Option<i64>,
    pub captured_currency: Option<String>,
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
            amount_minor: row.amount_minor,
            currency: row.currency,
            captured_minor: row.captured_minor,
            captured_currency: row.captured_currency,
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

/// The review to decide on.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub order: &'a OrderKey,
    /// Needed only where several of the order's payments are under review.
    pub payment_id: Option<&'a str>,
    /// The order's [version](crate::orders::version) that the person saw. Any other is a conflict.
    pub seen: Option<&'a str>,
}

pub async fn decide(
    database: &Database,
    case: Case<'_>,
    decision: Decision,
    actor: &Actor,
) -> Result<Order> {
    let OrderKey { tenant, reference } = case.order;
    let mut tx = database.begin(Limits::PATIENT).await?;
    // Not under the order's lock, because the payment's must be taken first.
    require(&mut tx, tenant, reference).await?;
    let reviews = rows::of_order(&mut tx, tenant, reference).await?;
    let review = the_open_one(reviews, case.payment_id)?;
    let payment = PaymentKey {
        gateway: review.gateway,
        id: review.payment_id,
    };
    let mut locked = ledger::lock(&mut tx, case.order, &payment).await?;
    if let Some(seen) = case.seen
        && seen != orders::version(&mut tx, tenant, reference).await?
    {
        return Err(OperationError::Conflict("the order has changed".to_owned()));
    }
    if !locked.decide(case.order, &payment, decision.resolution(), Utc::now()) {
        return Err(not_under_review());
    }
    ledger::save(&mut tx, &locked.into_changes()).await?;
    audit::record(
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
pub async fn list(
    database: &Database,
    filter: ReviewFilter<'_>,
    paging: Paging,
) -> Result<Page<Review>> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let reviews = rows::find(&mut tx, filter, paging.skip(), paging.window().limit).await?;
    tx.commit().await?;
    Ok(paging.page_by_count(convert(reviews)))
}

pub async fn open(
    database: &Database,
    tenant: Option<&str>,
    paging: Paging,
) -> Result<Page<Review>> {
    let filter = ReviewFilter {
        tenant,
        is_open: Some(true),
        ..ReviewFilter::default()
    };
    list(database, filter, paging).await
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
            amount_minor: 499,
            currency: "INR".to_owned(),
            captured_minor: None,
            captured_currency: None,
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
