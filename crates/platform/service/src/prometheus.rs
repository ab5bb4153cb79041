//! The recorder that keeps this process's metrics for Prometheus.

use std::time::Duration;

pub use metrics_exporter_prometheus::PrometheusHandle as Handle;
use metrics_exporter_prometheus::{BuildError, PrometheusBuilder};

const BUCKET_SECONDS: [f64; 15] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 600.0,
];
const UPKEEP_EVERY: Duration = Duration::from_secs(2);

/// Call this before anything registers a metric.
pub fn install() -> Result<Handle, BuildError> {
    let handle = PrometheusBuilder::new()
        .set_buckets(&BUCKET_SECONDS)?
        .install_recorder()?;
    let samples = handle.clone();
    // Samples pile up until they are counted into buckets, scraped or not.
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UPKEEP_EVERY).await;
            samples.run_upkeep();
        }
    });
    Ok(handle)
}
