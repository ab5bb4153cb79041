//! The public edge. It verifies a webhook and commits its receipt, the order's change and the
//! outbox rows together. It never talks to the broker.
//!
//! `webhook` answers a request. `ingest` holds the transaction and what to do when it fails.
//! `sweep` comes back to what could not be finished. `handover` and `old_handler` serve a shop
//! that is still moving over.

mod answer;
mod body;
mod endpoints;
mod handover;
mod ingest;
mod old_handler;
mod sweep;
mod webhook;

use std::sync::Arc;

use axum::{
    Router,
    routing::{any, get},
};
use shiponce_gateways::Endpoint;
use shiponce_store::Database;
use tokio::sync::Notify;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{body::BodyBudget, endpoints::Endpoints, ingest::Ingest, old_handler::OldHandler};

pub struct Receiver {
    database: Database,
    endpoints: Endpoints,
    ingest: Ingest,
    old_handler: OldHandler,
    body_budget: BodyBudget,
    /// Work that must outlive a client that hangs up.
    tasks: TaskTracker,
    /// Tells the sweep that a receipt has just fallen due.
    receipt_due: Notify,
}

impl Receiver {
    pub fn new(database: Database, endpoints: Vec<Endpoint>) -> Arc<Self> {
        endpoints.iter().for_each(webhook::register_metrics);
        Arc::new(Self {
            ingest: Ingest::start(database.clone()),
            database,
            endpoints: Endpoints::new(endpoints),
            old_handler: OldHandler::default(),
            body_budget: BodyBudget::default(),
            tasks: TaskTracker::new(),
            receipt_due: Notify::new(),
        })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/healthz", get(|| async { "ok\n" }))
            .route("/webhooks/{*path}", any(webhook::receive))
            .fallback(|| async { answer::Answer::NotFound })
            .with_state(self.clone())
    }

    /// Runs the background duties until `stop`.
    pub async fn run(&self, stop: &CancellationToken) {
        stop.run_until_cancelled(async {
            tokio::join!(self.endpoints.follow(&self.database), sweep::run(self))
        })
        .await;
    }

    /// Waits for the requests whose clients have gone.
    pub async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}
