//! The public edge. It verifies a webhook, hands what it says to `ingest`, and answers after the
//! commit. It never talks to the broker.
//!
//! `receive` takes one request from its bytes (`body`) to its `answer`. `handover` and
//! `old_handler` serve a shop that is still moving over.

mod answer;
mod body;
mod handover;
mod metrics;
mod old_handler;
mod receive;
mod refusals;
mod room;
mod routes;
mod secret_uses;
mod strays;
mod webhook;

use std::sync::Arc;

use axum::{Router, routing::get};
use shiponce_endpoints::{Catalog, Entry};
use shiponce_gateways::{Endpoint, Rejection};
use shiponce_ingest::Ingest;
use shiponce_postgres::Database;
use shiponce_service::LogThrottle;
use strum::VariantArray;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use crate::refusals::RefusalCounts;
use crate::{
    body::Uploads, handover::Handover, metrics::Metrics, room::Room, routes::Routes,
    secret_uses::SecretUses, strays::Strays,
};

const VERIFIED_BYTES: usize = 12 << 20;
const OVERFLOW_BYTES: usize = 4 << 20;
const UNVERIFIED_BYTES: usize = 2 << 20;

/// Each also bounds the sockets to the old handler, because a forward keeps its seat.
struct Rooms {
    verified: Room,
    /// In shadow, for passing on what found the first full.
    overflow: Room,
    /// In shadow, for passing on what failed verification.
    unverified: Room,
}

pub type Catalogs = watch::Receiver<Arc<Catalog<Arc<Endpoint>>>>;

pub struct Receiver {
    catalogs: Catalogs,
    routes: watch::Sender<Routes>,
    /// Then a path that is not known may be a stored endpoint's, until those have been read.
    expects_stored: bool,
    metrics: Metrics,
    refusals: RefusalCounts,
    secret_uses: SecretUses,
    strays: Strays,
    uploads: Uploads,
    rooms: Rooms,
    /// One for each cause.
    rejection_logs: [LogThrottle; Rejection::VARIANTS.len()],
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
        let routes = Routes::new(&catalogs.borrow(), &metrics);
        let tasks = TaskTracker::new();
        Arc::new(Self {
            ingest: Ingest::start(database.clone(), routes.sources()),
            catalogs,
            routes: watch::Sender::new(routes),
            expects_stored,
            metrics,
            refusals,
            secret_uses: SecretUses::default(),
            strays: Strays::default(),
            uploads: Uploads::default(),
            rooms: Rooms {
                verified: Room::new(VERIFIED_BYTES),
                overflow: Room::new(OVERFLOW_BYTES),
                unverified: Room::new(UNVERIFIED_BYTES),
            },
            rejection_logs: Default::default(),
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

    async fn follow_endpoints(&self) {
        let mut catalogs = self.catalogs.clone();
        let mut noted_file = Vec::new();
        catalogs.mark_changed();
        while catalogs.changed().await.is_ok() {
            let catalog = catalogs.borrow_and_update().clone();
            let routes = Routes::new(&catalog, &self.metrics);
            self.ingest.sources().replace(routes.sources());
            self.routes.send_replace(routes);

            let in_file = catalog
                .entries
                .values()
                .filter(|entry| matches!(entry, Entry::InFile(_)));
            let in_file: Vec<_> = in_file.filter_map(Entry::usable).cloned().collect();
            if !are_the_same(&in_file, &noted_file) {
                self.secret_uses.note_file(in_file.clone());
                noted_file = in_file;
            }
        }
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
