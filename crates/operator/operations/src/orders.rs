//! Finding an order.

use serde::Serialize;
use serde_json::value::RawValue;
use shiponce_domain::{OrderKey, OrderStatus, Owner, Reference, Tenant, Time};
use shiponce_postgres::{Database, Limits, Tx};
use utoipa::ToSchema;

use crate::{OperationError, Result, convert, queries::orders as rows};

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
    /// Its revocation has been written, and no `order.restored` since.
    pub is_revoked: bool,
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
            is_revoked: row.is_revoked,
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

/// Changes whenever the order, its reviews, or the money that is known of it does.
pub async fn version(database: &Database, order: &OrderKey) -> Result<String> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let version = rows::version(&mut tx, &order.tenant, &order.reference).await?;
    tx.commit().await?;
    Ok(version)
}
