//! Orders: the shop's functions for callers that have no SQL, and the reviews on them.

use serde_json::value::RawValue;
use shiponce_domain::{
    GatewayName, OrderStatus, Owner, PaymentId, Reference, Resolution, ReviewReason, Tenant, Time,
};
use sqlx::types::Json;

use super::parse_optional;
use crate::{Database, Result, Tx};

#[derive(Debug)]
pub struct Order {
    pub tenant: Tenant,
    pub reference: Reference,
    pub status: OrderStatus,
    pub amount_minor: i64,
    pub currency: String,
    pub refunded_minor: i64,
    pub metadata: Box<RawValue>,
    pub paid_at: Option<Time>,
    pub handled_by: Option<Owner>,
    pub created_at: Time,
}

/// The columns of an [`Order`] as Postgres gives them.
struct OrderColumns {
    tenant: String,
    reference: String,
    status: String,
    amount_minor: i64,
    currency: String,
    refunded_minor: i64,
    metadata: Json<Box<RawValue>>,
    paid_at: Option<Time>,
    handled_by: Option<String>,
    created_at: Time,
}

impl OrderColumns {
    fn parse(self) -> Result<Order> {
        Ok(Order {
            tenant: self.tenant.parse()?,
            reference: self.reference.parse()?,
            status: self.status.parse()?,
            amount_minor: self.amount_minor,
            currency: self.currency,
            refunded_minor: self.refunded_minor,
            metadata: self.metadata.0,
            paid_at: self.paid_at,
            handled_by: parse_optional(self.handled_by)?,
            created_at: self.created_at,
        })
    }
}

#[derive(Debug)]
pub struct Review {
    pub tenant: Tenant,
    pub reference: Reference,
    pub gateway: GatewayName,
    pub payment_id: PaymentId,
    pub reason: ReviewReason,
    /// Absent while it is open.
    pub resolution: Option<Resolution>,
    pub raised_at: Time,
}

/// The columns of a [`Review`] as Postgres gives them.
struct ReviewColumns {
    tenant: String,
    reference: String,
    gateway: String,
    payment_id: String,
    reason: String,
    resolution: Option<String>,
    raised_at: Time,
}

impl ReviewColumns {
    fn parse(self) -> Result<Review> {
        Ok(Review {
            tenant: self.tenant.parse()?,
            reference: self.reference.parse()?,
            gateway: self.gateway.parse()?,
            payment_id: self.payment_id.parse()?,
            reason: self.reason.parse()?,
            resolution: parse_optional(self.resolution)?,
            raised_at: self.raised_at,
        })
    }
}

/// The arguments of `shiponce.enqueue`.
#[derive(Debug)]
pub struct OwnMessage<'a> {
    pub event_type: &'a str,
    pub dedupe_key: &'a str,
    pub payload: &'a RawValue,
    pub ordering_key: Option<&'a str>,
}

/// A call of one of the shop's functions. The arguments are as the caller gave them: the function
/// checks them, so a shop gets the same refusal through SQL and through the API.
#[derive(Clone, Copy, Debug)]
pub enum Call<'a> {
    Register {
        amount_minor: i64,
        currency: &'a str,
        metadata: Option<&'a RawValue>,
    },
    Amend {
        amount_minor: i64,
        metadata: Option<&'a RawValue>,
    },
    Link {
        gateway: &'a str,
        gateway_ref: &'a str,
    },
    Cancel,
    MarkPaid {
        note: &'a str,
    },
    Import {
        amount_minor: i64,
        currency: &'a str,
        gateway: &'a str,
        payment_id: &'a str,
        paid_at: Time,
        refunded_minor: Option<i64>,
        metadata: Option<&'a RawValue>,
    },
}

pub async fn call(
    tx: &mut Tx,
    tenant: &Tenant,
    reference: &Reference,
    call: Call<'_>,
) -> Result<()> {
    let tenant = tenant.as_str();
    let reference = reference.as_str();
    let query = match call {
        Call::Register {
            amount_minor,
            currency,
            metadata,
        } => sqlx::query!(
            "select from shiponce.register_order($1, $2, $3, $4, $5)",
            reference,
            amount_minor,
            currency,
            metadata.map(Json) as _,
            tenant
        ),
        Call::Amend {
            amount_minor,
            metadata,
        } => sqlx::query!(
            "select from shiponce.amend_order($1, $2, $3, $4)",
            reference,
            amount_minor,
            metadata.map(Json) as _,
            tenant
        ),
        Call::Link {
            gateway,
            gateway_ref,
        } => {
            sqlx::query!(
                "select from shiponce.link_order($1, $2, $3, $4)",
                reference,
                gateway,
                gateway_ref,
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
        Call::Import {
            amount_minor,
            currency,
            gateway,
            payment_id,
            paid_at,
            refunded_minor,
            metadata,
        } => sqlx::query!(
            "select from shiponce.import_order($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            reference,
            amount_minor,
            currency,
            gateway,
            payment_id,
            paid_at,
            refunded_minor,
            metadata.map(Json) as _,
            tenant
        ),
    };
    query.execute(tx).await?;
    Ok(())
}

/// Returns false for a repeat.
pub async fn enqueue(tx: &mut Tx, tenant: &Tenant, message: OwnMessage<'_>) -> Result<bool> {
    let is_new = sqlx::query_scalar!(
        r#"select shiponce.enqueue($1, $2, $3, $4, $5) as "is_new!""#,
        message.event_type,
        message.dedupe_key,
        Json(message.payload) as _,
        message.ordering_key,
        tenant.as_str()
    );
    Ok(is_new.fetch_one(tx).await?)
}

pub async fn get(tx: &mut Tx, tenant: &Tenant, reference: &Reference) -> Result<Option<Order>> {
    let order = sqlx::query_as!(
        OrderColumns,
        r#"select tenant, reference, status, amount_minor, currency, refunded_minor, metadata as "metadata: _",
                  paid_at, handled_by, created_at
           from shiponce.orders where reference = $1 and tenant = $2"#,
        reference.as_str(),
        tenant.as_str()
    );
    let row = order.fetch_optional(tx).await?;
    row.map(OrderColumns::parse).transpose()
}

/// The orders that this text names, as a reference or as any id that a gateway gave.
pub async fn search(database: &Database, tenant: Option<&str>, text: &str) -> Result<Vec<Order>> {
    let orders = sqlx::query_as!(
        OrderColumns,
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
    let rows = orders.fetch_all(database).await?;
    rows.into_iter().map(OrderColumns::parse).collect()
}

pub async fn reviews(tx: &mut Tx, tenant: &Tenant, reference: &Reference) -> Result<Vec<Review>> {
    let reviews = sqlx::query_as!(
        ReviewColumns,
        "select * from shiponce.reviews where reference = $1 and tenant = $2 order by raised_at, payment_id",
        reference.as_str(),
        tenant.as_str()
    );
    let rows = reviews.fetch_all(tx).await?;
    rows.into_iter().map(ReviewColumns::parse).collect()
}

/// Oldest first.
pub async fn open_reviews(
    database: &Database,
    tenant: Option<&str>,
    skip: i64,
    limit: i64,
) -> Result<Vec<Review>> {
    let reviews = sqlx::query_as!(ReviewColumns,
        "select * from shiponce.reviews where resolution is null and ($1::text is null or tenant = $1)
         order by raised_at, reference, tenant, payment_id offset $2 limit $3",
        tenant,
        skip,
        limit
    );
    let rows = reviews.fetch_all(database).await?;
    rows.into_iter().map(ReviewColumns::parse).collect()
}
