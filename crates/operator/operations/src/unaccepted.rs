//! Paid orders that were left to the old handler, which is not known to have accepted them.
//!
//! Nothing is ever forged to that handler. So a person looks whether it has shipped the order, and
//! either takes the order over or leaves it there.

use serde::{Deserialize, Serialize};
use shiponce_domain::{OrderKey, Owner, Reference, Tenant, Time};
use shiponce_postgres::{Database, Limits, Tx, audit};
use utoipa::ToSchema;

pub use crate::queries::unaccepted::Standing;
use crate::{
    Actor, OperationError, Page, Paging, Result, convert,
    orders::{Order, require},
    queries::{shipments, unaccepted as rows},
    shipments::message_id,
};

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct UnacceptedOrder {
    #[serde(skip)]
    position: i64,
    #[schema(value_type = String)]
    pub tenant: Tenant,
    #[schema(value_type = String)]
    pub reference: Reference,
    pub amount_minor: i64,
    pub currency: String,
    /// As `gateway:id`.
    pub payment: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub suppressed_at: Time,
}

impl From<rows::Unaccepted> for UnacceptedOrder {
    fn from(row: rows::Unaccepted) -> Self {
        Self {
            position: row.id,
            tenant: row.tenant,
            reference: row.reference,
            amount_minor: row.amount_minor,
            currency: row.currency,
            payment: row.payment,
            suppressed_at: row.suppressed_at,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct TakenOver {
    #[serde(flatten)]
    pub order: Order,
    /// The ids of the messages that had been suppressed, and are now sent.
    pub sent: Vec<String>,
    /// The id of its `order.paid`, if that is not sent because the order has been revoked.
    pub skipped: Vec<String>,
    /// The old handler had accepted the payment, and so may have shipped the order.
    pub was_accepted: bool,
}

/// Oldest first.
pub async fn list(
    database: &Database,
    tenant: Option<&str>,
    paging: Paging,
) -> Result<Page<UnacceptedOrder>> {
    let found = rows::list(database, tenant, paging.after, paging.window().limit).await?;
    Ok(paging.page(convert(found), |order: &UnacceptedOrder| order.position))
}

/// What is known of the old handler's part in an order.
pub async fn standing(database: &Database, order: &OrderKey) -> Result<Standing> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let standing = rows::lock(&mut tx, order).await?;
    tx.commit().await?;
    Ok(standing)
}

/// Makes the order shiponce's, and sends what was suppressed. A repeat sends nothing.
pub async fn take_over(database: &Database, order: &OrderKey, actor: &Actor) -> Result<TakenOver> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let standing = lock(&mut tx, order).await?;
    let mut sent = Vec::new();
    let mut skipped = Vec::new();
    if standing.owner == Some(Owner::Legacy) {
        if standing.is_being_forwarded {
            return Err(OperationError::Conflict(
                "the old handler may have this payment in hand just now; try again in half a minute".to_owned(),
            ));
        }
        sent = rows::suppressed(&mut tx, order).await?;
        let ids: Vec<&str> = sent.iter().map(String::as_str).collect();
        skipped = shipments::of_revoked_orders(&mut tx, &ids).await?;
        sent.retain(|id| !skipped.contains(id));
        rows::take(&mut tx, order).await?;
        rows::send(&mut tx, &sent).await?;
        record(&mut tx, order, "orders.take_over", actor).await?;
    }
    let order = require(&mut tx, &order.tenant, &order.reference).await?;
    tx.commit().await?;
    Ok(TakenOver {
        order,
        sent,
        skipped,
        was_accepted: standing.is_accepted,
    })
}

/// Records that the old handler has the order after all, which takes it off the list.
pub async fn leave(database: &Database, order: &OrderKey, actor: &Actor) -> Result<Order> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    if lock(&mut tx, order).await?.owner != Some(Owner::Legacy) {
        return Err(OperationError::Conflict(
            "the order is shiponce's".to_owned(),
        ));
    }
    rows::note_accepted(
        &mut tx,
        message_id(&order.tenant, &order.reference).as_str(),
    )
    .await?;
    record(&mut tx, order, "orders.leave", actor).await?;
    let order = require(&mut tx, &order.tenant, &order.reference).await?;
    tx.commit().await?;
    Ok(order)
}

async fn lock(tx: &mut Tx, order: &OrderKey) -> Result<rows::Standing> {
    require(tx, &order.tenant, &order.reference).await?;
    let standing = rows::lock(tx, order).await?;
    if standing.owner.is_none() {
        return Err(OperationError::Conflict(
            "the order is not the old handler's: no payment for it has been heard of".to_owned(),
        ));
    }
    Ok(standing)
}

async fn record(tx: &mut Tx, order: &OrderKey, action: &str, actor: &Actor) -> Result<()> {
    Ok(audit::record(
        tx,
        actor,
        action,
        Some(&order.tenant),
        order.reference.as_str(),
    )
    .await?)
}
