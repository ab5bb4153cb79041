//! Stops waiting for an order after a day. The receipt becomes `unmatched`, which needs a person.
//! On a shared account, one whose payment names no order is closed instead.

use shiponce_postgres::{Database, Result};
use shiponce_service::Remaining;

use super::{PINNED, close_others_payments::SOMEONE_ELSES};
use crate::Ingest;

const AT_ONCE: i64 = 1000;

pub(super) async fn step(ingest: &Ingest) -> Result<Remaining> {
    let expired = expire(&ingest.database, AT_ONCE).await?;
    Ok(Remaining::more_if(expired > 0))
}

/// Gives up on receipts that have waited a day for an order. Returns how many.
async fn expire(database: &Database, limit: i64) -> Result<i64> {
    let mut tx = database.begin(PINNED).await?;
    let expired = sqlx::query_scalar!(
        r#"with expired as (
               update shiponce.webhook_receipts r
               set (outcome, reason) = (
                   select case when is_theirs then 'ignored' else 'unmatched' end,
                          case when is_theirs then $2 else r.reason end
                   from shiponce.is_someone_elses(r.tenant, r.endpoint, r.gateway, r.payment_id) is_theirs)
               where id = any(array(
                   select id from shiponce.webhook_receipts
                   where outcome = 'waiting' and received_at < now() - interval '24 hours' and retry_at is null
                   limit $1 for no key update skip locked))
               returning id
           ), forgotten as (
               delete from shiponce.waits where receipt_id = any(array(select id from expired))
           )
           select count(*) as "expired!" from expired"#,
        limit,
        SOMEONE_ELSES
    );
    let expired = expired.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(expired)
}
