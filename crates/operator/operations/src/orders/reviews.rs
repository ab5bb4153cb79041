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
use shiponce_postgres::{
    Database, Limits, Tx,
    audit::{self, Change},
};
use utoipa::ToSchema;

use super::{Order, require, version_in};
use crate::{Actor, OperationError, Page, Paging, Result};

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

/// Every field that is given must match.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReviewFilter<'a> {
    pub tenant: Option<&'a str>,
    pub reference: Option<&'a str>,
    pub reason: Option<ReviewReason>,
    pub is_open: Option<bool>,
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

    /// The decision's name in the audit log.
    fn action(self) -> &'static str {
        match self {
            Self::Accept => "orders.accept",
            Self::Dismiss => "orders.dismiss",
        }
    }
}

/// The review to decide on.
#[derive(Clone, Copy)]
pub struct ReviewKey<'a> {
    pub order: &'a OrderKey,
    /// Needed only where several of the order's payments are under review.
    pub payment_id: Option<&'a str>,
    /// The order's [version](crate::orders::version) that the person saw. Any other is a conflict.
    pub seen: Option<&'a str>,
}

pub async fn decide(
    database: &Database,
    key: ReviewKey<'_>,
    decision: Decision,
    actor: &Actor,
) -> Result<Order> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    // Not under the order's lock, because the payment's must be taken first.
    require(&mut tx, key.order).await?;
    let reviews = of_order(&mut tx, key.order).await?;
    let review = the_open_one(reviews, key.payment_id)?;
    let payment = PaymentKey {
        gateway: review.gateway,
        id: review.payment_id,
    };
    let mut locked = ledger::lock(&mut tx, key.order, &payment).await?;
    if let Some(seen) = key.seen
        && seen != version_in(&mut tx, key.order).await?
    {
        return Err(OperationError::Conflict("the order has changed".to_owned()));
    }
    if !locked.decide(key.order, &payment, decision.resolution(), Utc::now()) {
        return Err(not_under_review());
    }
    ledger::save(&mut tx, &locked.into_changes()).await?;
    let change = [Change::new(
        format!("review of {payment}"),
        review.reason.into_str(),
        decision.resolution().into_str(),
    )];
    let (tenant, target) = (Some(&key.order.tenant), key.order.reference.as_str());
    audit::record_changes(&mut tx, actor, decision.action(), tenant, target, &change).await?;
    let order = require(&mut tx, key.order).await?;
    tx.commit().await?;
    Ok(order)
}

fn the_open_one(mut reviews: Vec<Review>, payment_id: Option<&str>) -> Result<Review> {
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

/// Lists the matching reviews, oldest first.
pub async fn list(
    database: &Database,
    filter: ReviewFilter<'_>,
    paging: Paging,
) -> Result<Page<Review>> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let reviews = find(&mut tx, filter, paging.skip(), paging.window().limit).await?;
    tx.commit().await?;
    Ok(paging.page_by_count(reviews))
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

pub(super) async fn of_order(tx: &mut Tx, key: &OrderKey) -> Result<Vec<Review>> {
    let filter = ReviewFilter {
        tenant: Some(key.tenant.as_str()),
        reference: Some(key.reference.as_str()),
        ..ReviewFilter::default()
    };
    find(tx, filter, 0, i64::MAX).await
}

/// Reads the matching reviews, oldest first, each with what was due and what was paid.
async fn find(tx: &mut Tx, filter: ReviewFilter<'_>, skip: i64, limit: i64) -> Result<Vec<Review>> {
    let query = sqlx::query_as!(
        Review,
        r#"select v.tenant as "tenant: Tenant", v.reference as "reference: Reference",
                  v.gateway as "gateway: GatewayName", v.payment_id as "payment_id: PaymentId",
                  v.reason as "reason: ReviewReason", v.resolution as "resolution: Resolution", v.raised_at,
                  o.amount_minor, o.currency, p.captured_minor as "captured_minor?", p.currency as "captured_currency?"
           from (select * from shiponce.reviews
                 where ($1::text is null or tenant = $1) and ($2::text is null or reference = $2)
                   and ($3::text is null or reason = $3)
                   and case when $4::boolean then resolution is null when not $4 then resolution is not null else true end
                 order by raised_at, reference, tenant, payment_id, reason offset $5 limit $6) v
           cross join lateral (
               select * from shiponce.orders where (reference, tenant) = (v.reference, v.tenant) limit 1) o
           left join lateral (
               select * from shiponce.payments
               where (payment_id, gateway, tenant) = (v.payment_id, v.gateway, v.tenant) limit 1) p on true
           order by v.raised_at, v.reference, v.tenant, v.payment_id, v.reason"#,
        filter.tenant,
        filter.reference,
        filter.reason.map(<&str>::from),
        filter.is_open,
        skip,
        limit
    );
    Ok(query.fetch_all(tx).await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn review(payment_id: &str, resolution: Option<Resolution>) -> Review {
        Review {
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
