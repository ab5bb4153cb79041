//! Notes which suppressed shipments the old handler has accepted. That keeps the list of the others
//! cheap to read, and true after the deliveries have been pruned.

use std::sync::atomic::{AtomicI64, Ordering};

use shiponce_postgres::{Database, Limits, Result};
use shiponce_service::Remaining;

const AT_ONCE: i64 = 500;

/// `past_id` is how far this round has come.
pub(super) async fn step(database: &Database, past_id: &AtomicI64) -> Result<Remaining> {
    let past = past_id.load(Ordering::Relaxed);
    let last_id = note_acceptances(database, past, AT_ONCE).await?;
    past_id.store(last_id.unwrap_or(0), Ordering::Relaxed);
    Ok(Remaining::more_if(last_id.is_some()))
}

/// Looks at the next rows after `past_id`. Returns the last id, unless there were none.
async fn note_acceptances(database: &Database, past_id: i64, limit: i64) -> Result<Option<i64>> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let last_id = sqlx::query_scalar!(
        "with met as materialized (
             select s.id, m.tenant, m.ordering_key from shiponce.settled_messages s join shiponce.messages m using (id)
             where s.state = 'suppressed' and s.settled_type = 'order.paid' and s.accepted_at is null and s.id > $1
             order by s.id limit $2 for no key update of s skip locked
         ), noted as (
             update shiponce.settled_messages set accepted_at = now() where id = any(array(
                 select id from met where 'accepted' = shiponce.old_handlers_word(
                     substr(ordering_key, length('order:') + 1) collate \"default\", tenant)))
         )
         select max(id) from met",
        past_id,
        limit
    );
    let last_id = last_id.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(last_id)
}
