//! Finding and leasing the receipts that are due.

use std::{sync::Arc, time::Duration};

use shiponce_domain::{EndpointName, EventId, GatewayName, Mode, ReceiptSource, Tenant};
use shiponce_gateways::Endpoint;
use shiponce_postgres::{Database, Result};

use crate::duties::{PINNED, lanes::Lane};

pub struct DueReceipt {
    pub id: i64,
    pub tenant: Tenant,
    pub gateway: GatewayName,
    pub endpoint: EndpointName,
    pub event_id: EventId,
    pub source: ReceiptSource,
    pub mode: Mode,
    pub body: Vec<u8>,
}

pub struct LeaseTerms<'a> {
    pub lane: &'a Lane,
    /// The caller's endpoints for the lane's tenant.
    pub endpoints: Vec<Arc<Endpoint>>,
    pub max_rows: usize,
    /// The body that crosses this is the last.
    pub max_bytes: i64,
    pub duration: Duration,
}

/// Steps through the index from one lane's first row to the next's, so a long lane costs no more.
pub async fn due_lanes(database: &Database) -> Result<Vec<Lane>> {
    let mut tx = database.begin(PINNED).await?;
    let rows = sqlx::query_as!(
        Lane,
        r#"with recursive heads as (
               (select tenant, last_try_failed as has_failed, retry_at from shiponce.webhook_receipts
                where retry_at is not null order by 1, 2, 3 limit 1)
               union all
               select next.* from heads, lateral (
                   select tenant, last_try_failed, retry_at from shiponce.webhook_receipts r
                   where retry_at is not null and (r.tenant, r.last_try_failed) > (heads.tenant, heads.has_failed)
                   order by 1, 2, 3 limit 1) next
           )
           select tenant as "tenant!: Tenant", has_failed as "has_failed!" from heads
           where retry_at <= now()"#
    );
    let rows = rows.fetch_all(&mut tx).await?;
    tx.commit().await?;
    Ok(rows)
}

/// Leases a lane's due receipts, which fall due again if nothing more is heard of them. It takes:
///
/// - those of the caller's endpoints, and of any endpoint whose settings are listed;
/// - those of another endpoint at one of the caller's gateways, once they have been left for a minute;
/// - a payment that the shop recorded, if the caller serves its gateway, or no receiver ever has (as for
///   cash), or it has been left for a minute.
pub async fn lease(database: &Database, terms: LeaseTerms<'_>) -> Result<Vec<DueReceipt>> {
    let readable = || terms.endpoints.iter();
    let mut tx = database.begin(PINNED).await?;
    let query = sqlx::query_as!(
        DueReceipt,
        r#"update shiponce.webhook_receipts set retry_at = now() + make_interval(secs => $7) where id = any(array(
             select id from (
                 select id, sum(bytes) over (rows unbounded preceding) - bytes as bytes_before from (
                     select id, octet_length(body) as bytes from shiponce.webhook_receipts r
                     where tenant = $1 and last_try_failed = $2 and retry_at <= now() and (
                         endpoint = any($3)
                         or source <> 'shop' and exists (
                             select from shiponce.endpoints e
                             where e.tenant = $1 and e.name = r.endpoint and e.settings is not null)
                         or (source = 'shop' or retry_at < now() - interval '1 minute') and gateway = any($4)
                         or source = 'shop' and (retry_at < now() - interval '1 minute' or not exists (
                             select from shiponce.endpoints e
                             where e.tenant = $1 and coalesce(e.gateway, e.name) = r.gateway)))
                     order by retry_at limit $5 for no key update skip locked) due) sized
             where bytes_before < $6))
         returning id, tenant as "tenant: Tenant", gateway as "gateway: GatewayName", endpoint as "endpoint: EndpointName",
             event_id as "event_id: EventId", source as "source: ReceiptSource", mode as "mode: Mode", body"#,
        terms.lane.tenant.as_str(),
        terms.lane.has_failed,
        readable().map(|one| one.name.as_str()).collect::<Vec<_>>() as _,
        readable()
            .map(|one| one.gateway.as_str())
            .collect::<Vec<_>>() as _,
        terms.max_rows as i64,
        terms.max_bytes,
        terms.duration.as_secs_f64()
    );
    let mut due = query.fetch_all(&mut tx).await?;
    tx.commit().await?;
    due.sort_by_key(|receipt| receipt.id);
    Ok(due)
}
