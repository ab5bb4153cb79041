//! `shiponce run`: the parts of the other long-running commands, in one process.

use std::{convert::Infallible, time::Duration};

use anyhow::{Context as _, Result, ensure};
use shiponce_postgres::{Database, schema};
use tokio::time::sleep;

use super::{
    admin, deliver,
    migrate::Migrate,
    receiver,
    reconciler::{self, Duties},
    relay,
};
use crate::{
    context::{Context, is_set},
    serve::{Ops, Service},
    settings::Settings,
};

/// How long one try at migrating waits for a table that is busy.
const MIGRATION_WAIT: Duration = Duration::from_secs(10);
const MIGRATION_RETRY: Duration = Duration::from_secs(60);
/// A connection that a burst has opened is closed once it has been idle for this long.
const IDLE_TIME: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[command(after_help = "\
It migrates, and then runs the receiver, the relay, `deliver`, the reconciler and `admin`, each if the
settings call for it. With no AMQP_URL it serves the queues that have `deliver_to`.

Example:
  shiponce init --gateway stripe --deliver-to https://shop.example/fulfil && shiponce run")]
pub struct Run {
    /// Where gateways post to
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDR")]
    listen: String,
    /// Where the API and the console are served. Keep it off the internet
    #[arg(long, default_value = "127.0.0.1:8081", value_name = "ADDR")]
    admin_listen: String,
    #[command(flatten)]
    ops: Ops,
}

impl Run {
    pub async fn run(self, context: &Context) -> Result<()> {
        ensure!(
            context.settings_path().is_some(),
            "no settings: name a file with --config or SHIPONCE_CONFIG. `shiponce init` writes one"
        );
        let settings = context.settings()?;
        let database = context.database_for(
            "shiponce run",
            deliver::CONNECTIONS + reconciler::CONNECTIONS,
        )?;
        let mut service = Service::start(self.ops, context).await?;
        let Some(migrated) = service.stop.run_until_cancelled(migrate(database)).await else {
            return Ok(());
        };
        migrated?;

        // A broker that hangs, or a tenant in trouble, can use up only its own part's connections.
        let mut parts = vec![
            relay::part(context, &mut service, &database.sibling(relay::CONNECTIONS))?,
            deliver::part(context, &mut service, database)?,
        ];
        if settings.endpoints.may_be_empty || !settings.endpoints.in_file.is_empty() {
            parts.push(
                receiver::part(
                    context,
                    &mut service,
                    &database.sibling(receiver::CONNECTIONS),
                    &self.listen,
                )
                .await?,
            );
            parts.push(reconciler::part(
                context,
                &mut service,
                database,
                Duties::LeftToReceiver,
            )?);
        } else {
            tracing::info!(
                "the receiver and the reconciler are off, because the settings have no [[endpoint]]"
            );
        }
        if is_set(admin::TOKEN_VARIABLE) {
            parts.push(admin::part(context, &mut service, database, &self.admin_listen).await?);
        } else {
            tracing::info!(
                "the API and the console are off, because {} is not set",
                admin::TOKEN_VARIABLE
            );
        }
        admin::prune_daily(context, &mut service, database)?;
        service.spawn(finish_migrating(database.clone()));
        service.spawn(close_idle_connections(database.clone()));
        say_what_else_is_off(&settings)?;
        let names: Vec<&str> = parts.iter().map(|part| part.name).collect();
        tracing::info!("running: {}", names.join(", "));
        service.run(parts).await
    }
}

fn say_what_else_is_off(settings: &Settings) -> Result<()> {
    if !is_set("AMQP_URL") {
        tracing::info!("there is no broker, because AMQP_URL is not set");
        for queue in settings.clone().topology()?.broker_queues() {
            tracing::warn!(
                queue = queue.name,
                "this queue is not served, because it has no `deliver_to`"
            );
        }
    }
    if settings.daily_pruning()?.is_none() {
        tracing::info!("pruning is off, because the settings have no [prune]");
    }
    if settings.notify_url()?.is_none() {
        tracing::info!(
            "only this log tells of problems, because the settings have no [alerts] notify"
        );
    }
    Ok(())
}

/// Waits for Postgres without end. A role that may not migrate is enough for a schema that is up to date.
async fn migrate(database: &Database) -> Result<()> {
    while schema::check(database).await.is_err() {
        match Migrate::waiting(MIGRATION_WAIT).schema(database).await {
            Ok(()) => return Ok(_ = schema::check(database).await?),
            Err(error) if error.may_pass() => {}
            Err(error) => {
                return Err(error)
                    .context("cannot migrate; run `shiponce migrate` as the schema's owner");
            }
        }
    }
    Ok(())
}

async fn finish_migrating(database: Database) -> Infallible {
    while let Err(error) = Box::pin(Migrate::waiting(MIGRATION_WAIT).finish(&database)).await {
        tracing::warn!(
            error = format!("{error:#}"),
            "cannot finish migrating; will try again"
        );
        sleep(MIGRATION_RETRY).await;
    }
    std::future::pending().await
}

async fn close_idle_connections(database: Database) -> Infallible {
    loop {
        sleep(IDLE_TIME / 3).await;
        database.close_idle(IDLE_TIME).await;
    }
}
