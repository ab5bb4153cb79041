//! `shiponce migrate`: tries again while Postgres is down or busy, but not once it has refused.

use std::time::Duration;

use anyhow::{Context as _, Result};
use shiponce_store::{Fault, retry::Backoff, schema};
use tokio::time::Instant;

use crate::{context::Context, output};

#[derive(clap::Args)]
#[command(
    after_help = "It is safe to run twice, from two places at once, and beside live traffic."
)]
pub struct Migrate {
    /// Keep trying this long if Postgres is down or a table is busy
    #[arg(long, default_value = "10s", value_parser = humantime::parse_duration, value_name = "DURATION")]
    wait: Duration,
}

impl Migrate {
    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database()?;
        let started = Instant::now();
        let mut backoff = Backoff::for_outage();
        while let Err(error) = schema::migrate(database).await {
            if error.fault() == Fault::Refused || started.elapsed() >= self.wait {
                return Err(error).context("nothing was migrated");
            }
            tracing::warn!(%error, "cannot migrate yet");
            tokio::time::sleep(backoff.next_wait()).await;
        }
        let version = schema::check(database).await?;
        output::line(format!("The schema is at version {version}."))?;
        Ok(())
    }
}
