//! Changing an order, and deciding on a payment under review.

use chrono::Utc;
use shiponce_domain::{Key, Name, Resolution};
use shiponce_store::{
    Database, Limits, Tx, ledger,
    operator::{
        actions::{self, Actor},
        orders::{self, Call, Order, OwnMessage, Review},
    },
};

use super::{Page, Paging};
use crate::{OperationError, error::Result};

#[derive(Clone, Copy, Debug)]
pub enum Decision {
    /// The payment covers the order after all, which ships it if it has not shipped.
    Accept,
    /// Nothing more is to happen. Any refund is made at the gateway.
    Dismiss,
}

pub(crate) async fn require(tx: &mut Tx, tenant: &Name, reference: &Key) -> Result<Order> {
    let missing = || {
        OperationError::NotFound(format!(
            "tenant {tenant} has no order {:?}",
            reference.as_str()
        ))
    };
    orders::get(tx, tenant, reference)
        .await?
        .ok_or_else(missing)
}

pub async fn get(database: &Database, tenant: &Name, reference: &Key) -> Result<Order> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let order = require(&mut tx, tenant, reference).await?;
    tx.commit().await?;
    Ok(order)
}

/// Calls one of the shop's functions, and returns the order as it then stands.
pub async fn call(
    database: &Database,
    tenant: &Name,
    reference: &Key,
    call: &Call,
    actor: &Actor,
) -> Result<Order> {
    let action = match call {
        Call::Register(_) => "orders.register",
        Call::Amend(_) => "orders.amend",
        Call::Link(_) => "orders.link",
        Call::Cancel => "orders.cancel",
        Call::MarkPaid { .. } => "orders.mark_paid",
        Call::Import(_) => "orders.import",
    };
    let mut tx = database.begin(Limits::PATIENT).await?;
    let is_repeat = matches!(call, Call::Register(_))
        && orders::get(&mut tx, tenant, reference).await?.is_some();
    orders::call(&mut tx, tenant, reference, call).await?;
    if !is_repeat {
        actions::record(
            &mut tx,
            actor,
            action,
            Some(tenant.as_str()),
            reference.as_str(),
        )
        .await?;
    }
    let order = require(&mut tx, tenant, reference).await?;
    tx.commit().await?;
    Ok(order)
}

/// Returns false for a repeat.
pub async fn enqueue(
    database: &Database,
    tenant: &Name,
    message: &OwnMessage,
    actor: &Actor,
) -> Result<bool> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let is_new = orders::enqueue(&mut tx, tenant, message).await?;
    if is_new {
        let target = format!("{tenant}:{}:{}", message.event_type, message.dedupe_key);
        actions::record(
            &mut tx,
            actor,
            "outbox.enqueue",
            Some(tenant.as_str()),
            &target,
        )
        .await?;
    }
    tx.commit().await?;
    Ok(is_new)
}

/// `payment_id` is needed only where several of the order's payments are under review.
pub async fn decide(
    database: &Database,
    (tenant, reference): (&Name, &Key),
    payment_id: Option<&str>,
    decision: Decision,
    actor: &Actor,
) -> Result<Order> {
    let (resolution, action) = match decision {
        Decision::Accept => (Resolution::Accepted, "orders.accept"),
        Decision::Dismiss => (Resolution::Dismissed, "orders.dismiss"),
    };
    let mut tx = database.begin(Limits::PATIENT).await?;
    orders::lock(&mut tx, tenant, reference).await?;
    let review = the_open_one(
        orders::reviews(&mut tx, tenant, reference).await?,
        payment_id,
    )?;
    orders::resolve(&mut tx, &review, resolution).await?;
    ledger::judge(
        &mut tx,
        &[shiponce_domain::OrderKey {
            tenant: tenant.clone(),
            reference: reference.clone(),
        }],
        Utc::now(),
    )
    .await?;
    actions::record(
        &mut tx,
        actor,
        action,
        Some(tenant.as_str()),
        reference.as_str(),
    )
    .await?;
    let order = require(&mut tx, tenant, reference).await?;
    tx.commit().await?;
    Ok(order)
}

fn the_open_one(mut reviews: Vec<Review>, payment_id: Option<&str>) -> Result<Review> {
    reviews.retain(|review| {
        review.resolution.is_none() && payment_id.is_none_or(|id| id == review.payment_id)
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
    reviews.pop().ok_or_else(|| {
        OperationError::Conflict("no such payment of this order is under review".to_owned())
    })
}

/// Oldest first.
pub async fn open_reviews(
    database: &Database,
    tenant: Option<&str>,
    paging: Paging,
) -> Result<Page<Review>> {
    let skip = paging.after.unwrap_or_default().max(0);
    let reviews = orders::open_reviews(database, tenant, skip, paging.window().limit).await?;
    Ok(paging.page(reviews, |_| skip.saturating_add(paging.size())))
}
