//! Events that arrive together share a transaction, and so its round trips and its flush.
//!
//! A batch forms only while an earlier one is at work. Otherwise an event goes at once.

use std::{sync::Arc, time::Duration};

use shiponce_store::{Database, Limits};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot},
    time::{sleep, timeout, timeout_at},
};

use super::{Depth, Job, Origin, Recorded, alone::Alone, transaction};
use crate::answer::Answer;

/// Beyond this many unanswered events, the next gets a 503 at once.
const MAX_DELIVERIES: usize = 512;
const MAX_SWEPT: usize = 256;
const MAX_BATCH: usize = 64;
const BATCHES_AT_ONCE: usize = 2;
/// Under load events come in bursts. Without this pause, the first of each would take a whole transaction.
const GATHER: Duration = Duration::from_micros(500);
/// A batch that takes longer no longer counts against the next, so a slow one delays nobody else.
const YOUTH: Duration = Duration::from_millis(50);
/// Tight, because everyone in the batch pays for one event's lock or slow trigger.
const SHARED: Limits = Limits {
    statement: Duration::from_millis(400),
    lock: Duration::from_millis(100),
    pins_plans: false,
};

pub(crate) struct Ingest {
    queue: mpsc::Sender<Ticket>,
    room_for_deliveries: Arc<Semaphore>,
    room_for_sweep: Arc<Semaphore>,
}

struct Ticket {
    job: Arc<Job>,
    reply: oneshot::Sender<Recorded>,
    _room: OwnedSemaphorePermit,
}

impl Ingest {
    pub fn start(database: Database) -> Self {
        let (queue, tickets) = mpsc::channel(MAX_DELIVERIES + MAX_SWEPT);
        tokio::spawn(dispatch(database, tickets));
        let [room_for_deliveries, room_for_sweep] =
            [MAX_DELIVERIES, MAX_SWEPT].map(|jobs| Arc::new(Semaphore::new(jobs)));
        Self {
            queue,
            room_for_deliveries,
            room_for_sweep,
        }
    }

    pub fn room_for_sweep(&self) -> usize {
        self.room_for_sweep.available_permits()
    }

    /// Succeeds only after the commit.
    pub async fn submit(&self, job: Arc<Job>) -> Result<Recorded, Answer> {
        let room = if job.origin == Origin::Delivery {
            &self.room_for_deliveries
        } else {
            &self.room_for_sweep
        };
        let _room = room
            .clone()
            .try_acquire_owned()
            .map_err(|_| Answer::Overloaded)?;
        let (give_up_at, (reply, recorded)) = (job.patience.give_up_at, oneshot::channel());
        self.queue
            .try_send(Ticket { job, reply, _room })
            .map_err(|_| Answer::Overloaded)?;
        timeout_at(give_up_at, recorded)
            .await
            .ok()
            .and_then(Result::ok)
            .ok_or(Answer::NotCommitted)
    }
}

async fn dispatch(database: Database, mut tickets: mpsc::Receiver<Ticket>) {
    let (young, alone) = (
        Arc::new(Semaphore::new(BATCHES_AT_ONCE)),
        Alone::new(database.clone()),
    );
    while let Ok(youth) = young.clone().acquire_owned().await {
        let mut batch = Vec::new();
        if tickets.recv_many(&mut batch, MAX_BATCH).await == 0 {
            return;
        }
        if young.available_permits() == 0 && batch.len() < MAX_BATCH {
            sleep(GATHER).await;
            let room = MAX_BATCH - batch.len();
            batch.extend(std::iter::from_fn(|| tickets.try_recv().ok()).take(room));
        }
        let work = tokio::spawn(commit(database.clone(), alone.clone(), batch));
        tokio::spawn(async move {
            let _ = timeout(YOUTH, work).await;
            drop(youth);
        });
    }
}

async fn commit(database: Database, alone: Alone, mut batch: Vec<Ticket>) {
    batch.retain(|ticket| ticket.job.origin != Origin::Delivery || !ticket.reply.is_closed());
    let Some(give_up_at) = batch
        .iter()
        .map(|ticket| ticket.job.patience.give_up_at)
        .max()
    else {
        return;
    };
    let jobs: Vec<&Job> = batch.iter().map(|ticket| &*ticket.job).collect();
    match timeout_at(
        give_up_at,
        transaction::run(&database, SHARED, &jobs, Depth::Order, None),
    )
    .await
    {
        Ok(Ok(recorded)) => batch
            .into_iter()
            .zip(recorded)
            .for_each(|(ticket, recorded)| ticket.answer(recorded)),
        Ok(Err(failure)) if failure.is_in_doubt() => {
            tracing::warn!(error = %failure.error, "lost a commit's answer")
        }
        Ok(Err(_)) => {
            for ticket in batch {
                let alone = alone.clone();
                tokio::spawn(async move {
                    alone
                        .run(&ticket.job)
                        .await
                        .map(|recorded| ticket.answer(recorded))
                });
            }
        }
        Err(_) => tracing::warn!(events = batch.len(), "Postgres did not answer in time"),
    }
}

impl Ticket {
    fn answer(self, recorded: Recorded) {
        // If nobody listens any more, the gateway got a 503 and will find a duplicate.
        let _ = self.reply.send(recorded);
    }
}
