//! Reading orders.

use serde_json::value::RawValue;
use shiponce_domain::{OrderStatus, Owner, Reference, Tenant, Time};
use shiponce_postgres::{Database, Result, Tx, columns::parse_optional};
use sqlx::types::Json;

#[derive(Debug)]
pub struct Order {
    pub tenant: Tenant,
    pub reference: Reference,
    pub status: OrderStatus,
    pub amount_minor: i64,
    pub currency: String,
    pub paid_minor: i64,
    pub refunded_minor: i64,
    pub is_shipped: bool,
    pub is_revoked: bool,
    pub allows_parts: bool,
    pub ship_at_minor: Option<i64>,
    pub unshipped_parts_since: Option<Time>,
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
    paid_minor: i64,
    refunded_minor: i64,
    is_shipped: bool,
    is_revoked: bool,
    allows_parts: bool,
    ship_at_minor: Option<i64>,
    unshipped_parts_since: Option<Time>,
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
            paid_minor: self.paid_minor,
            refunded_minor: self.refunded_minor,
            is_shipped: self.is_shipped,
            is_revoked: self.is_revoked,
            allows_parts: self.allows_parts,
            ship_at_minor: self.ship_at_minor,
            unshipped_parts_since: self.unshipped_parts_since,
            metadata: self.metadata.0,
            paid_at: self.paid_at,
            handled_by: parse_optional(self.handled_by)?,
            created_at: self.created_at,
        })
    }
}

/// Every field that is given must match.
#[derive(Debug)]
pub struct OrderFilter<'a> {
    pub tenant: Option<&'a str>,
    pub status: Option<OrderStatus>,
    pub handled_by: Option<Owner>,
    pub currency: Option<&'a str>,
    /// Registered at or after this time.
    pub since: Option<Time>,
    /// Registered before this time.
    pub until: Option<Time>,
    pub allows_parts: Option<bool>,
    /// It has held parts, and shipped nothing, since before this time.
    pub unshipped_before: Option<Time>,
}

/// An order's place in a list. Orders that one transaction registered share their time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub created_at: Time,
    pub reference: Reference,
    pub tenant: Tenant,
}

/// Newest first, from just past `after`.
pub async fn list(
    tx: &mut Tx,
    filter: OrderFilter<'_>,
    after: Option<&Place>,
    limit: i64,
) -> Result<Vec<Order>> {
    let orders = sqlx::query_as!(
        OrderColumns,
        r#"select tenant, reference, status, amount_minor, currency, refunded_minor, metadata as "metadata: _",
                  paid_at, handled_by, created_at, paid_minor, is_shipped, allows_parts, ship_at_minor,
                  shiponce.is_revoked(orders) as "is_revoked!", unshipped_parts_since
           from shiponce.orders
           where ($1::text is null or tenant || '' = $1) and ($2::text is null or status = $2)
             and ($3::text is null or handled_by = $3) and ($4::text is null or currency = $4)
             and ($5::timestamptz is null or created_at >= $5) and ($6::timestamptz is null or created_at < $6)
             and ($7::boolean is null or allows_parts = $7)
             and ($8::timestamptz is null or unshipped_parts_since < $8)
             and ($9::timestamptz is null or (created_at, reference, tenant) < ($9, $10, $11))
           order by created_at desc, reference desc, tenant desc limit $12"#,
        filter.tenant,
        filter.status.map(<&str>::from),
        filter.handled_by.map(<&str>::from),
        filter.currency,
        filter.since,
        filter.until,
        filter.allows_parts,
        filter.unshipped_before,
        after.map(|place| place.created_at),
        after.map(|place| place.reference.as_str()),
        after.map(|place| place.tenant.as_str()),
        limit
    );
    let rows = orders.fetch_all(tx).await?;
    rows.into_iter().map(OrderColumns::parse).collect()
}

pub async fn get(tx: &mut Tx, tenant: &Tenant, reference: &Reference) -> Result<Option<Order>> {
    let order = sqlx::query_as!(
        OrderColumns,
        r#"select tenant, reference, status, amount_minor, currency, refunded_minor, metadata as "metadata: _",
                  paid_at, handled_by, created_at, paid_minor, is_shipped, allows_parts, ship_at_minor,
                  shiponce.is_revoked(orders) as "is_revoked!", unshipped_parts_since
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
        r#"with named as (
               select tenant, reference from shiponce.orders where reference = $2
               union select tenant, reference from shiponce.links where gateway_ref = $2
               union select tenant, reference
                     from shiponce.payments_named($2) join shiponce.payments using (tenant, gateway, payment_id)
           )
           select o.tenant, o.reference, status, amount_minor, currency, refunded_minor, metadata as "metadata: _",
                  paid_at, handled_by, created_at, paid_minor, is_shipped, allows_parts, ship_at_minor,
                  shiponce.is_revoked(o) as "is_revoked!", unshipped_parts_since
           from named join shiponce.orders o using (tenant, reference)
           where $1::text is null or o.tenant = $1
           order by o.reference <> $2, o.tenant, o.reference limit 50"#,
        tenant,
        text
    );
    let rows = orders.fetch_all(database).await?;
    rows.into_iter().map(OrderColumns::parse).collect()
}

/// Changes whenever the order, its reviews, or the money that is known of it does.
pub async fn version(tx: &mut Tx, tenant: &Tenant, reference: &Reference) -> Result<String> {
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
        reference.as_str(),
        tenant.as_str()
    );
    Ok(query.fetch_one(tx).await?)
}

pub async fn holds_capture(tx: &mut Tx, tenant: &Tenant, reference: &Reference) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from shiponce.payments
                          where reference = $2 and tenant = $1 and captured_minor is not null) as "holds!""#,
        tenant.as_str(),
        reference.as_str()
    );
    Ok(query.fetch_one(tx).await?)
}
