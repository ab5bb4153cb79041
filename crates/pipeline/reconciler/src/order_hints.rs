//! Loading what is stored of an order that helps a gateway to find its payments.

use shiponce_domain::Reference;
use shiponce_gateways::{
    Endpoint,
    api::{OrderHints, Window},
};
use shiponce_postgres::{Database, Result};

use crate::subscriptions::IdRange;

/// The most links, and the most payments, that are loaded for one order.
const MAX_IDS: i64 = 20;

/// Returns `None` if there is no such order.
pub async fn load(
    database: &Database,
    endpoint: &Endpoint,
    reference: &Reference,
) -> Result<Option<OrderHints>> {
    let hints = sqlx::query_as!(
        OrderHints,
        r#"with payments as (
               select p.payment_id, p.updated_at, exists (
                   select from shiponce.refunds r
                   where (r.payment_id, r.gateway, r.tenant) = (p.payment_id, p.gateway, p.tenant)
                     and r.status = 'pending') as has_pending_refund
               from shiponce.payments p where p.reference = $3 and p.tenant = $1 and p.gateway = $2
           ), subscriptions as (
               select gateway_ref as id from shiponce.links
               where reference = $3 and tenant = $1 and gateway = $2 and starts_with(gateway_ref, $5) limit $4
           )
           select created_at as registered_at,
                  status in ('payment_pending', 'authorized', 'partially_paid', 'cancelled') as "is_open!",
                  array(select r.refund_id from payments p join shiponce.refunds r using (payment_id)
                        where r.gateway = $2 and r.tenant = $1 and r.status = 'pending' limit $4) as "pending_refund_ids!",
                  exists (select from subscriptions where shiponce.needs_asking($3, $1, $2, id)) as "has_unclear_plan!",
                  array(table subscriptions) as "subscription_ids!",
                  array(select gateway_ref from shiponce.links
                        where reference = $3 and tenant = $1 and gateway = $2 limit $4) as "links!",
                  array(select payment_id from payments
                        order by has_pending_refund desc, updated_at desc limit $4) as "payment_ids!"
           from shiponce.orders where reference = $3 and tenant = $1"#,
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str(),
        reference.as_str(),
        MAX_IDS,
        IdRange::of(endpoint).map(|range| range.prefix)
    );
    Ok(hints.fetch_optional(database).await?)
}

/// The next orders that were registered in the window, and may yet be paid.
pub async fn open_orders(
    database: &Database,
    endpoint: &Endpoint,
    window: Window,
    after: Option<&Reference>,
) -> Result<Vec<Reference>> {
    let query = sqlx::query!(
        r#"select reference as "reference: Reference" from shiponce.orders
           where created_at between $2 and $3 and tenant = $1 and ($4::text is null or reference > $4)
             and status in ('payment_pending', 'authorized', 'partially_paid', 'cancelled')
           order by reference limit 1000"#,
        endpoint.tenant.as_str(),
        window.since,
        window.until,
        after.map(Reference::as_str)
    );
    Ok(query
        .fetch_all(database)
        .await?
        .into_iter()
        .map(|row| row.reference)
        .collect())
}
