//! The private port for probes and Prometheus.
//!
//! `/healthz` says only that the process is up. `/readyz` gives the first reason not to send it
//! work: its own, a stop, or the database.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use shiponce_store::{Database, schema};
use tokio_util::sync::CancellationToken;

use super::{Unready, metrics::Metrics};

const READY_DEADLINE: Duration = Duration::from_secs(2);

struct Probes {
    database: Database,
    metrics: Metrics,
    unready: Unready,
    stop: CancellationToken,
}

pub fn router(
    database: Database,
    metrics: Metrics,
    unready: Unready,
    stop: CancellationToken,
) -> Router {
    Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape))
        .with_state(Arc::new(Probes {
            database,
            metrics,
            unready,
            stop,
        }))
}

impl Probes {
    async fn why_unready(&self) -> Option<String> {
        if let Some(reason) = (self.unready)() {
            return Some(reason.to_owned());
        }
        if self.stop.is_cancelled() {
            return Some("stopping".to_owned());
        }
        match tokio::time::timeout(READY_DEADLINE, schema::check(&self.database)).await {
            Ok(Ok(_version)) => None,
            Ok(Err(error)) => Some(error.to_string()),
            Err(_) => Some("Postgres does not answer".to_owned()),
        }
    }
}

async fn ready(probes: State<Arc<Probes>>) -> (StatusCode, String) {
    match probes.why_unready().await {
        None => (StatusCode::OK, "ready\n".to_owned()),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason + "\n"),
    }
}

async fn scrape(probes: State<Arc<Probes>>) -> impl IntoResponse {
    let content_type = "text/plain; version=0.0.4; charset=utf-8";
    let text = probes.metrics.render().await;
    ([(header::CONTENT_TYPE, content_type)], text)
}
