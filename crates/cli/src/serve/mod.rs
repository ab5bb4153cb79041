//! What the long-running commands share: listening, reporting on themselves, and stopping.
//!
//! A signal cancels [`Service::stop`]. The work then has a grace period to finish by itself, while
//! the ops port goes on answering, and is dropped if it has not.

mod descriptions;
pub mod http;
mod metrics;
mod ops;
mod presence;

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use futures_util::future::BoxFuture;
use shiponce_postgres::{Database, schema};
use shiponce_receiver::RefusalCounts;
use shiponce_service::Backoff;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};
use tokio_util::sync::CancellationToken;

use crate::{SHUTDOWN_DEADLINE, settings::Live, telemetry::FLUSH_DEADLINE};

/// A process has exited this long after a signal.
const EXIT_DEADLINE: Duration = Duration::from_secs(15);
/// How much of that its work may use.
const GRACE: Duration = Duration::from_secs(12);
const _: () = assert!(
    GRACE.as_millis() + FLUSH_DEADLINE.as_millis() + SHUTDOWN_DEADLINE.as_millis()
        < EXIT_DEADLINE.as_millis()
);

/// Why a process is not ready, beyond the database.
pub type Unready = Box<dyn Fn() -> BoxFuture<'static, Option<String>> + Send + Sync>;

/// For a process that needs only the database.
pub fn needs_nothing_else() -> Unready {
    Box::new(|| Box::pin(async { None }))
}

#[derive(Args)]
pub struct Ops {
    /// Serve /healthz, /readyz and /metrics here, privately
    #[arg(long, value_name = "ADDR")]
    ops_listen: Option<String>,
}

/// A process that is up.
pub struct Service {
    pub stop: CancellationToken,
    /// They go out with its heartbeat. Only a receiver has any.
    pub refusals: RefusalCounts,
    ops: Option<OpsPort>,
    database: Database,
}

struct OpsPort {
    listener: tokio::net::TcpListener,
    metrics: metrics::Metrics,
}

/// Cancelled by SIGTERM or Ctrl-C.
pub fn stop_signal() -> Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        drop(guard);
    });
    Ok(stop)
}

impl Service {
    /// Comes before anything that registers a metric.
    pub async fn start(ops: Ops, database: &Database) -> Result<Self> {
        let stop = stop_signal()?;
        let ops = match ops.ops_listen {
            Some(address) => Some(OpsPort {
                listener: http::listen("ops", &address).await?,
                metrics: metrics::Metrics::install(database.clone())?,
            }),
            None => None,
        };
        Ok(Self {
            stop,
            refusals: RefusalCounts::default(),
            ops,
            database: database.clone(),
        })
    }

    /// Keeps the settings up to date, and the process known to the database as this kind.
    pub fn follow<T: Send + Sync + 'static>(
        &self,
        kind: &'static str,
        settings: Live<T>,
    ) -> watch::Receiver<T> {
        tokio::spawn(presence::keep_noting(
            self.database.clone(),
            kind,
            settings.names(),
            self.refusals.clone(),
        ));
        settings.follow()
    }

    /// `work` ends by itself soon after `stop`. What it has not committed by the deadline is safe to drop.
    pub async fn run(self, unready: Unready, work: impl Future<Output = ()>) -> Result<()> {
        if let Some(OpsPort { listener, metrics }) = self.ops {
            let router = ops::router(self.database.clone(), metrics, unready, self.stop.clone());
            tokio::spawn(async move {
                http::serve(
                    listener,
                    router,
                    http::PRIVATE_HEADER_BYTES,
                    &CancellationToken::new(),
                )
                .await
            });
        }
        tokio::spawn(await_database(self.database));
        let deadline = async {
            self.stop.cancelled().await;
            tracing::info!("stopping");
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            biased;
            () = deadline => tracing::warn!("stopped with work unfinished; it will be done again"),
            () = work => {}
        }
        Ok(())
    }
}

async fn await_database(database: Database) {
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(10));
    while let Err(error) = schema::check(&database).await {
        tracing::warn!(%error, "waiting for the database");
        tokio::time::sleep(backoff.next_wait()).await;
    }
    tracing::info!("connected to the database");
}
