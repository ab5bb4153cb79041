//! The one binary: settings, telemetry, and a file for each command.
//!
//! `run` starts the log and a runtime, runs one command, and flushes. An error ends up in `main`,
//! which prints it with its causes on one line.

mod arguments;
mod client;
mod commands;
mod context;
mod output;
mod serve;
mod settings;
mod usage;

use std::{io::ErrorKind, process::ExitCode, time::Duration};

use clap::Parser;
use shiponce_service::telemetry;
use tokio::runtime::{Builder, Runtime};

use crate::{
    commands::Command,
    context::{Context, LogFormat},
};

/// More threads cost memory and gain nothing: Postgres and the broker do the heavy work.
const MAX_THREADS: usize = 4;
/// A name look-up that hangs must not keep the process alive.
const SHUTDOWN_DEADLINE: Duration = Duration::from_millis(100);

/// Payment webhooks in, one order to ship out.
#[derive(Parser)]
#[command(
    name = "shiponce",
    version,
    max_term_width = 100,
    after_help = "\
Environment:
  DATABASE_URL           postgres://user:password@host/database
  AMQP_URL               amqp://user:password@host, or several with commas between; optional for `run`
  SHIPONCE_ADMIN_TOKEN   the token for `admin`
  SHIPONCE_SECRETS_KEY   64 hex digits, for the endpoints that are kept in the database

Examples:
  shiponce init --deliver-to https://shop.example/fulfil && shiponce run
  shiponce migrate
  shiponce receiver --listen 0.0.0.0:8080 --config shiponce.toml
  shiponce relay
  shiponce orders show ord_1"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| usage::redacted(error).exit());
    let Err(error) = run(cli) else {
        return ExitCode::SUCCESS;
    };
    // The reader has seen enough, as with `| head`.
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    eprintln!("shiponce: {}", output::plain(&format!("{error:#}")));
    ExitCode::FAILURE
}

fn run(Cli { command, context }: Cli) -> anyhow::Result<()> {
    #[allow(
        deprecated,
        reason = "sqlx and lapin link ring, and one provider is enough"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let telemetry = telemetry::start(context.log_format == LogFormat::Json)?;
    let runtime = runtime_for(&command)?;
    let result = runtime.block_on(async {
        let result = command.run(&context).await;
        context.close().await;
        result
    });
    telemetry.flush();
    runtime.shutdown_timeout(SHUTDOWN_DEADLINE);
    result
}

fn runtime_for(command: &Command) -> std::io::Result<Runtime> {
    // These mostly wait, and gain nothing from handing messages between threads.
    if matches!(command, Command::Relay(_) | Command::Deliver(_)) {
        return Builder::new_current_thread().enable_all().build();
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Builder::new_multi_thread()
        .worker_threads(cores.min(MAX_THREADS))
        .enable_all()
        .build()
}
