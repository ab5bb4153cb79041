//! Observations that arrive together share a transaction, and so its round trips and its flush.
//!
//! Each batch takes one of a few slots, and whatever arrives while all are taken forms the next
//! batch. So when it is quiet, an observation goes at once and alone. A batch gives up its slot when
//! it ends or turns out to be slow. If it fails, each of its observations goes to the fallback.

use std::{sync::Arc, time::Duration};

use shiponce_store::{Database, Limits};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot},
    time::{sleep, timeout, timeout_at},
};

use crate::{
    NotRecorded, Recorded,
    fallback::Fallback,
    job::{Job, Origin},
    ladder::Step,
    transaction,
};

/// Beyond this many unanswered deliveries, the next is refused at once.
const MAX_DELIVERIES: usize = 512;
const MAX_RETRIES: usize = 256;
const MAX_BATCH: usize = 64;
const SLOTS: usize = 2;
/// Under load observations come in bursts. Without this pause, the first of each burst would take a
/// whole transaction.
const GATHER: Duration = Duration::from_micros(500);
/// A batch that takes longer gives up its slot, so that a slow one delays nobody else.
const SLOW_BATCH: Duration = Duration::from_millis(50);
/// Tight, because everyone in the batch pays for one member's lock or slow trigger.
const SHARED_LIMITS: Limits = Limits {
    statement: Duration::from_millis(400),
    lock: Duration::from_millis(100),
    pins_plans: false,
};

const _: () = {
    // A batch that waits for a lock has left its slot before that wait ends.
    assert!(SLOW_BATCH.as_millis() < SHARED_LIMITS.lock.as_millis());
    // A lock shows as a lock, and not as a slow statement.
    assert!(SHARED_LIMITS.lock.as_millis() < SHARED_LIMITS.statement.as_millis());
};

pub(crate) struct Batcher {
    queue: mpsc::Sender<Ticket>,
    room_for_deliveries: Arc<Semaphore>,
    room_for_retries: Arc<Semaphore>,
}

/// A queued job, and the way back to whoever submitted it.
struct Ticket {
    job: Job,
    reply: oneshot::Sender<Recorded>,
    _room: OwnedSemaphorePermit,
}

impl Batcher {
    pub fn start(database: Database) -> Self {
        let (queue, tickets) = mpsc::channel(MAX_DELIVERIES + MAX_RETRIES);
        tokio::spawn(dispatch(database, tickets));
        Self {
            queue,
            room_for_deliveries: Arc::new(Semaphore::new(MAX_DELIVERIES)),
            room_for_retries: Arc::new(Semaphore::new(MAX_RETRIES)),
        }
    }

    pub fn room_for_retries(&self) -> usize {
        self.room_for_retries.available_permits()
    }

    /// Succeeds only after the commit.
    pub async fn submit(&self, job: Job) -> Result<Recorded, NotRecorded> {
        let room = match job.origin {
            Origin::Delivery => &self.room_for_deliveries,
            Origin::Retry { .. } => &self.room_for_retries,
        };
        let Ok(_room) = room.clone().try_acquire_owned() else {
            return Err(NotRecorded::Overloaded);
        };
        let give_up_at = job.deadlines.give_up_at;
        let (reply, recorded) = oneshot::channel();
        if self.queue.try_send(Ticket { job, reply, _room }).is_err() {
            return Err(NotRecorded::Overloaded);
        }
        match timeout_at(give_up_at, recorded).await {
            Ok(Ok(recorded)) => Ok(recorded),
            Ok(Err(_)) | Err(_) => Err(NotRecorded::Unconfirmed),
        }
    }
}

async fn dispatch(database: Database, mut tickets: mpsc::Receiver<Ticket>) {
    let slots = Arc::new(Semaphore::new(SLOTS));
    let fallback = Arc::new(Fallback::new(database.clone()));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let mut batch = Vec::new();
        if tickets.recv_many(&mut batch, MAX_BATCH).await == 0 {
            return;
        }
        let is_busy = slots.available_permits() == 0;
        if is_busy && batch.len() < MAX_BATCH {
            sleep(GATHER).await;
            while batch.len() < MAX_BATCH
                && let Ok(ticket) = tickets.try_recv()
            {
                batch.push(ticket);
            }
        }
        let work = tokio::spawn(commit(database.clone(), fallback.clone(), batch));
        tokio::spawn(async move {
            let _ = timeout(SLOW_BATCH, work).await;
            drop(slot);
        });
    }
}

async fn commit(database: Database, fallback: Arc<Fallback>, mut batch: Vec<Ticket>) {
    batch.retain(|ticket| !ticket.is_abandoned());
    let jobs: Vec<&Job> = batch.iter().map(|ticket| &ticket.job).collect();
    let Some(give_up_at) = jobs.iter().map(|job| job.deadlines.give_up_at).max() else {
        return;
    };
    let step = Step::WHOLE;
    let committing = transaction::run(&database, SHARED_LIMITS, &jobs, &step);
    match timeout_at(give_up_at, committing).await {
        Ok(Ok(recorded)) => {
            for (ticket, recorded) in batch.into_iter().zip(recorded) {
                ticket.answer(recorded);
            }
        }
        Ok(Err(failure)) if failure.is_in_doubt() => {
            tracing::warn!(error = %failure.error, "lost a commit's answer");
        }
        Ok(Err(_)) => {
            for ticket in batch {
                tokio::spawn(ticket.try_alone(fallback.clone()));
            }
        }
        Err(_) => tracing::warn!(events = batch.len(), "Postgres did not answer in time"),
    }
}

impl Ticket {
    /// Its sender has been told to send it again. A retry goes on with nobody waiting.
    fn is_abandoned(&self) -> bool {
        self.job.origin == Origin::Delivery && self.reply.is_closed()
    }

    async fn try_alone(self, fallback: Arc<Fallback>) {
        if let Some(recorded) = fallback.run(&self.job).await {
            self.answer(recorded);
        }
    }

    fn answer(self, recorded: Recorded) {
        // If nobody listens any more, the sender will try again and find a duplicate.
        let _ = self.reply.send(recorded);
    }
}
