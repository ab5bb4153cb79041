//! Judges the orders that the shop has changed through SQL, which leaves a row in
//! `orders_to_judge` for each. They share a transaction, and go one at a time if that fails.

use std::{
    slice,
    time::{Duration, Instant},
};

use chrono::Utc;
use shiponce_postgres::{Database, Fault, Limits, Result};
use shiponce_service::Backoff;

use super::{Backlog, LEASE};
use crate::{
    duties::{
        queries,
        queries::{DueOrder, Lane},
    },
    ledger,
};

const FRESH_AT_ONCE: i64 = 64;
const FRESH_LIMITS: Limits = Limits {
    statement: Duration::from_millis(500),
    lock: Duration::from_millis(50),
    pins_plans: false,
};
/// Nobody waits for an order that has failed before, so a slow trigger gets its time.
const FAILED_LIMITS: Limits = Limits {
    statement: Duration::from_secs(60),
    ..FRESH_LIMITS
};

pub(super) async fn step(database: &Database, lane: Lane) -> Result<Backlog> {
    let (at_once, limits) = if lane.has_failed {
        (1, FAILED_LIMITS)
    } else {
        (FRESH_AT_ONCE, FRESH_LIMITS)
    };
    let due = queries::lease_orders(database, &lane, at_once, LEASE).await?;
    if due.len() > 1 && judge(database, &due, limits).await.is_ok() {
        return Ok(Backlog::More);
    }
    // The rest of a step that outlasts its lease is due again, and other tenants get a turn first.
    let started = Instant::now();
    for order in due.iter().take_while(|_| started.elapsed() < LEASE) {
        judge_alone(database, order, limits).await?;
    }
    Ok(Backlog::more_if(!due.is_empty()))
}

async fn judge_alone(database: &Database, due: &DueOrder, limits: Limits) -> Result<()> {
    let Err(error) = judge(database, slice::from_ref(due), limits).await else {
        return Ok(());
    };
    let wait = match error.fault() {
        Fault::Contended | Fault::Unavailable => Backoff::after_locks(due.failures),
        Fault::Refused => {
            let reference = due.order.reference.as_str();
            tracing::error!(%error, reference, "the database refused a change to an order");
            Backoff::after_refusals(due.failures)
        }
    };
    queries::postpone_order(database, due.id, wait, &error.to_string()).await
}

async fn judge(database: &Database, due: &[DueOrder], limits: Limits) -> Result<()> {
    let ids: Vec<i64> = due.iter().map(|due| due.id).collect();
    let orders: Vec<_> = due.iter().map(|due| due.order.clone()).collect();
    let mut tx = database.begin(limits).await?;
    ledger::judge(&mut tx, &orders, Utc::now()).await?;
    queries::finish_orders(&mut tx, &ids).await?;
    tx.commit_within_limits().await
}
