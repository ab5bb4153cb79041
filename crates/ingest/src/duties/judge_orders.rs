//! Judges the orders that the shop has changed through SQL, which leaves a row in
//! `orders_to_judge` for each. They share a transaction, and go one at a time if that fails.

use std::{slice, time::Duration};

use chrono::Utc;
use shiponce_store::{
    Database, Fault, Limits, Result,
    duties::{self, DueOrder},
    ledger,
    retry::Backoff,
};

use super::{Backlog, LEASE};

const AT_ONCE: i64 = 64;
const LIMITS: Limits = Limits {
    lock: Duration::from_millis(50),
    ..Limits::BRIEF
};

pub(super) async fn step(database: &Database) -> Result<Backlog> {
    let due = duties::lease_orders(database, AT_ONCE, LEASE).await?;
    if due.is_empty() {
        return Ok(Backlog::Empty);
    }
    if judge(database, &due).await.is_err() {
        // One order may be locked or refused, which must not hold up the others.
        for order in &due {
            judge_alone(database, order).await?;
        }
    }
    Ok(Backlog::More)
}

async fn judge_alone(database: &Database, due: &DueOrder) -> Result<()> {
    let Err(error) = judge(database, slice::from_ref(due)).await else {
        return Ok(());
    };
    match error.fault() {
        Fault::Unavailable => Err(error),
        // It is due again when the lease runs out.
        Fault::Contended => Ok(()),
        Fault::Refused => {
            let reference = due.order.reference.as_str();
            tracing::error!(%error, reference, "the database refused a change to an order");
            duties::postpone_order(database, due.id, Backoff::after_refusals(due.tries)).await
        }
    }
}

async fn judge(database: &Database, due: &[DueOrder]) -> Result<()> {
    let ids: Vec<i64> = due.iter().map(|due| due.id).collect();
    let orders: Vec<_> = due.iter().map(|due| due.order.clone()).collect();
    let mut tx = database.begin(LIMITS).await?;
    ledger::judge(&mut tx, &orders, Utc::now()).await?;
    duties::finish_orders(&mut tx, &ids).await?;
    tx.commit().await
}
