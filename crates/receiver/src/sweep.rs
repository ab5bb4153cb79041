//! The background duties: each comes back to work that could not be finished when it arose.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use futures_util::{StreamExt, stream};
use shiponce_gateways::Verified;
use shiponce_store::{
    Database, Fault, Limits, Result, ledger,
    retry::Backoff,
    sweep::{self, DueOrder, DueReceipt},
};
use tokio::sync::Notify;

use crate::{
    Receiver,
    ingest::{Job, LONGEST_RETRY_WAIT, Origin, Patience},
};

const POLL: Duration = Duration::from_millis(500);
/// How soon another receiver takes up work that this one began and said no more of.
const LEASE: Duration = Duration::from_secs(3);
const WAKEUPS_AT_ONCE: i64 = 5000;
const RECEIPTS_AT_ONCE: i64 = 128;
const RECEIPT_BYTES_AT_ONCE: i64 = 4 << 20;
const ORDERS_AT_ONCE: i64 = 64;
const JUDGING: Limits = Limits {
    lock: Duration::from_millis(50),
    ..Limits::BRIEF
};

pub(crate) async fn run(receiver: &Receiver) {
    let (database, never) = (&receiver.database, Notify::new());
    tokio::join!(
        repeat("wake receipts", POLL, &never, || wake(receiver)),
        repeat("retry receipts", POLL, &receiver.receipt_due, || {
            retry_receipts(receiver)
        }),
        repeat("judge orders", POLL, &never, || judge_orders(database)),
        repeat("expire receipts", POLL * 4, &never, || async {
            Ok(sweep::expire(database, 1000).await? > 0)
        }),
    );
}

/// `step` says whether more work is waiting.
async fn repeat<Step: Future<Output = Result<bool>>>(
    duty: &str,
    poll: Duration,
    hint: &Notify,
    step: impl Fn() -> Step,
) {
    let mut backoff = Backoff::new(poll, Duration::from_secs(2));
    let mut is_failing = false;
    loop {
        match step().await {
            Ok(has_more) => {
                is_failing = false;
                backoff.reset();
                if !has_more {
                    let _ = tokio::time::timeout(poll, hint.notified()).await;
                }
            }
            Err(error) => {
                if !std::mem::replace(&mut is_failing, true) {
                    tracing::warn!(%error, "cannot {duty}; will keep trying");
                }
                tokio::time::sleep(backoff.next_wait()).await;
            }
        }
    }
}

async fn wake(receiver: &Receiver) -> Result<bool> {
    let used = sweep::wake(&receiver.database, WAKEUPS_AT_ONCE).await?;
    if used > 0 {
        receiver.receipt_due.notify_one();
    }
    Ok(used == WAKEUPS_AT_ONCE)
}

async fn retry_receipts(receiver: &Receiver) -> Result<bool> {
    let limits = (
        RECEIPTS_AT_ONCE.min(receiver.ingest.room_for_sweep() as i64),
        RECEIPT_BYTES_AT_ONCE,
    );
    let due = sweep::lease_receipts(
        &receiver.database,
        &receiver.endpoints.scopes(),
        limits,
        LEASE,
    )
    .await?;
    let has_more = !due.is_empty();
    // A try that is slow goes on by itself, and holds up no others.
    let _ = tokio::time::timeout(
        POLL,
        stream::iter(due).for_each_concurrent(None, |receipt| retry(receiver, receipt)),
    )
    .await;
    Ok(has_more)
}

async fn retry(receiver: &Receiver, receipt: DueReceipt) {
    let Some(endpoint) =
        receiver
            .endpoints
            .of_receipt(&receipt.tenant, &receipt.gateway, &receipt.endpoint)
    else {
        return;
    };
    let body = bytes::Bytes::from(receipt.body);
    let job = Job {
        reading: endpoint.read(&Verified::from_receipt(receipt.event_id, body.clone())),
        endpoint: endpoint.clone(),
        body,
        mode: receipt.mode,
        origin: Origin::Sweep {
            receipt_id: receipt.id,
        },
        traceparent: None,
        patience: Patience::sweep(),
    };
    // If this fails, the lease runs out and the receipt falls due again.
    if let Ok(recorded) = receiver.ingest.submit(Arc::new(job)).await {
        tracing::debug!(receipt = receipt.id, outcome = %recorded.outcome, reason = recorded.reason, "tried again");
    }
}

async fn judge_orders(database: &Database) -> Result<bool> {
    let due = sweep::lease_orders(database, ORDERS_AT_ONCE, LEASE).await?;
    if due.is_empty() || judge(database, &due).await.is_ok() {
        return Ok(!due.is_empty());
    }
    // One order may be locked or refused, which must not hold up the others.
    for order in &due {
        let Err(error) = judge(database, std::slice::from_ref(order)).await else {
            continue;
        };
        match error.fault() {
            Fault::Unavailable => return Err(error),
            Fault::Contended => {}
            Fault::Refused => {
                tracing::error!(%error, reference = order.order.1.as_str(), "the database refused a change to an order");
                sweep::postpone_order(
                    database,
                    order.id,
                    Backoff::after(order.tries, LONGEST_RETRY_WAIT),
                )
                .await?;
            }
        }
    }
    Ok(true)
}

async fn judge(database: &Database, due: &[DueOrder]) -> Result<()> {
    let (ids, orders): (Vec<_>, Vec<_>) = due.iter().map(|due| (due.id, due.order.clone())).unzip();
    let mut tx = database.begin(JUDGING).await?;
    ledger::judge(&mut tx, &orders, Utc::now()).await?;
    sweep::finish_orders(&mut tx, &ids).await?;
    tx.commit().await
}
