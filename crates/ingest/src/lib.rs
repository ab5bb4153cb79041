//! Gets what a source has observed into the database: its receipt, the order's change and the
//! outbox rows, in one transaction.
//!
//! One observation takes this way:
//!
//! 1. [`Ingest::submit`] queues it, and `batch` groups it with those that came at the same time.
//! 2. `transaction` takes their receipts (`entry`), loads and locks their payments and orders,
//!    has `decide` say what each comes to, writes that, and commits.
//! 3. If that fails, `fallback` tries it alone, and steps down the `ladder` until at least its
//!    receipt is safe.
//! 4. The `duties` come back to whatever could not be finished.

mod batch;
mod deadlines;
mod decide;
mod duties;
mod endpoint_source;
mod entry;
mod exported;
mod fallback;
mod gate;
mod job;
mod ladder;
mod observation;
mod preview;
mod readiness;
mod shops_word;
mod sources;
mod throttle;
mod transaction;

use std::sync::Arc;

use shiponce_domain::Reading;
use shiponce_store::{
    Database,
    receipts::{self, EventKey},
};
use tokio::sync::Notify;

use crate::{
    batch::Batcher,
    job::{Job, Origin},
};
pub use crate::{
    deadlines::Deadlines,
    endpoint_source::reader_of,
    exported::ExportedCapture,
    gate::Gate,
    observation::{NotRecorded, Observation, Recorded},
    sources::{Reader, Source, Sources},
    throttle::Throttle,
};

const MOST_EVENTS_OF_A_PAYMENT: i64 = 16;
const LOOK_UP_CONNECTIONS: usize = 2;

pub struct Ingest {
    database: Database,
    sources: Sources,
    batcher: Batcher,
    /// For what is asked before a submission.
    look_ups: Gate,
    /// Tells the duty that retries receipts that one has just fallen due.
    receipt_due: Notify,
    /// Says that the sources have been listed in the database.
    listed: Notify,
}

impl Ingest {
    pub fn start(database: Database, sources: Vec<Arc<Source>>) -> Self {
        Self {
            batcher: Batcher::start(database.clone()),
            database,
            sources: Sources::new(sources),
            look_ups: Gate::new(LOOK_UP_CONNECTIONS),
            receipt_due: Notify::new(),
            listed: Notify::new(),
        }
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// Succeeds only after the commit. The caller bounds how much it submits at once.
    pub async fn submit(
        &self,
        observation: Observation,
        deadlines: Deadlines,
    ) -> Result<Recorded, NotRecorded> {
        let job = Job {
            observation,
            origin: Origin::Delivery,
            deadlines,
        };
        let recorded = self.batcher.submit(job).await?;
        if recorded.is_due {
            self.receipt_due.notify_one();
        }
        Ok(recorded)
    }

    /// Whether the event would be new, of a payment that has had more than a real one does.
    pub async fn has_too_many_events(
        &self,
        source: &Source,
        reading: &Reading,
    ) -> shiponce_store::Result<bool> {
        let Some(payment_id) = reading.payment_id() else {
            return Ok(true);
        };
        let key = EventKey {
            tenant: &source.tenant,
            gateway: &source.gateway,
            event_id: &reading.event_id,
        };
        let _pass = self.look_ups.enter(&source.tenant).await;
        receipts::is_one_too_many(&self.database, key, payment_id, MOST_EVENTS_OF_A_PAYMENT).await
    }

    /// For a command that runs no duties, which otherwise do this.
    pub async fn read_modes(&self) -> shiponce_store::Result<()> {
        duties::read_modes(self).await
    }

    /// Runs the background duties until it is dropped.
    pub async fn run_duties(&self) {
        Box::pin(duties::run(self)).await;
    }
}
