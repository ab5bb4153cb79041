//! Replaying or dismissing receipts, and acknowledging their conflicts.
//!
//! A replay marks the receipt as due, and a receiver's sweep tries it. [`await_replay`] watches for that.

use std::time::Duration;

use chrono::Utc;
use shiponce_domain::Outcome;
use shiponce_postgres::{Database, Limits, Tx, columns::spelled};
use strum::IntoStaticStr;

use super::{Receipt, ReceiptFilter, find, list, one};
use crate::{
    Actor, Bulk, Changed, OperationError, Paging, Result, bulk::step_after, paging::MAX_PAGE,
};

const REPLAY_POLL: Duration = Duration::from_millis(100);
const REPLAY_POLLS: u32 = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Change {
    /// The receivers try it again within a second or so. That never ships twice.
    Replay,
    /// An unfinished receipt becomes `ignored`, so that it stops alerting and can be pruned.
    Dismiss,
    /// Its conflicts stop alerting.
    Acknowledge,
}

impl Change {
    fn applies_to(self, outcome: Outcome) -> bool {
        match self {
            Self::Replay | Self::Acknowledge => true,
            Self::Dismiss => outcome.is_unfinished(),
        }
    }
}

/// Changes every receipt that the filter matches, and tells `progress` the count so far.
pub async fn run(
    database: &Database,
    bulk: Bulk<Change, ReceiptFilter>,
    actor: &Actor,
    progress: impl Fn(u64),
) -> Result<Changed> {
    let Bulk {
        change,
        mut filter,
        dry_run,
    } = bulk;
    if filter.is_empty() {
        return Err(OperationError::Invalid(format!(
            "name a receipt or give a filter; {change} does not take everything"
        )));
    }
    if filter.id.is_some() || filter.event_id.is_some() {
        let receipt = one(database, &filter).await?;
        if receipt.erased_at.is_some() && change == Change::Replay {
            return Err(OperationError::Conflict(
                "that receipt has been erased".to_owned(),
            ));
        }
        if !change.applies_to(receipt.outcome) {
            return Err(OperationError::Conflict(
                "that receipt is finished".to_owned(),
            ));
        }
    } else {
        // Without an end, it would chase live traffic for ever.
        filter.until.get_or_insert_with(Utc::now);
    }

    let mut changed = 0;
    let mut past = None;
    loop {
        let found = find(database, &filter, step_after(past)).await?;
        let Some(last) = found.last() else { break };
        past = Some(last.id);
        let ids: Vec<i64> = found
            .iter()
            .filter(|receipt| change.applies_to(receipt.outcome))
            .map(|receipt| receipt.id)
            .collect();
        changed += if dry_run {
            ids.len() as u64
        } else {
            apply(database, change, &ids, actor).await?
        };
        progress(changed);
    }
    Ok(Changed::new(changed, dry_run))
}

/// Replays or dismisses a receipt with the unfinished ones of its payment, so that none is left behind.
/// Acknowledging takes the receipt alone. Returns their ids.
pub async fn run_with_payment(
    database: &Database,
    change: Change,
    receipt: &Receipt,
    actor: &Actor,
) -> Result<Vec<i64>> {
    let mut ids = vec![receipt.id];
    if let Some(payment_id) = &receipt.payment_id
        && change != Change::Acknowledge
    {
        let filter = ReceiptFilter {
            tenant: Some(receipt.tenant.to_string()),
            gateway: Some(receipt.gateway.to_string()),
            payment_id: Some(payment_id.to_string()),
            ..ReceiptFilter::default()
        };
        let siblings = list(database, &filter, Paging::first(MAX_PAGE))
            .await?
            .items;
        let unfinished = siblings
            .iter()
            .filter(|sibling| sibling.outcome.is_unfinished());
        ids.extend(unfinished.map(|sibling| sibling.id));
    }
    apply(database, change, &ids, actor).await?;
    Ok(ids)
}

/// Replays as [`run_with_payment`] does, and applies the receipts at once. After an inner error they are still due.
pub async fn replay_now(
    database: &Database,
    receipt: &Receipt,
    actor: &Actor,
) -> Result<Result<()>> {
    let ids = run_with_payment(database, Change::Replay, receipt, actor).await?;
    Ok(super::apply::in_turn(database, super::by_ids(database, ids).await?).await)
}

/// The receipt after a receiver has tried it once more, if one does so within a few seconds.
pub async fn await_replay(database: &Database, before: &Receipt) -> Result<Option<Receipt>> {
    let filter = ReceiptFilter::by_id(before.id);
    for _ in 0..REPLAY_POLLS {
        tokio::time::sleep(REPLAY_POLL).await;
        let now = one(database, &filter).await?;
        if now.tries > before.tries {
            return Ok(Some(now));
        }
    }
    Ok(None)
}

async fn apply(database: &Database, change: Change, ids: &[i64], actor: &Actor) -> Result<u64> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let count = match change {
        Change::Replay => replay(&mut tx, ids, actor).await?,
        Change::Acknowledge => acknowledge(&mut tx, ids, actor).await?,
        Change::Dismiss => dismiss(&mut tx, ids, actor).await?,
    };
    tx.commit().await?;
    Ok(count)
}

/// Leaves the receipts for a receiver's sweep, which has the settings to read them. Returns how many.
async fn replay(tx: &mut Tx, ids: &[i64], actor: &Actor) -> Result<u64> {
    let replayed = sqlx::query!(
        "with due as (
             update shiponce.webhook_receipts set retry_at = now(), last_try_failed = false
             where id = any($1) and erased_at is null
             returning id, tenant, gateway, event_id, payment_id
         ), reopened as (
             -- A capture that was dismissed, and still has no order, is to be a problem again.
             insert into shiponce.open_captures (tenant, gateway, payment_id, placement)
             select p.tenant, p.gateway, p.payment_id, shiponce.placement_of(p)
             from due join shiponce.payments p using (payment_id, gateway, tenant)
             where p.reference is null and p.captured_minor > 0 on conflict do nothing
         )
         insert into shiponce.operator_actions (login, tenant, action, target, actor, note)
         select session_user, tenant, 'receipts.replay', gateway || ':' || event_id, $2, $3 from due order by id",
        ids,
        actor.name,
        actor.note
    );
    Ok(replayed.execute(tx).await?.rows_affected())
}

/// Closes the receipts that are unfinished as `ignored`. Returns how many.
async fn dismiss(tx: &mut Tx, ids: &[i64], actor: &Actor) -> Result<u64> {
    let dismissed = sqlx::query!(
        "with closed as (
             update shiponce.webhook_receipts
             set outcome = 'ignored', reason = concat_ws('; ', $5::text, reason), retry_at = null
             where id = any($1) and outcome = any($4) returning id, tenant, gateway, event_id
         ), forgotten as (
             delete from shiponce.waits where receipt_id = any(array(select id from closed))
         )
         insert into shiponce.operator_actions (login, tenant, action, target, actor, note)
         select session_user, tenant, 'receipts.dismiss', gateway || ':' || event_id, $2, $3 from closed order by id",
        ids,
        actor.name,
        actor.note,
        &spelled(Outcome::UNFINISHED),
        shiponce_ingest::DISMISSED
    );
    Ok(dismissed.execute(tx).await?.rows_affected())
}

/// Marks the receipts' conflicts as seen. Returns how many receipts had one that was not.
async fn acknowledge(tx: &mut Tx, ids: &[i64], actor: &Actor) -> Result<u64> {
    let acknowledged = sqlx::query!(
        "with seen as (
             update shiponce.webhook_deliveries set acknowledged_at = now()
             where receipt_id = any($1) and outcome = 'conflict' and acknowledged_at is null
             returning tenant, gateway, event_id
         )
         insert into shiponce.operator_actions (login, tenant, action, target, actor, note)
         select distinct session_user, tenant, 'receipts.acknowledge', gateway || ':' || event_id, $2::text, $3::text from seen",
        ids,
        actor.name,
        actor.note
    );
    Ok(acknowledged.execute(tx).await?.rows_affected())
}
