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
mod routes;
mod webhook;

use std::sync::Arc;

use axum::{
    Router,
    routing::{any, get},
};
use shiponce_gateways::Endpoint;
use shiponce_ingest::Ingest;
use shiponce_store::Database;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{answer::Answer, body::BodyBudget, handover::Handover, routes::Routes};

pub struct Receiver {
    routes: Routes,
    body_budget: BodyBudget,
    ingest: Ingest,
    handover: Handover,
    /// Work that must outlive a client that hangs up.
    tasks: TaskTracker,
}

impl Receiver {
    pub fn new(database: Database, endpoints: Vec<Endpoint>) -> Arc<Self> {
        for endpoint in &endpoints {
            metrics::register(endpoint);
        }
        let routes = Routes::new(endpoints);
        let tasks = TaskTracker::new();
        Arc::new(Self {
            ingest: Ingest::start(database.clone(), routes.sources()),
            routes,
            body_budget: BodyBudget::default(),
            handover: Handover::new(database, tasks.clone()),
            tasks,
        })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/healthz", get(|| async { "ok\n" }))
            .route("/webhooks/{*path}", any(receive::receive))
            .fallback(|| async { Answer::NotFound })
            .with_state(self.clone())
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
