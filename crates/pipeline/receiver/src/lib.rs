//! The public edge. It verifies a webhook, hands what it says to `ingest`, and answers after the
//! commit. It never talks to the broker.
//!
//! `receive` takes one request from its bytes (`body`) to its `answer`. `handover` and
//! `old_handler` serve a shop that is still moving over.

mod answer;
mod body;
mod certificates;
mod handover;
mod memory_budget;
mod metrics;
mod old_handler;
mod receive;
mod refusals;
mod routes;
mod secret_uses;
mod transmissions;
mod unknown_paths;
mod webhook;

use std::sync::Arc;

use axum::{Router, routing::get};
use shiponce_endpoints::{Catalogs, listing};
use shiponce_gateways::{Endpoint, Rejection};
use shiponce_ingest::Ingest;
use shiponce_postgres::{Database, Limits};
use shiponce_service::{LogThrottle, retry};
use strum::VariantArray;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use crate::refusals::RefusalCounts;
use crate::{
    body::Uploads, certificates::Certificates, handover::Handover, memory_budget::MemoryBudget,
    metrics::Metrics, secret_uses::SecretUses, unknown_paths::UnknownPaths,
};

const VERIFIED_BYTES: usize = 12 << 20;
const OVERFLOW_BYTES: usize = 4 << 20;
const UNVERIFIED_BYTES: usize = 2 << 20;

/// Each also bounds the sockets to the old handler, because a forward keeps its permit.
struct Budgets {
    verified: MemoryBudget,
    /// In shadow, for passing on what found the first full.
    overflow: MemoryBudget,
    /// In shadow, for passing on what failed verification.
    unverified: MemoryBudget,
}

pub struct Receiver {
    catalogs: Catalogs,
    /// Then a path that is not known may be a stored endpoint's, until those have been read.
    expects_stored: bool,
    metrics: Metrics,
    refusals: RefusalCounts,
    secret_uses: SecretUses,
    unknown_paths: UnknownPaths,
    uploads: Uploads,
    certificates: Certificates,
    budgets: Budgets,
    /// One for each cause.
    rejection_logs: [LogThrottle; Rejection::VARIANTS.len()],
    refusal_log: LogThrottle,
    ingest: Ingest,
    handover: Handover,
    /// Work that must outlive a client that hangs up.
    tasks: TaskTracker,
}

impl Receiver {
    pub fn new(
        database: Database,
        catalogs: Catalogs,
        expects_stored: bool,
        refusals: RefusalCounts,
    ) -> Arc<Self> {
        let metrics = Metrics::new();
        metrics.note_endpoints(&catalogs.borrow());
        let tasks = TaskTracker::new();
        Arc::new(Self {
            ingest: Ingest::start(database.clone(), catalogs.clone()),
            catalogs,
            expects_stored,
            metrics,
            refusals,
            secret_uses: SecretUses::default(),
            unknown_paths: UnknownPaths::default(),
            uploads: Uploads::default(),
            certificates: Certificates::default(),
            budgets: Budgets {
                verified: MemoryBudget::new(VERIFIED_BYTES),
                overflow: MemoryBudget::new(OVERFLOW_BYTES),
                unverified: MemoryBudget::new(UNVERIFIED_BYTES),
            },
            rejection_logs: Default::default(),
            refusal_log: LogThrottle::default(),
            handover: Handover::new(database, tasks.clone()),
            tasks,
        })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/healthz", get(|| async { "ok\n" }))
            .fallback(receive::receive)
            .with_state(self.clone())
    }

    /// Succeeds if a receipt could be committed just now.
    pub async fn check_readiness(&self) -> shiponce_postgres::Result<()> {
        self.ingest.check_readiness().await
    }

    /// Runs the background duties until `stop`.
    pub async fn run(&self, stop: &CancellationToken) {
        let duties = async {
            tokio::join!(
                self.ingest.run_duties(),
                self.follow_endpoints(),
                self.secret_uses.keep_writing(self.ingest.database()),
            )
        };
        stop.run_until_cancelled(duties).await;
    }

    /// Lists the file's endpoints in the database whenever they change. Stored ones are listed as they are put.
    async fn follow_endpoints(&self) {
        let mut catalogs = self.catalogs.clone();
        let mut listed = None;
        catalogs.mark_changed();
        while catalogs.changed().await.is_ok() {
            let catalog = catalogs.borrow_and_update().clone();
            self.metrics.note_endpoints(&catalog);
            let in_file: Vec<_> = catalog.in_file().cloned().collect();
            if !listed
                .as_deref()
                .is_some_and(|listed| are_the_same(&in_file, listed))
            {
                retry("list the endpoints", || self.list(&in_file)).await;
                listed = Some(in_file);
            }
            self.ingest.note_endpoints_listed();
        }
    }

    async fn list(&self, endpoints: &[Arc<Endpoint>]) -> shiponce_postgres::Result<()> {
        let mut tx = self.ingest.database().begin(Limits::BRIEF).await?;
        listing::put(&mut tx, endpoints).await?;
        tx.commit().await
    }

    /// Waits for the requests whose clients have gone.
    pub async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}

/// Reading the file again makes new endpoints, so comparing their addresses shows whether it was.
fn are_the_same(these: &[Arc<Endpoint>], those: &[Arc<Endpoint>]) -> bool {
    these
        .iter()
        .map(Arc::as_ptr)
        .eq(those.iter().map(Arc::as_ptr))
}
