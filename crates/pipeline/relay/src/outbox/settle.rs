//! Writing down what the broker said of a batch.

use shiponce_domain::{OutboxState, Time};
use shiponce_postgres::{Database, Result, Tx, columns::column};

use super::{LIMITS, array_literal};
use crate::scheduler::Route;

/// After this many tries, a row that stays pending for the same reason is no longer rewritten.
const COUNTED_TRIES: i32 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowUpdate {
    pub id: i64,
    pub route: Route,
    /// As it was when claimed. If it has changed, an operator has asked for the row to go again.
    pub queued_at: Time,
    pub state: OutboxState,
    pub error: Option<String>,
}

/// Commits the transaction that locked the rows.
pub async fn settle(mut tx: Tx, updates: &[RowUpdate]) -> Result<()> {
    let (published, others): (Vec<&RowUpdate>, Vec<&RowUpdate>) = updates
        .iter()
        .partition(|update| update.state == OutboxState::Published);
    write(&mut tx, &others).await?;
    let ids = array_literal(published.iter().map(|update| update.id));
    tx.commit_with(&format!("select shiponce.mark_published({ids})"))
        .await
}

/// For when that transaction was lost, and its locks with it. Safe to repeat.
pub async fn settle_again(database: &Database, updates: &[RowUpdate]) -> Result<()> {
    // The lock is for `publishing_horizon`.
    let lock = "select pg_advisory_xact_lock_shared(hashtext('shiponce.marks'))";
    let (mut tx, _) = database.begin_with(LIMITS, lock).await?;
    write(&mut tx, &updates.iter().collect::<Vec<_>>()).await?;
    tx.commit().await
}

/// Leaves alone a row that someone else has settled or queued anew. `due_at` after `queued_at` is
/// what puts a pending row among the failing ones that `status` and `doctor` show.
async fn write(tx: &mut Tx, updates: &[&RowUpdate]) -> Result<()> {
    if updates.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "update shiponce.fulfilment_outbox o
         set state = v.state, attempts = o.attempts + 1, last_error = v.error, due_at = statement_timestamp(),
             published_at = case v.state when 'published' then statement_timestamp() else o.published_at end
         from unnest($1::bigint[], $2::timestamptz[], $3::text[], $4::text[]) v(id, queued_at, state, error)
         where o.id = v.id and o.queued_at = v.queued_at
           and (o.state || '' = 'pending' or (o.state || '' = 'held' and v.state = 'published'))
           and (v.state <> 'pending' or o.attempts < $5 or o.last_error is distinct from v.error
                or o.due_at <= o.queued_at)",
        column(updates, |update| update.id) as _,
        column(updates, |update| update.queued_at) as _,
        column(updates, |update| update.state.into_str()) as _,
        column(updates, |update| update.error.as_deref()) as _,
        COUNTED_TRIES,
    )
    .execute(tx)
    .await?;
    Ok(())
}
