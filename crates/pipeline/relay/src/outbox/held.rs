//! Rows behind a dead one. They are `held`, so that no sweep has to step over them.

use shiponce_postgres::{Database, Result};

use super::LIMITS;

/// Few enough not to keep the next turn waiting.
const HELD_AT_ONCE: i64 = 2000;

/// Holds each of these rows, and the later pending rows of its key. The next sweep gets any left over.
pub async fn hold(database: &Database, ids: &[i64]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let mut tx = database.begin(LIMITS).await?;
    sqlx::query!(
        "update shiponce.fulfilment_outbox set state = 'held' where id = any(array(
             select later.id from shiponce.fulfilment_outbox first, lateral (
                 select o.id from shiponce.fulfilment_outbox o
                 where o.state in ('pending', 'dead', 'held') and o.state || '' = 'pending'
                   and o.ordering_key = first.ordering_key and o.tenant = first.tenant and o.sequence >= first.sequence
                 order by o.sequence for no key update skip locked) later
             where first.id = any($1) limit $2))",
        ids,
        HELD_AT_ONCE
    )
    .execute(&mut tx)
    .await?;
    tx.commit().await
}

/// Returns to `pending` the held rows that have no dead row before them. It steps from key to key,
/// so a long line behind one dead row costs one probe.
pub async fn release_held(database: &Database, limit: i64) -> Result<u64> {
    let mut tx = database.begin(LIMITS).await?;
    let released = sqlx::query!(
        "with recursive first_held as (
             (select ordering_key, tenant, sequence from shiponce.fulfilment_outbox
              where state = 'held' order by ordering_key, tenant, sequence limit 1)
             union all
             select next.* from first_held f, lateral (
                 select ordering_key, tenant, sequence from shiponce.fulfilment_outbox o
                 where o.state = 'held' and (o.ordering_key, o.tenant) > (f.ordering_key, f.tenant)
                 order by ordering_key, tenant, sequence limit 1) next
         )
         update shiponce.fulfilment_outbox set state = 'pending', queued_at = now(), due_at = now()
         where id = any(array(
             select freed.id from first_held f, lateral (
                 select o.id from shiponce.fulfilment_outbox o
                 where o.state = 'held' and o.ordering_key = f.ordering_key and o.tenant = f.tenant
                   and o.sequence < coalesce((
                       select d.sequence from shiponce.fulfilment_outbox d
                       where d.state in ('pending', 'dead', 'held') and d.state || '' = 'dead'
                         and d.ordering_key = f.ordering_key and d.tenant = f.tenant
                       order by d.sequence limit 1), 9223372036854775807)
                 order by o.sequence for no key update skip locked) freed
             limit $1))",
        limit
    );
    let released = released.execute(&mut tx).await?.rows_affected();
    tx.commit().await?;
    Ok(released)
}
