//! The private port for probes and Prometheus.
//!
//! `/healthz` says only that the process is up. `/readyz` gives the first reason not to send it work.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};

/// What a process can tell of itself.
pub trait Probed: Send + Sync + 'static {
    fn why_unready(&self) -> impl Future<Output = Option<String>> + Send;

    /// In Prometheus's text format.
    fn metrics(&self) -> impl Future<Output = String> + Send;
}

pub fn router<P: Probed>(process: P) -> Router {
    Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(ready::<P>))
        .route("/metrics", get(scrape::<P>))
        .with_state(Arc::new(process))
}

async fn ready<P: Probed>(process: State<Arc<P>>) -> (StatusCode, String) {
    match process.why_unready().await {
        None => (StatusCode::OK, "ready\n".to_owned()),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason + "\n"),
    }
}

async fn scrape<P: Probed>(process: State<Arc<P>>) -> impl IntoResponse {
    let content_type = "text/plain; version=0.0.4; charset=utf-8";
    (
        [(header::CONTENT_TYPE, content_type)],
        process.metrics().await,
    )
}
