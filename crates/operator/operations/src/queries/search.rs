//! Finding receipts by an id that they hold.

use shiponce_domain::{Reference, Tenant};
use shiponce_postgres::{Database, Result};

/// Only so many unfinished receipts, the newest of each outcome, have their bodies searched.
const MAX_BODIES: i64 = 5000;
const MAX_FOUND: i64 = 50;

/// The receipts of the event or the payment that this text names.
pub async fn receipts_of(
    database: &Database,
    tenant: Option<&str>,
    text: &str,
) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar!(
        r#"select id as "id!" from (
               select id, tenant from shiponce.webhook_receipts where event_id = $2
               union select r.id, r.tenant
                     from shiponce.payments_named($2) join shiponce.webhook_receipts r using (tenant, gateway, payment_id)
           ) found where $1::text is null or tenant = $1 limit $3"#,
        tenant,
        text,
        MAX_FOUND
    );
    Ok(query.fetch_all(database).await?)
}

/// The unfinished receipts of the payments that name this reference, and have no order.
pub async fn claiming(
    database: &Database,
    tenant: Option<&str>,
    reference: &str,
) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar!(
        "select r.id from shiponce.payments p join shiponce.webhook_receipts r using (tenant, gateway, payment_id)
         where p.reference is null and p.claimed_reference = $2 and ($1::text is null or p.tenant = $1)
           and r.outcome in ('waiting', 'unmatched', 'error') limit $3",
        tenant,
        reference,
        MAX_FOUND
    );
    Ok(query.fetch_all(database).await?)
}

/// The unfinished receipts whose bodies hold any of these texts as a whole value, in JSON or in a form.
pub async fn mentioning(
    database: &Database,
    tenant: Option<&str>,
    texts: &[String],
) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar!(
        r#"select r.id as "id!" from unnest(array['waiting', 'unmatched', 'error']) wanted(outcome), lateral (
               select id, body from shiponce.webhook_receipts
               where outcome in ('waiting', 'unmatched', 'error') and outcome = wanted.outcome
                 and ($1::text is null or tenant = $1)
               order by received_at desc limit $3) r
           where exists (
               select from unnest($2::text[]) text, unnest(array['"' || text || '"', '=' || text || '&']) spelling
               where position(convert_to(spelling, 'UTF8') in r.body || '&'::bytea) > 0)
           limit $4"#,
        tenant,
        texts,
        MAX_BODIES,
        MAX_FOUND
    );
    Ok(query.fetch_all(database).await?)
}

/// The gateways' ids that are linked to an order.
pub async fn links_of(
    database: &Database,
    tenant: &Tenant,
    reference: &Reference,
) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        "select gateway_ref from shiponce.links where reference = $1 and tenant = $2 limit 20",
        reference.as_str(),
        tenant.as_str()
    );
    Ok(query.fetch_all(database).await?)
}
