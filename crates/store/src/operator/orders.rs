//! Orders: the shop's functions for callers that have no SQL, and the reviews on them.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use shiponce_domain::{Key, Name, Resolution, Time};
use sqlx::types::Json;
use utoipa::ToSchema;

use crate::{Database, Result, Tx};

#[derive(Debug, Serialize, ToSchema)]
pub struct Order {
    pub tenant: String,
    pub reference: String,
    pub status: String,
    pub amount_minor: i64,
    pub currency: String,
    pub refunded_minor: i64,
    #[schema(value_type = Object)]
    pub metadata: Json<Box<RawValue>>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub paid_at: Option<Time>,
    pub handled_by: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Review {
    pub tenant: String,
    pub reference: String,
    pub gateway: String,
    pub payment_id: String,
    pub reason: String,
    /// Absent while it is open.
    pub resolution: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub raised_at: Time,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Registration {
    pub amount_minor: i64,
    pub currency: String,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Box<RawValue>>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Amendment {
    pub amount_minor: i64,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Box<RawValue>>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub gateway: String,
    pub gateway_ref: String,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Import {
    pub amount_minor: i64,
    pub currency: String,
    pub gateway: String,
    pub payment_id: String,
    #[schema(value_type = String, format = DateTime)]
    pub paid_at: Time,
    pub refunded_minor: Option<i64>,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Box<RawValue>>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnMessage {
    pub event_type: String,
    pub dedupe_key: String,
    #[schema(value_type = Object)]
    pub payload: Box<RawValue>,
    pub ordering_key: Option<String>,
}

/// A call of one of the shop's functions.
#[derive(Debug)]
pub enum Call {
    Register(Registration),
    Amend(Amendment),
    Link(Link),
    Cancel,
    MarkPaid { note: String },
    Import(Import),
}

pub async fn call(tx: &mut Tx, tenant: &Name, reference: &Key, call: &Call) -> Result<()> {
    let (tenant, reference) = (tenant.as_str(), reference.as_str());
    match call {
        Call::Register(order) => sqlx::query!(
            "select from shiponce.register_order($1, $2, $3, $4, $5)",
            reference,
            order.amount_minor,
            order.currency,
            order.metadata.as_ref().map(Json) as _,
            tenant
        ),
        Call::Amend(order) => sqlx::query!(
            "select from shiponce.amend_order($1, $2, $3, $4)",
            reference,
            order.amount_minor,
            order.metadata.as_ref().map(Json) as _,
            tenant
        ),
        Call::Link(link) => {
            sqlx::query!(
                "select from shiponce.link_order($1, $2, $3, $4)",
                reference,
                link.gateway,
                link.gateway_ref,
                tenant
            )
        }
        Call::Cancel => sqlx::query!(
            "select from shiponce.cancel_order($1, $2)",
            reference,
            tenant
        ),
        Call::MarkPaid { note } => {
            sqlx::query!(
                "select from shiponce.mark_paid($1, $2, $3)",
                reference,
                note,
                tenant
            )
        }
        Call::Import(order) => sqlx::query!(
            "select from shiponce.import_order($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            reference,
            order.amount_minor,
            order.currency,
            order.gateway,
            order.payment_id,
            order.paid_at,
            order.refunded_minor,
            order.metadata.as_ref().map(Json) as _,
            tenant
        ),
    }
    .execute(tx)
    .await?;
    Ok(())
}

/// Returns false for a repeat.
pub async fn enqueue(tx: &mut Tx, tenant: &Name, message: &OwnMessage) -> Result<bool> {
    let is_new = sqlx::query_scalar!(
        r#"select shiponce.enqueue($1, $2, $3, $4, $5) as "is_new!""#,
        message.event_type,
        message.dedupe_key,
        Json(&message.payload) as _,
        message.ordering_key,
        tenant.as_str()
    );
    Ok(is_new.fetch_one(tx).await?)
}

pub async fn lock(tx: &mut Tx, tenant: &Name, reference: &Key) -> Result<()> {
    sqlx::query!(
        "select from shiponce.lock_order($1, $2)",
        reference.as_str(),
        tenant.as_str()
    )
    .execute(tx)
    .await?;
    Ok(())
}

pub async fn get(tx: &mut Tx, tenant: &Name, reference: &Key) -> Result<Option<Order>> {
    let order = sqlx::query_as!(
        Order,
        r#"select tenant, reference, status, amount_minor, currency, refunded_minor, metadata as "metadata: _",
                  paid_at, handled_by, created_at
           from shiponce.orders where reference = $1 and tenant = $2"#,
        reference.as_str(),
        tenant.as_str()
    );
    Ok(order.fetch_optional(tx).await?)
}

/// The orders that this text names, as a reference or as any id that a gateway gave.
pub async fn search(database: &Database, tenant: Option<&str>, text: &str) -> Result<Vec<Order>> {
    let orders = sqlx::query_as!(
        Order,
        r#"with payments_named as (
               select tenant, gateway, payment_id from shiponce.payments where payment_id = $2
               union select tenant, gateway, payment_id from shiponce.refunds where refund_id = $2
               union select tenant, gateway, payment_id from shiponce.payment_aliases where alias = $2
               union select tenant, gateway, payment_id from shiponce.webhook_receipts where event_id = $2
           ), named as (
               select tenant, reference from shiponce.orders where reference = $2
               union select tenant, reference from shiponce.links where gateway_ref = $2
               union select tenant, reference
                     from payments_named join shiponce.payments using (tenant, gateway, payment_id)
           )
           select o.tenant, o.reference, status, amount_minor, currency, refunded_minor, metadata as "metadata: _",
                  paid_at, handled_by, created_at
           from named join shiponce.orders o using (tenant, reference)
           where $1::text is null or o.tenant = $1
           order by o.reference <> $2, o.tenant, o.reference limit 50"#,
        tenant,
        text
    );
    Ok(orders.fetch_all(database).await?)
}

pub async fn reviews(tx: &mut Tx, tenant: &Name, reference: &Key) -> Result<Vec<Review>> {
    let reviews = sqlx::query_as!(
        Review,
        "select * from shiponce.reviews where reference = $1 and tenant = $2 order by raised_at, payment_id",
        reference.as_str(),
        tenant.as_str()
    );
    Ok(reviews.fetch_all(tx).await?)
}

/// Oldest first.
pub async fn open_reviews(
    database: &Database,
    tenant: Option<&str>,
    skip: i64,
    limit: i64,
) -> Result<Vec<Review>> {
    let reviews = sqlx::query_as!(
        Review,
        "select * from shiponce.reviews where resolution is null and ($1::text is null or tenant = $1)
         order by raised_at, reference, tenant, payment_id offset $2 limit $3",
        tenant,
        skip,
        limit
    );
    Ok(reviews.fetch_all(database).await?)
}

/// Closes every open review of that payment. The caller holds the order's lock.
pub async fn resolve(tx: &mut Tx, review: &Review, resolution: Resolution) -> Result<()> {
    sqlx::query!(
        "update shiponce.reviews set resolution = $5
         where reference = $1 and tenant = $2 and gateway = $3 and payment_id = $4 and resolution is null",
        review.reference,
        review.tenant,
        review.gateway,
        review.payment_id,
        resolution.as_str()
    )
    .execute(tx)
    .await?;
    Ok(())
}
