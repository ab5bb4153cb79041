//! Logs, and traces over OTLP.
//!
//! The log always goes to standard error. Spans are exported only where an OTLP endpoint is set.

use std::{io::IsTerminal, time::Duration};

use anyhow::{Result, anyhow};
use opentelemetry::{global, trace::TracerProvider};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};
use tracing::Level;
use tracing_subscriber::{
    EnvFilter, Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt,
};

/// lapin logs a line for each returned message, and the relay reports its errors itself.
const DEFAULT_FILTER: &str = "info,lapin=off,sqlx=warn,rustls=warn,opentelemetry=warn";
/// sqlx would quote a faulty line of the password file.
const NEVER_LOGGED: &str = "sqlx_postgres::options::pgpass=off";
pub const FLUSH_DEADLINE: Duration = Duration::from_secs(1);

pub struct Telemetry(Option<SdkTracerProvider>);

pub fn start(logs_json: bool) -> Result<Telemetry> {
    global::set_text_map_propagator(TraceContextPropagator::new());
    let filter = format!(
        "{DEFAULT_FILTER},{},{NEVER_LOGGED}",
        std::env::var("RUST_LOG").unwrap_or_default()
    );
    let log = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let log = if logs_json {
        log.json().flatten_event(true).with_span_list(false).boxed()
    } else {
        let has_colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        log.with_ansi(has_colour).boxed()
    };
    // The cause would quote the URL, which may hold a token.
    let provider = provider()
        .map_err(|_| anyhow!("cannot export traces; check the OTEL_EXPORTER_OTLP_* variables"))?;
    let traces = provider.as_ref().map(|provider| {
        let ours = Targets::new().with_target("shiponce", Level::INFO);
        tracing_opentelemetry::layer()
            .with_tracer(provider.tracer("shiponce"))
            .with_filter(ours)
    });
    tracing_subscriber::registry()
        .with(log.with_filter(EnvFilter::new(filter)))
        .with(traces)
        .init();
    Ok(Telemetry(provider))
}

fn provider() -> Result<Option<SdkTracerProvider>> {
    let is_set = |name| std::env::var(name).is_ok_and(|value| !value.is_empty());
    if !is_set("OTEL_EXPORTER_OTLP_ENDPOINT") && !is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
        return Ok(None);
    }
    let resource = if is_set("OTEL_SERVICE_NAME") {
        Resource::builder()
    } else {
        Resource::builder().with_service_name("shiponce")
    };
    let exporter = SpanExporter::builder().with_http().build()?;
    Ok(Some(
        SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(exporter)
            .build(),
    ))
}

impl Telemetry {
    pub fn flush(self) {
        let Some(provider) = self.0 else { return };
        if let Err(error) = provider.shutdown_with_timeout(FLUSH_DEADLINE) {
            tracing::warn!(%error, "the last traces were not exported");
        }
    }
}
