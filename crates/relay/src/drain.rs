//! The relay's loop, for as long as one broker connection lasts.
//!
//! Each turn claims at most one batch and hands it to a task of its own. The loop then pauses, for
//! less the more recently there was work, and wakes early when a batch is confirmed or ends.

use std::{sync::Arc, time::Duration};

use shiponce_store::{Result, retry::Backoff};
use tokio::{
    sync::mpsc,
    task::{JoinError, JoinSet},
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use crate::{
    BrokerState, Relay,
    broker::Broker,
    claim::{Claimed, Claimer},
};

/// One can be with the broker while others are being claimed or committed.
const BATCHES_IN_FLIGHT: usize = 5;
const SHORTEST_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(200);
const _: () = assert!(SHORTEST_POLL.as_millis() <= LONGEST_POLL.as_millis());
/// What cannot be committed is sent again, so going straight on would flood the queues.
const PAUSE_AFTER_FAILED_COMMIT: Duration = Duration::from_secs(1);

pub(crate) async fn run(relay: &Relay, broker: Arc<Broker>, stop: &CancellationToken) {
    let mut claimer = Claimer::new(relay.database.clone());
    let mut backoff = Backoff::for_outage();
    let mut batches = JoinSet::new();
    let mut had_work_at = Instant::now();
    let (confirm, mut confirmed) = mpsc::channel(BATCHES_IN_FLIGHT);
    while !stop.is_cancelled() && !broker.is_lost() {
        relay.report(if broker.is_blocked() {
            BrokerState::Blocked
        } else {
            BrokerState::Connected
        });
        let has_room = !broker.is_blocked() && batches.len() < BATCHES_IN_FLIGHT;
        let claimed = if has_room {
            stop.run_until_cancelled(claimer.next(!batches.is_empty()))
                .await
        } else {
            None
        };
        let pause = match claimed {
            Some(Ok(Claimed::Batch(batch))) => {
                let broker = broker.clone();
                let stop = stop.clone();
                let confirm = confirm.clone();
                batches.spawn(async move { batch.send(&broker, &stop, confirm).await });
                had_work_at = Instant::now();
                backoff.reset();
                if claimer.is_behind() {
                    Duration::ZERO
                } else {
                    SHORTEST_POLL
                }
            }
            Some(Ok(Claimed::Passed)) => Duration::ZERO,
            // The poll tightens while work is arriving, and slackens when it stops.
            Some(Ok(Claimed::Nothing)) => {
                (had_work_at.elapsed() / 20).clamp(SHORTEST_POLL, LONGEST_POLL)
            }
            Some(Err(error)) => {
                tracing::warn!(%error, "cannot read the outbox; will keep trying");
                backoff.next_wait()
            }
            None => LONGEST_POLL,
        };
        tokio::select! {
            biased;
            Some(ids) = confirmed.recv() => claimer.confirmed(&ids),
            Some(ended) = batches.join_next() => {
                claimer.batch_moved();
                if !is_committed(ended) {
                    stop.run_until_cancelled(sleep(PAUSE_AFTER_FAILED_COMMIT)).await;
                }
            }
            () = stop.cancelled() => {}
            () = rest(pause) => {}
        }
    }
    if !stop.is_cancelled() {
        tracing::warn!("lost the broker; connecting again");
    }
    while let Some(ended) = batches.join_next().await {
        is_committed(ended);
    }
    broker.close().await;
}

/// Even a sleep of zero would wait for the timer's next tick.
async fn rest(pause: Duration) {
    if !pause.is_zero() {
        sleep(pause).await;
    }
}

/// Logs the reason if it is not.
fn is_committed(ended: Result<Result<()>, JoinError>) -> bool {
    let error = match ended {
        Ok(Ok(())) => return true,
        Ok(Err(error)) => error.to_string(),
        Err(error) => error.to_string(),
    };
    tracing::warn!(
        error,
        "could not commit a batch; its rows will be sent again"
    );
    false
}
