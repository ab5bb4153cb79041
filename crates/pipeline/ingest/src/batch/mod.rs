//! Observations that arrive together share a transaction, and so its round trips and its flush.
//!
//! Each batch takes one of a few slots, and whatever arrives while all are taken forms the next
//! batch. So when it is quiet, an observation goes at once and alone. The `fair_queue` says who shares.
//! If a batch of several tenants fails, each gets one of its own. If that fails, each of its
//! observations goes to the fallback.

mod fair_queue;

use std::{sync::Arc, time::Duration};

use shiponce_domain::Tenant;
use shiponce_postgres::{Database, Fault, Limits};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, sleep, timeout, timeout_at},
};

use self::fair_queue::{Batch, Ending, FairQueue, Item, Slot};
use crate::{
    NotRecorded, Recorded, fallback::Fallback, fallback_policy::Step, job::Job,
    readiness::ReceiptRefused, transaction,
};

/// Under load observations come in bursts. Without this pause, the first of each burst would take a
/// whole transaction.
const GATHER: Duration = Duration::from_micros(500);
/// A batch that takes longer gives up a shared slot, so that it delays nobody outside it.
const SLOT_TIME: Duration = Duration::from_millis(50);
/// A batch is slow if it takes this long, besides its round trips.
const SLOW: Duration = Duration::from_millis(100);
/// How many round trips a batch is allowed, each as long as its `begin` took.
const ROUND_TRIPS: u32 = 10;
const OWN_LIMITS: Limits = Limits {
    statement: Duration::from_millis(400),
    lock: Duration::from_millis(100),
    pins_plans: false,
};
/// The most that one tenant's trigger can cost another, before the two are parted.
const MIXED_LIMITS: Limits = Limits {
    statement: Duration::from_millis(250),
    ..OWN_LIMITS
};

const _: () = {
    // A batch that waits for a lock has left its slot before that wait ends.
    assert!(SLOT_TIME.as_millis() < MIXED_LIMITS.lock.as_millis());
    // A lock shows as a lock, and not as a slow statement.
    assert!(MIXED_LIMITS.lock.as_millis() < MIXED_LIMITS.statement.as_millis());
};

/// The batcher has no limit of its own: each caller bounds how many jobs it has waiting.
pub(crate) struct Batcher {
    shared: Arc<Shared>,
}

struct Shared {
    database: Database,
    fallback: Fallback,
    dispatcher: mpsc::UnboundedSender<Event>,
}

/// A queued job, and the way back to whoever submitted it.
struct Request {
    job: Job,
    reply: oneshot::Sender<Recorded>,
}

enum Event {
    Arrived(Box<Request>),
    Freed(Slot),
    Ended {
        tenants: Vec<Tenant>,
        ending: Ending,
        /// To be batched again.
        returned: Vec<Request>,
    },
}

impl Batcher {
    pub fn start(database: Database) -> Self {
        let (dispatcher, events) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared {
            fallback: Fallback::new(database.clone()),
            database,
            dispatcher,
        });
        tokio::spawn(dispatch(shared.clone(), events));
        Self { shared }
    }

    pub fn refusal(&self) -> &ReceiptRefused {
        &self.shared.fallback.refusal
    }

    /// Succeeds only after the commit.
    pub async fn submit(&self, job: Job) -> Result<Recorded, NotRecorded> {
        if job.origin.has_failed() {
            // It would most likely fail a batch too.
            return self.shared.fallback.run(&job).await.ok_or(NotRecorded);
        }
        let give_up_at = job.deadlines.give_up_at;
        let (reply, recorded) = oneshot::channel();
        self.shared
            .send(Event::Arrived(Box::new(Request { job, reply })));
        match timeout_at(give_up_at, recorded).await {
            Ok(Ok(recorded)) => Ok(recorded),
            Ok(Err(_)) | Err(_) => Err(NotRecorded),
        }
    }
}

async fn dispatch(shared: Arc<Shared>, mut events: mpsc::UnboundedReceiver<Event>) {
    let mut queue = FairQueue::new();
    while let Some(first) = events.recv().await {
        handle(&mut queue, first);
        handle_all(&mut queue, &mut events);
        if queue.could_gather() {
            sleep(GATHER).await;
            handle_all(&mut queue, &mut events);
        }
        while let Some(batch) = queue.next_batch() {
            tokio::spawn(shared.clone().run(batch));
        }
    }
}

fn handle_all(queue: &mut FairQueue<Request>, events: &mut mpsc::UnboundedReceiver<Event>) {
    while let Ok(event) = events.try_recv() {
        handle(queue, event);
    }
}

fn handle(queue: &mut FairQueue<Request>, event: Event) {
    match event {
        Event::Arrived(request) => queue.push(*request),
        Event::Freed(slot) => queue.free(&slot),
        Event::Ended {
            tenants,
            ending,
            returned,
        } => {
            queue.note(tenants, ending);
            queue.put_back(returned);
        }
    }
}

impl Shared {
    fn send(&self, event: Event) {
        // The dispatcher ends only with the process.
        let _ = self.dispatcher.send(event);
    }

    async fn run(self: Arc<Self>, batch: Batch<Request>) {
        let Batch {
            mut items,
            tenants,
            slot,
        } = batch;
        // Whoever has stopped waiting will submit it again.
        items.retain(|request| !request.reply.is_closed());
        let Some(slot) = slot else {
            return self.try_each_alone(items);
        };
        // A task of its own, so that even a panic gives the slot back.
        let work = tokio::spawn(self.clone().commit(items, tenants));
        match slot {
            Slot::Shared => _ = timeout(SLOT_TIME, work).await,
            Slot::Apart(_) => _ = work.await,
        }
        self.send(Event::Freed(slot));
    }

    async fn commit(self: Arc<Self>, requests: Vec<Request>, tenants: Vec<Tenant>) {
        let jobs: Vec<&Job> = requests.iter().map(|request| &request.job).collect();
        let Some(give_up_at) = jobs.iter().map(|job| job.deadlines.give_up_at).max() else {
            return;
        };
        let is_mixed = tenants.len() > 1;
        let limits = if is_mixed { MIXED_LIMITS } else { OWN_LIMITS };
        let step = Step::WHOLE;
        let started = Instant::now();
        let committing = transaction::run(&self.database, limits, &jobs, &step);
        let mut returned = Vec::new();
        let mut ending = Ending::Trouble;
        match timeout_at(give_up_at, committing).await {
            Ok(Ok(committed)) => {
                if started.elapsed() < SLOW + committed.round_trip * ROUND_TRIPS {
                    ending = Ending::Quick;
                }
                for (request, recorded) in requests.into_iter().zip(committed.recorded) {
                    request.answer(recorded);
                }
            }
            Ok(Err(failure)) if failure.is_in_doubt() => {
                tracing::warn!(error = %failure.error, "lost a commit's answer");
            }
            // That is no tenant's doing.
            Ok(Err(failure)) if failure.error.fault() == Fault::Unavailable => {
                return self.try_each_alone(requests);
            }
            Ok(Err(_)) if is_mixed => returned = requests,
            Ok(Err(_)) => self.try_each_alone(requests),
            Err(_) => tracing::warn!(events = requests.len(), "Postgres did not answer in time"),
        }
        self.send(Event::Ended {
            tenants,
            ending,
            returned,
        });
    }

    fn try_each_alone(self: &Arc<Self>, requests: Vec<Request>) {
        for request in requests {
            let shared = self.clone();
            tokio::spawn(async move {
                if let Some(recorded) = shared.fallback.run(&request.job).await {
                    request.answer(recorded);
                }
            });
        }
    }
}

impl Request {
    fn answer(self, recorded: Recorded) {
        // If nobody listens any more, the sender will try again and find a duplicate.
        let _ = self.reply.send(recorded);
    }
}

impl Item for Request {
    fn tenant(&self) -> &Tenant {
        self.job.tenant()
    }

    fn bytes(&self) -> usize {
        self.job.observation.evidence.len()
    }
}
