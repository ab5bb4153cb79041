//! Makes due the receipts that a new order, link or match can help.
//!
//! A waiting receipt lists its leads: whatever could match it to an order. Whatever makes a lead
//! good leaves a wake-up. So the cost follows what changes, and not how many receipts wait.

use shiponce_postgres::{Database, Result};
use shiponce_service::Remaining;

use super::PINNED;
use crate::Ingest;

const AT_ONCE: i64 = 5000;

pub(super) async fn step(ingest: &Ingest) -> Result<Remaining> {
    let used = wake(&ingest.database, AT_ONCE).await?;
    if used > 0 {
        ingest.receipt_due.notify_one();
    }
    // A few may have been left, for receipts that are being tried.
    Ok(Remaining::more_if(used > AT_ONCE / 2))
}

/// Uses up wake-ups, making due the receipts that wait for them. Returns how many it used.
///
/// A receipt that is being tried is locked, perhaps behind a slow trigger. Its wake-up stays for later.
async fn wake(database: &Database, limit: i64) -> Result<i64> {
    let mut tx = database.begin(PINNED).await?;
    let used = sqlx::query_scalar!(
        r#"with taken as materialized (
               select ctid as place, id, lead from shiponce.wakeups order by id limit $1 for update skip locked
           ), waiting as materialized (
               select taken.id as wakeup_id, w.receipt_id from taken,
                   lateral (select receipt_id from shiponce.waits where lead = taken.lead offset 0) w,
                   lateral (select from shiponce.webhook_receipts where id = w.receipt_id offset 0) r
           ), woken as (
               update shiponce.webhook_receipts set retry_at = now(), last_try_failed = false where id = any(array(
                   select id from shiponce.webhook_receipts where id = any(array(select receipt_id from waiting))
                   for no key update skip locked))
               returning id
           ), used as (
               delete from shiponce.wakeups where ctid = any(array(
                   select place from taken where id not in (
                       select wakeup_id from waiting where receipt_id not in (select id from woken))))
               returning id
           )
           select count(*) as "used!" from used"#,
        limit
    );
    let used = used.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(used)
}
