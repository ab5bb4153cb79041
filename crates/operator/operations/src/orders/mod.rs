//! Finding an order. Each file below this one shows or changes orders in one way.

pub mod answers;
pub mod check;
pub mod list;
pub mod money;
pub mod reviews;
pub mod shipments;
pub mod shop;
pub mod slips;
pub mod subscriptions;
pub mod timeline;
pub mod unaccepted;
pub mod unjudged;
pub mod wording;

use serde::Serialize;
use serde_json::value::RawValue;
use shiponce_domain::{OrderKey, OrderStatus, Owner, Reference, Tenant, Time};
use shiponce_postgres::{Database, Limits, Tx, audit};
use sqlx::types::Json;
use utoipa::ToSchema;

use self::subscriptions::Subscription;
use crate::{Actor, OperationError, Result};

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
    #[schema(value_type = Vec<Subscription>)]
    pub subscriptions: Json<Vec<Subscription>>,
}

impl Order {
    pub fn has_plan_with_access(&self) -> bool {
        self.subscriptions
            .iter()
            .any(|plan| plan.has_access == Some(true))
    }

    pub fn key(&self) -> OrderKey {
        OrderKey {
            tenant: self.tenant.clone(),
            reference: self.reference.clone(),
        }
    }
}

pub async fn get(database: &Database, key: &OrderKey) -> Result<Order> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let order = require(&mut tx, key).await?;
    tx.commit().await?;
    Ok(order)
}

async fn require(tx: &mut Tx, key: &OrderKey) -> Result<Order> {
    let missing = || {
        OperationError::NotFound(format!(
            "tenant {} has no order {:?}",
            key.tenant,
            key.reference.as_str()
        ))
    };
    find(tx, key).await?.ok_or_else(missing)
}

async fn find(tx: &mut Tx, key: &OrderKey) -> Result<Option<Order>> {
    let order = sqlx::query_as!(
        Order,
        r#"select tenant as "tenant: Tenant", reference as "reference: Reference", status as "status: OrderStatus",
                  amount_minor, currency, refunded_minor, metadata as "metadata: Box<RawValue>",
                  paid_at, handled_by as "handled_by: Owner", created_at, paid_minor, is_shipped, allows_parts, ship_at_minor,
                  shiponce.is_revoked(orders) as "is_revoked!", unshipped_parts_since,
                  shiponce.subscriptions_of(reference, tenant, true) as "subscriptions!: Json<Vec<Subscription>>"
           from shiponce.orders where reference = $1 and tenant = $2"#,
        key.reference.as_str(),
        key.tenant.as_str()
    );
    Ok(order.fetch_optional(tx).await?)
}

/// The orders that this text names, as a reference or as any id that a gateway gave.
pub async fn search(database: &Database, tenant: Option<&str>, text: &str) -> Result<Vec<Order>> {
    let orders = sqlx::query_as!(
        Order,
        r#"with named as (
               select tenant, reference from shiponce.orders where reference = $2
               union select tenant, reference from shiponce.links where gateway_ref = $2
               union select tenant, reference
                     from shiponce.payments_named($2) join shiponce.payments using (tenant, gateway, payment_id)
           )
           select o.tenant as "tenant: Tenant", o.reference as "reference: Reference", status as "status: OrderStatus",
                  amount_minor, currency, refunded_minor, metadata as "metadata: Box<RawValue>",
                  paid_at, handled_by as "handled_by: Owner", created_at, paid_minor, is_shipped, allows_parts, ship_at_minor,
                  shiponce.is_revoked(o) as "is_revoked!", unshipped_parts_since,
                  shiponce.subscriptions_of(o.reference, o.tenant, false) as "subscriptions!: Json<Vec<Subscription>>"
           from named join shiponce.orders o using (tenant, reference)
           where $1::text is null or o.tenant = $1
           order by o.reference <> $2, o.tenant, o.reference limit 50"#,
        tenant,
        text
    );
    Ok(orders.fetch_all(database).await?)
}

/// A digest that changes whenever the order, its reviews, or the money that is known of it does.
pub async fn version(database: &Database, order: &OrderKey) -> Result<String> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let version = version_in(&mut tx, order).await?;
    tx.commit().await?;
    Ok(version)
}

async fn version_in(tx: &mut Tx, key: &OrderKey) -> Result<String> {
    let query = sqlx::query_scalar!(
        r#"with reviews as (select * from shiponce.reviews where reference = $1 and tenant = $2),
           payments as (
               select * from shiponce.payments where tenant = $2 and (gateway, payment_id) in (
                   select gateway, payment_id from reviews
                   union select gateway, payment_id from shiponce.payments
                         where reference = $1 and tenant = $2 and captured_minor is not null)
           )
           select md5(coalesce(string_agg(line, '' order by line), '')) as "version!" from (
               select (status, amount_minor, currency, is_shipped, allows_parts, ship_at_minor, handled_by)::text
               from shiponce.orders where reference = $1 and tenant = $2
               union all select (payment_id, reason, resolution)::text from reviews
               union all select (payment_id, reference, status, captured_minor, disputes)::text from payments
               union all select (r.refund_id, r.status)::text
                         from payments join shiponce.refunds r using (tenant, gateway, payment_id)
           ) lines(line)"#,
        key.reference.as_str(),
        key.tenant.as_str()
    );
    Ok(query.fetch_one(tx).await?)
}

/// Records an action on the order in the audit log.
async fn record(tx: &mut Tx, order: &OrderKey, action: &str, actor: &Actor) -> Result<()> {
    let target = order.reference.as_str();
    Ok(audit::record(tx, actor, action, Some(&order.tenant), target).await?)
}
