//! Sending one batch, and writing down what became of it.
//!
//! The broker confirms before anything is written: a crash between the two repeats a message, where
//! the reverse would lose one. If the writing fails, `settle_retry` tries only the writing again.

use std::{collections::VecDeque, time::Duration};

use shiponce_postgres::Tx;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    broker::Broker,
    outbox,
    outbox::{Row, RowUpdate},
    outlet::Outlet,
    publish::Reply,
    scheduler::Answers,
    tally::Tally,
};

/// After this long no new wave starts, so that what was confirmed is committed soon.
const WAVES_FOR: Duration = Duration::from_secs(1);
const KEEP_ALIVE: Duration = Duration::from_secs(4);
// So a batch that has lost its locks has already stopped starting waves.
const _: () = assert!(WAVES_FOR.as_millis() < KEEP_ALIVE.as_millis());

/// Rows of one key, in sequence. A row with no key is a run by itself.
pub(crate) type Run = VecDeque<Row>;

pub(crate) struct Locked {
    pub tx: Tx,
    pub runs: Vec<Run>,
}

pub(crate) struct Sent {
    /// The error, if the locks were lost while the broker had the rows.
    tx: shiponce_postgres::Result<Tx>,
    updates: Vec<RowUpdate>,
}

impl Locked {
    pub async fn send(self, outlet: &Outlet, stop: &CancellationToken) -> (Answers, Sent) {
        let mut tx = Ok(self.tx);
        let mut sending = std::pin::pin!(send_waves(self.runs, outlet, stop));
        let tally = loop {
            if let Ok(tally) = timeout(KEEP_ALIVE, &mut sending).await {
                break tally;
            }
            if let Ok(alive) = &mut tx
                && let Err(error) = alive.keep_alive().await
            {
                tx = Err(error);
            }
        };
        tally.log();
        if let Some(broker) = outlet.broker.as_ref().filter(|_| tally.lacks_own_queue) {
            broker.redeclare();
        }
        let updates = tally.updates;
        (tally.answers, Sent { tx, updates })
    }
}

/// Sends in waves of one row for each key, so that a row that fails is never overtaken.
async fn send_waves(mut runs: Vec<Run>, outlet: &Outlet, stop: &CancellationToken) -> Tally {
    let mut tally = Tally::new();
    let started = Instant::now();
    if let Some(broker) = &outlet.broker {
        leave_out_closed(&mut runs, broker, &mut tally).await;
    }
    while !runs.is_empty() && !stop.is_cancelled() && !outlet.is_lost() {
        let heads: Vec<&Row> = runs.iter().filter_map(Run::front).collect();
        let mut replies = outlet.send(&heads, stop).await.into_iter();
        runs.retain_mut(|run| {
            let row = run.pop_front();
            let reply = replies.next().flatten();
            // A row with no reply stays pending, and so must the rest of its key.
            let (Some(row), Some(reply)) = (row, reply) else {
                return false;
            };
            let may_follow = tally.note(row, reply, &outlet.topology);
            may_follow && !run.is_empty()
        });
        if started.elapsed() > WAVES_FOR {
            break;
        }
    }
    tally
}

/// Turns away the routes with which nothing should be sent. The rest of the batch goes on.
async fn leave_out_closed(runs: &mut Vec<Run>, broker: &Broker, tally: &mut Tally) {
    let closed = broker.closed_routes(runs.iter().flatten()).await;
    if closed.is_empty() {
        return;
    }
    // A run keeps only what comes before its first such row.
    for run in runs.iter_mut() {
        if let Some(place) = run.iter().position(|row| closed.contains_key(&row.route))
            && let Some(row) = run.split_off(place).pop_front()
            && let Some(reason) = closed.get(&row.route)
        {
            tally.note(row, Reply::Declined(reason.clone()), &broker.topology);
        }
    }
    runs.retain(|run| !run.is_empty());
}

impl Sent {
    pub fn has_posts(&self) -> bool {
        self.updates
            .iter()
            .any(|update| !update.posted_to.is_empty())
    }

    /// Returns what could not be written down.
    pub async fn settle(self) -> Vec<RowUpdate> {
        let result = match self.tx {
            Ok(tx) => outbox::settle(tx, &self.updates).await,
            Err(error) => Err(error),
        };
        let Err(error) = result else {
            return Vec::new();
        };
        tracing::warn!(%error, "could not commit a batch");
        self.updates
    }
}
