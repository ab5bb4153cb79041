//! The outbox, as the relay works through it.
//!
//! Rows stay locked from claim to commit. That needs no lease, and frees a killed relay's rows at once.

use std::time::Duration;

use shiponce_domain::{OutboxState, Time};
use sqlx::{Either, Row as _};

use crate::{Database, Limits, Result, Tx, transaction};

pub const LIMITS: Limits = Limits {
    statement: Duration::from_secs(10),
    pins_plans: true,
    ..Limits::BRIEF
};

#[derive(Clone, Debug)]
pub struct Row {
    pub id: i64,
    pub tenant: String,
    pub dedupe_key: String,
    pub event_type: String,
    pub ordering_key: Option<String>,
    pub sequence: Option<i64>,
    pub attempts: i32,
    pub queued_at: Time,
    pub due_at: Time,
    pub traceparent: Option<String>,
    pub body: String,
}

pub struct Claim<'a> {
    pub max_rows: i64,
    /// The row that crosses this is the last.
    pub max_bytes: i64,
    /// Where the previous full batch ended. Only a short cut: rows do not commit in order.
    pub after: Option<(Time, i64)>,
    /// Keys to pass over, each as `tenant:ordering_key`.
    pub busy_keys: &'a [String],
}

/// The earliest unfinished row of a key, where it comes before the row `id`.
pub struct Blocker {
    pub id: i64,
    pub state: OutboxState,
    pub due_at: Time,
}

/// A claimed row that was not published.
#[derive(Debug, PartialEq, Eq)]
pub struct Setback {
    pub id: i64,
    pub state: OutboxState,
    /// Present if the row was sent.
    pub error: Option<String>,
    /// It falls due at the later of this long from now and `not_before`.
    pub wait: Duration,
    pub not_before: Option<Time>,
}

/// One round trip, with no transaction. `untouched` leaves out rows that any batch has ever locked.
pub async fn has_due_rows(database: &Database, untouched: bool) -> Result<bool> {
    let query = if untouched {
        "select shiponce.has_due_rows(true)"
    } else {
        "select shiponce.has_due_rows(false)"
    };
    let mut connection = Some(database.connection().await?);
    let steps = transaction::run(&mut connection, Limits::BRIEF.answer(), query).await?;
    let row = steps
        .into_iter()
        .find_map(Either::right)
        .ok_or(sqlx::Error::RowNotFound)?;
    Ok(row.try_get(0)?)
}

/// Locks due rows, oldest first.
pub async fn claim(tx: &mut Tx, claim: Claim<'_>) -> Result<Vec<Row>> {
    let (after_due_at, after_id) = claim.after.unwrap_or_default();
    let rows = sqlx::query_as!(
        Row,
        r#"select id as "id!", tenant as "tenant!", dedupe_key as "dedupe_key!", event_type as "event_type!",
                  ordering_key, sequence, attempts as "attempts!", queued_at as "queued_at!", due_at as "due_at!",
                  traceparent, body as "body!"
           from shiponce.claim_rows($1, $2, $3, $4, $5)"#,
        claim.max_rows,
        claim.max_bytes,
        after_due_at,
        after_id,
        claim.busy_keys
    );
    Ok(rows.fetch_all(tx).await?)
}

/// Looks, once for each of `heads`, for an unfinished row before it that is not among `confirmed`.
pub async fn blockers(tx: &mut Tx, heads: &[&Row], confirmed: &[i64]) -> Result<Vec<Blocker>> {
    if heads.is_empty() {
        return Ok(Vec::new());
    }
    let rows = sqlx::query!(
        r#"select id as "id!", state as "state!", due_at as "due_at!"
           from shiponce.find_blockers($1, $2, $3, $4, $5)"#,
        heads.iter().map(|row| row.id).collect::<Vec<_>>() as _,
        heads
            .iter()
            .map(|row| row.tenant.as_str())
            .collect::<Vec<_>>() as _,
        heads
            .iter()
            .map(|row| row.ordering_key.as_deref())
            .collect::<Vec<_>>() as _,
        heads.iter().map(|row| row.sequence).collect::<Vec<_>>() as _,
        confirmed,
    );
    let rows = rows.fetch_all(tx).await?.into_iter();
    rows.map(|row| {
        Ok(Blocker {
            id: row.id,
            state: row.state.parse()?,
            due_at: row.due_at,
        })
    })
    .collect()
}

pub async fn mark_published(tx: &mut Tx, ids: &[i64]) -> Result<()> {
    if !ids.is_empty() {
        sqlx::query!(
            "update shiponce.fulfilment_outbox
             set state = 'published', published_at = statement_timestamp(), attempts = attempts + 1, last_error = null
             where id = any($1)",
            ids
        )
        .execute(tx)
        .await?;
    }
    Ok(())
}

pub async fn set_back(tx: &mut Tx, setbacks: &[Setback]) -> Result<()> {
    if !setbacks.is_empty() {
        sqlx::query!(
            "update shiponce.fulfilment_outbox o
             set state = s.state, attempts = o.attempts + (s.error is not null)::int,
                 last_error = coalesce(s.error, o.last_error),
                 due_at = greatest(statement_timestamp() + make_interval(secs => s.wait), s.not_before)
             from unnest($1::bigint[], $2::text[], $3::text[], $4::float8[], $5::timestamptz[])
                 s(id, state, error, wait, not_before)
             where o.id = s.id",
            setbacks.iter().map(|setback| setback.id).collect::<Vec<_>>() as _,
            setbacks.iter().map(|setback| setback.state.as_str()).collect::<Vec<_>>() as _,
            setbacks.iter().map(|setback| setback.error.as_deref()).collect::<Vec<_>>() as _,
            setbacks.iter().map(|setback| setback.wait.as_secs_f64()).collect::<Vec<_>>() as _,
            setbacks.iter().map(|setback| setback.not_before).collect::<Vec<_>>() as _,
        )
        .execute(tx)
        .await?;
    }
    Ok(())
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
                       -- Worded so that only the index by key can serve it.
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
