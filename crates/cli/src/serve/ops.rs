//! The private port for probes and Prometheus.
//!
//! `/healthz` says only that the process is up. `/readyz` gives the first reason not to send it
//! work: a stop, the database, or its own.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use shiponce_postgres::{Database, readiness, schema};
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
        if self.stop.is_cancelled() {
            return Some("stopping".to_owned());
        }
        let asking = async {
            match self.check_database().await {
                Ok(()) => (self.unready)().await,
                Err(error) => Some(error.to_string()),
            }
        };
        let answer = tokio::time::timeout(READY_DEADLINE, asking).await;
        answer.unwrap_or_else(|_| Some("Postgres does not answer".to_owned()))
    }

    async fn check_database(&self) -> shiponce_postgres::Result<()> {
        schema::check(&self.database).await?;
        readiness::check_writable(&self.database).await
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
