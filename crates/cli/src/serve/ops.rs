//! The private port for probes and Prometheus.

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

async fn ready(probes: State<Arc<Probes>>) -> (StatusCode, String) {
    let reason = match (probes.unready)().or(probes.stop.is_cancelled().then_some("stopping")) {
        Some(reason) => reason.to_owned(),
        None => match tokio::time::timeout(READY_DEADLINE, schema::check(&probes.database)).await {
            Ok(Ok(_)) => return (StatusCode::OK, "ready\n".to_owned()),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "Postgres does not answer".to_owned(),
        },
    };
    (StatusCode::SERVICE_UNAVAILABLE, reason + "\n")
}

async fn scrape(probes: State<Arc<Probes>>) -> impl IntoResponse {
    (
        [(
            header::CONTENT_TYPE,
            "text/plain; version=0.0.4; charset=utf-8",
        )],
        probes.metrics.render().await,
    )
}
