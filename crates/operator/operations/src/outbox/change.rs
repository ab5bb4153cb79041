//! Retrying, discarding or resending outbox rows.
//!
//! [`OutboxMove`] says which states a move may take. The update checks the state again, so a row that
//! the relay settles in the meantime is left alone.

use chrono::Utc;
use shiponce_domain::{FilterScope, OutboxMove, OutboxState};
use shiponce_postgres::{Database, Limits, Tx, columns::spelled};

use super::{MessageFilter, find, missing, show};
use crate::{Actor, Bulk, Changed, OperationError, Result, bulk::step_after, orders::shipments};

impl MessageFilter {
    fn naming(&self) -> FilterScope {
        if self.state.is_some() {
            FilterScope::State
        } else if self.dedupe_key.is_some() {
            FilterScope::Row
        } else {
            FilterScope::Loose
        }
    }

    /// Whether the filter matches every row of a tenant.
    fn is_empty(&self) -> bool {
        *self
            == Self {
                tenant: self.tenant.clone(),
                ..Self::default()
            }
    }
}

/// Moves every row that the filter matches, and tells `progress` the count so far. A message that would
/// ship a revoked order is never sent again.
pub async fn run(
    database: &Database,
    bulk: Bulk<OutboxMove, MessageFilter>,
    actor: &Actor,
    progress: impl Fn(u64),
) -> Result<Changed> {
    let Bulk {
        change,
        mut filter,
        dry_run,
    } = bulk;
    check(change, &filter)?;
    let naming = filter.naming();

    if filter.dedupe_key.is_none() {
        // Without an end, it would chase live traffic for ever.
        filter.until.get_or_insert_with(Utc::now);
    }

    let mut changed = Changed::new(0, dry_run);
    let mut past = None;
    loop {
        let mut found = find(database, &filter, change.sources(naming), step_after(past)).await?;
        let Some(last) = found.last() else { break };
        past = Some(last.id);
        found.retain(|message| message.erased_at.is_none());
        let mut tx = database.begin(Limits::PATIENT).await?;
        if change != OutboxMove::Discard {
            let keys: Vec<&str> = found
                .iter()
                .map(|message| message.dedupe_key.as_str())
                .collect();
            let revoked = shipments::of_revoked_orders(&mut tx, &keys).await?;
            found.retain(|message| !revoked.contains(&message.dedupe_key));
            changed.skip(revoked);
        }
        let ids: Vec<i64> = found.iter().map(|message| message.id).collect();
        changed.changed += if dry_run {
            ids.len() as u64
        } else {
            apply(&mut tx, &ids, change, naming, actor).await?
        };
        tx.commit().await?;
        progress(changed.changed);
    }

    // One row was named and did not move, so the caller is told why.
    if changed.changed == 0
        && changed.skipped.is_empty()
        && !filter.unacknowledged
        && let Some(dedupe_key) = &filter.dedupe_key
    {
        let message = show(database, dedupe_key).await?.message;
        let is_elsewhere = filter
            .tenant
            .is_some_and(|tenant| tenant != message.tenant.as_str());
        if is_elsewhere {
            return Err(missing(dedupe_key));
        }
        if message.erased_at.is_some() {
            return Err(OperationError::Conflict(
                "that message has been erased".to_owned(),
            ));
        }
        return Err(wrong_state(change, naming, message.state));
    }
    Ok(changed)
}

fn check(change: OutboxMove, filter: &MessageFilter) -> Result<()> {
    if filter.is_empty() && change != OutboxMove::Retry {
        return Err(OperationError::Invalid(format!(
            "name a row or give a filter; {change} does not take everything"
        )));
    }
    if let Some(state) = filter.state
        && !change.sources(FilterScope::State).contains(&state)
    {
        return Err(wrong_state(change, FilterScope::State, state));
    }
    Ok(())
}

fn wrong_state(change: OutboxMove, naming: FilterScope, state: OutboxState) -> OperationError {
    let sources: Vec<&str> = change
        .sources(naming)
        .iter()
        .map(|source| source.into_str())
        .collect();
    OperationError::Conflict(format!(
        "{change} takes rows that are {}, and not {state}",
        sources.join(", ")
    ))
}

/// Moves those of `ids` that are still in a state that allows it, and records each. Returns how many.
async fn apply(
    tx: &mut Tx,
    ids: &[i64],
    change: OutboxMove,
    naming: FilterScope,
    actor: &Actor,
) -> Result<u64> {
    let moved = sqlx::query!(
        "with moved as (
             update shiponce.fulfilment_outbox
             set state = $3, queued_at = case when state = 'pending' then queued_at else now() end
             where id = any($1) and state = any($2) and erased_at is null returning id, tenant, dedupe_key
         ), letters as (
             -- The new copy takes the place of a dead letter, which could otherwise be redriven as a second one.
             delete from shiponce.dead_letters where $3 = 'pending' and message_id = any(array(select dedupe_key from moved))
         )
         insert into shiponce.operator_actions (login, tenant, action, target, actor, note)
         select session_user, tenant, $4, dedupe_key, $5, $6 from moved order by id",
        ids,
        &spelled(change.sources(naming)),
        change.target().into_str(),
        format!("outbox.{change}"),
        actor.name,
        actor.note
    );
    Ok(moved.execute(tx).await?.rows_affected())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_retry_may_take_a_whole_tenant() {
        let filter = MessageFilter {
            tenant: Some("shop".to_owned()),
            ..MessageFilter::default()
        };
        assert!(check(OutboxMove::Retry, &filter).is_ok());
        assert!(check(OutboxMove::Discard, &filter).is_err());
        assert!(check(OutboxMove::Resend, &filter).is_err());
    }

    #[test]
    fn a_state_that_the_move_cannot_take_is_refused_with_those_that_it_can() {
        let filter = MessageFilter {
            state: Some(OutboxState::Published),
            ..MessageFilter::default()
        };
        assert_eq!(
            check(OutboxMove::Retry, &filter).unwrap_err().to_string(),
            "retry takes rows that are dead, pending, unrouted, and not published"
        );
    }
}
