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
mod room;
mod routes;
mod strays;
mod webhook;

use std::sync::Arc;

use axum::{Router, routing::get};
use shiponce_gateways::{Endpoint, Rejection};
use shiponce_ingest::{Ingest, Throttle};
use shiponce_store::Database;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{body::Uploads, handover::Handover, room::Room, routes::Routes, strays::Strays};

/// Each also bounds the sockets to the old handler, because a forward keeps its seat.
struct Rooms {
    verified: Room,
    /// In shadow, for passing on what found the first full.
    overflow: Room,
    /// In shadow, for passing on what failed verification.
    unverified: Room,
}

pub struct Receiver {
    routes: Routes,
    strays: Strays,
    uploads: Uploads,
    rooms: Rooms,
    /// One for each cause.
    rejection_logs: [Throttle; Rejection::ALL.len()],
    ingest: Ingest,
    handover: Handover,
    /// Work that must outlive a client that hangs up.
    tasks: TaskTracker,
}

impl Receiver {
    pub fn new(database: Database, endpoints: Vec<Endpoint>) -> Arc<Self> {
        let routes = Routes::new(endpoints);
        let tasks = TaskTracker::new();
        Arc::new(Self {
            ingest: Ingest::start(database.clone(), routes.sources()),
            routes,
            strays: Strays::default(),
            uploads: Uploads::default(),
            rooms: Rooms {
                verified: Room::new(12 << 20),
                overflow: Room::new(4 << 20),
                unverified: Room::new(2 << 20),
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
    pub async fn check_readiness(&self) -> shiponce_store::Result<()> {
        self.ingest.check_readiness().await
    }

    /// Runs the background duties until `stop`.
    pub async fn run(&self, stop: &CancellationToken) {
        stop.run_until_cancelled(self.ingest.run_duties()).await;
    }

    /// Waits for the requests whose clients have gone.
    pub async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}
