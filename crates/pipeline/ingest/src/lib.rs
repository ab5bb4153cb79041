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
pub mod duties;
mod endpoint_source;
mod entry;
mod exported;
mod fallback;
pub mod forwards;
mod gate;
mod job;
mod ladder;
pub mod ledger;
mod observation;
mod preview;
mod readiness;
mod receipts;
mod shops_word;
mod sources;
mod transaction;

use std::sync::Arc;

use shiponce_postgres::Database;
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
    receipts::DISMISSED,
    sources::{Reader, Source, Sources},
};

pub struct Ingest {
    database: Database,
    sources: Sources,
    batcher: Batcher,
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

    /// For a command that runs no duties, which otherwise do this.
    pub async fn read_modes(&self) -> shiponce_postgres::Result<()> {
        duties::read_modes(self).await
    }

    /// Runs the background duties until it is dropped.
    pub async fn run_duties(&self) {
        Box::pin(duties::run(self)).await;
    }
}
