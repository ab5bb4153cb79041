//! Gets what a source has observed into the database: its receipt, the order's change and the
//! outbox rows, in one transaction.
//!
//! One observation takes this way:
//!
//! 1. [`Ingest::submit`] queues it, and `batch` groups it with those that came at the same time.
//! 2. `transaction` takes their receipts (`take_receipts`), loads and locks their payments and orders,
//!    has `decide` say what each comes to, writes that, and commits.
//! 3. If that fails, `fallback` tries it alone, and writes less and less, as `fallback_policy` says, until at least its
//!    receipt is safe.
//! 4. The `duties` come back to whatever could not be finished.

mod apply_now;
mod batch;
mod deadlines;
mod decide;
mod duties;
mod exported;
mod fallback;
mod fallback_policy;
pub mod forwards;
mod job;
pub mod ledger;
mod manual_payment;
mod observation;
mod preview;
mod readiness;
mod receipts;
mod source;
mod take_receipts;
mod transaction;

use std::sync::Arc;

use shiponce_endpoints::{Catalog, Catalogs, modes::LiveModes};
use shiponce_postgres::Database;
use tokio::sync::Notify;

pub use crate::{
    apply_now::apply_now,
    deadlines::Deadlines,
    duties::finish_orders,
    exported::ExportedCapture,
    observation::{NotRecorded, Observation, Recorded},
    receipts::DISMISSED,
    source::Source,
};
use crate::{
    batch::Batcher,
    job::{Job, Origin},
};

pub struct Ingest {
    database: Database,
    catalogs: Catalogs,
    modes: LiveModes,
    batcher: Batcher,
    /// Tells the duty that retries receipts that one has just fallen due.
    receipt_due: Notify,
    /// Says that the endpoints have been listed in the database.
    endpoints_listed: Notify,
}

impl Ingest {
    pub fn start(database: Database, catalogs: Catalogs) -> Self {
        Self {
            batcher: Batcher::start(database.clone()),
            database,
            modes: LiveModes::new(catalogs.clone()),
            catalogs,
            receipt_due: Notify::new(),
            endpoints_listed: Notify::new(),
        }
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalogs.borrow().clone()
    }

    pub fn modes(&self) -> &LiveModes {
        &self.modes
    }

    /// An endpoint may have been declared a shared account, so its unmatched receipts get another look.
    pub fn note_endpoints_listed(&self) {
        self.endpoints_listed.notify_one();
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
        self.modes.read(&self.database).await
    }

    /// Runs the background duties until it is dropped.
    pub async fn run_duties(&self) {
        Box::pin(duties::run(self)).await;
    }
}
