//! What the long-running commands share: listening, reporting on themselves, and stopping.
//!
//! A process is one or more [`Part`]s. If a part or a background task ends before its time, so does the process.
//!
//! A signal cancels [`Service::stop`]. The work then has a grace period to finish by itself, while
//! the ops port goes on answering, and is dropped if it has not.

mod descriptions;
mod gauges;
mod health;

use std::{convert::Infallible, time::Duration};

use anyhow::{Result, bail};
use clap::Args;
use futures_util::future::{BoxFuture, LocalBoxFuture, try_join_all};
use shiponce_endpoints::{file::Reloading, processes};
use shiponce_operations::{health::clock, problems::notify};
use shiponce_postgres::{Database, readiness, schema};
use shiponce_receiver::RefusalCounts;
use shiponce_service::{
    Backoff, http_server, probes, prometheus, stop_signal, telemetry::FLUSH_DEADLINE, troubles,
};
use tokio::{sync::watch, task::JoinSet};
use tokio_util::sync::CancellationToken;
use url::Url;

use self::{gauges::Gauges, health::Health};
use crate::{SHUTDOWN_DEADLINE, context::Context};

/// A process has exited this long after a signal.
const EXIT_DEADLINE: Duration = Duration::from_secs(15);
/// How much of that its work may use.
const GRACE: Duration = Duration::from_secs(12);
const _: () = assert!(http_server::LAST_CALL.as_millis() < GRACE.as_millis());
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

/// For a process that must write down what it has done.
pub fn needs_to_write(database: &Database) -> Unready {
    let database = database.clone();
    Box::new(move || {
        let database = database.clone();
        Box::pin(async move {
            if troubles::is_raised(troubles::CANNOT_WRITE) {
                return Some("Postgres refuses its writes; the log has the error".to_owned());
            }
            readiness::is_disk_full(&database)
                .await
                .then(|| "Postgres's disk is full".to_owned())
        })
    })
}

#[derive(Args)]
pub struct Ops {
    /// Serve /healthz, /readyz and /metrics here, privately
    #[arg(long, value_name = "ADDR")]
    ops_listen: Option<String>,
}

/// One job of a process, such as receiving.
pub struct Part {
    pub name: &'static str,
    pub unready: Unready,
    /// It ends by itself soon after the stop. What it has not committed by the deadline is safe to drop.
    pub work: LocalBoxFuture<'static, ()>,
}

/// A process that is up.
pub struct Service {
    pub stop: CancellationToken,
    /// They go out with its heartbeat. Only a receiver has any.
    pub refusals: RefusalCounts,
    ops: Option<OpsPort>,
    database: Database,
    /// None of these ends while the process runs.
    tasks: JoinSet<()>,
}

struct OpsPort {
    listener: tokio::net::TcpListener,
    recorder: prometheus::Handle,
}

impl Service {
    /// Comes before anything that registers a metric.
    pub async fn start(ops: Ops, context: &Context) -> Result<Self> {
        let database = context.database()?;
        let stop = stop_signal()?;
        let ops = match ops.ops_listen {
            Some(address) => Some(OpsPort {
                listener: http_server::listen("ops", &address).await?,
                recorder: prometheus::install()?,
            }),
            None => None,
        };
        descriptions::register();
        let mut tasks = JoinSet::new();
        tasks.spawn(keep_watch(database.clone(), context.notify_url()));
        Ok(Self {
            stop,
            refusals: RefusalCounts::default(),
            ops,
            tasks,
            database: database.clone(),
        })
    }

    /// Keeps the settings up to date, and the process known to the database as this kind.
    pub fn follow<T: Send + Sync + 'static>(
        &mut self,
        kind: &'static str,
        settings: Reloading<T>,
    ) -> watch::Receiver<T> {
        let refusals = if kind == "receiver" {
            self.refusals.clone()
        } else {
            RefusalCounts::default()
        };
        self.tasks.spawn(processes::keep_noting(
            self.database.clone(),
            kind,
            settings.names(),
            move || refusals.recent(),
        ));
        settings.follow()
    }

    /// For a task that never ends, and may be dropped at any point.
    pub fn spawn(&mut self, task: impl Future<Output = Infallible> + Send + 'static) {
        self.tasks.spawn(async { match task.await {} });
    }

    pub async fn run(mut self, parts: Vec<Part>) -> Result<()> {
        let stop = &self.stop;
        let mut unready = Vec::new();
        let mut works = Vec::new();
        for part in parts {
            unready.push(part.unready);
            works.push(async move {
                part.work.await;
                if !stop.is_cancelled() {
                    bail!("the {} has stopped by itself", part.name);
                }
                Ok(())
            });
        }
        if let Some(OpsPort { listener, recorder }) = self.ops {
            let router = probes::router(Health {
                database: self.database.clone(),
                recorder,
                gauges: Gauges::new(self.database.clone()),
                unready,
                stop: self.stop.clone(),
            });
            self.tasks.spawn(async move {
                http_server::serve(
                    listener,
                    router,
                    http_server::PRIVATE_HEADER_BYTES,
                    &CancellationToken::new(),
                )
                .await
            });
        }
        tokio::spawn(await_database(self.database));
        let deadline = async {
            stop.cancelled().await;
            tracing::info!("stopping");
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            biased;
            () = deadline => tracing::warn!("stopped with work unfinished; it will be done again"),
            ended = try_join_all(works) => drop(ended?),
            Some(ended) = self.tasks.join_next() => match ended {
                Ok(()) => bail!("a background task has stopped by itself"),
                Err(error) => bail!("a background task has failed: {error}"),
            },
        }
        Ok(())
    }
}

/// The duties that every process shares, so that any one is enough.
async fn keep_watch(database: Database, notify_url: watch::Receiver<Option<Url>>) {
    let mending = async {
        // `run` may still be migrating.
        while schema::check(&database).await.is_err() {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        clock::keep_mending(&database).await
    };
    tokio::join!(
        Box::pin(mending),
        Box::pin(notify::run(&database, notify_url))
    );
}

async fn await_database(database: Database) {
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(10));
    while let Err(error) = schema::check(&database).await {
        tracing::warn!(%error, "waiting for the database");
        tokio::time::sleep(backoff.next_wait()).await;
    }
    tracing::info!("connected to the database");
}
