//! The one binary: settings, telemetry, and a file for each command.

mod arguments;
mod client;
mod commands;
mod context;
mod output;
mod serve;
mod settings;
mod telemetry;

use std::{io::ErrorKind, process::ExitCode, time::Duration};

use clap::Parser;
use tokio::runtime::Builder;

use crate::{commands::Command, context::Context};

/// More threads cost memory and gain nothing: Postgres and the broker do the heavy work.
const MAX_THREADS: usize = 4;

/// Payment webhooks in, one order to ship out.
#[derive(Parser)]
#[command(
    name = "shiponce",
    version,
    max_term_width = 100,
    after_help = "\
Environment:
  DATABASE_URL           postgres://user:password@host/database
  AMQP_URL               amqp://user:password@host, or several with commas between
  SHIPONCE_ADMIN_TOKEN   the token for `admin`

Examples:
  shiponce init && shiponce migrate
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
    let Err(error) = run(Cli::parse()) else {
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
    let telemetry = telemetry::start(context.log_format)?;
    let threads =
        std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    // A relay mostly waits, and gains nothing from handing messages between threads.
    let runtime = match command {
        Command::Relay(_) => Builder::new_current_thread().enable_all().build(),
        _ => Builder::new_multi_thread()
            .worker_threads(threads)
            .enable_all()
            .build(),
    }?;
    let result = runtime.block_on(async {
        let result = command.run(&context).await;
        context.close().await;
        result
    });
    telemetry.flush();
    // A name look-up that hangs must not keep the process alive.
    runtime.shutdown_timeout(Duration::from_millis(100));
    result
}
