//! `shiponce migrate`: the schema, then the indexes of large tables, then the backfills.
//!
//! Each step is tried again while Postgres is down or busy, but not once it has refused.

use std::time::Duration;

use anyhow::{Context as _, Result};
use shiponce_operations::backfill::{self, Backfill};
use shiponce_postgres::{Database, DatabaseError, indexes, schema};
use shiponce_service::Backoff;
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
    pub(super) fn waiting(wait: Duration) -> Self {
        Self { wait }
    }

    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database()?;
        self.schema(database)
            .await
            .context("nothing was migrated")?;
        let version = self.finish(database).await?;
        Ok(output::line(format!(
            "The schema is at version {version}."
        ))?)
    }

    pub(super) async fn schema(&self, database: &Database) -> Result<(), DatabaseError> {
        self.retrying(|| schema::migrate(database)).await
    }

    /// The stages that can run beside live traffic. Returns the schema's version.
    pub(super) async fn finish(&self, database: &Database) -> Result<i64> {
        let version = schema::check(database).await?;
        let unfinished = |what: &str| {
            format!(
                "the schema is at version {version}, but run `shiponce migrate` again to {what}"
            )
        };
        for index in self.retrying(|| indexes::unbuilt(database)).await? {
            tracing::info!(index = index.name, "building an index");
            self.retrying(|| indexes::build(database, index, self.wait))
                .await
                .with_context(|| unfinished(&format!("build the index {}", index.name)))?;
        }
        for backfill in backfill::all() {
            self.backfill(database, backfill)
                .await
                .with_context(|| unfinished(backfill.purpose))?;
        }
        Ok(version)
    }

    async fn backfill(&self, database: &Database, backfill: Backfill) -> Result<(), DatabaseError> {
        loop {
            let started = Instant::now();
            if self.retrying(|| backfill.next_batch(database)).await? {
                return Ok(());
            }
            // Leaves the disk and the table to payments for a part of the time.
            tokio::time::sleep(started.elapsed() / 4).await;
        }
    }

    async fn retrying<T, F>(&self, step: impl Fn() -> F) -> Result<T, DatabaseError>
    where
        F: Future<Output = Result<T, DatabaseError>>,
    {
        let started = Instant::now();
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(1));
        loop {
            let error = match step().await {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            if !error.may_pass() || started.elapsed() >= self.wait {
                return Err(error);
            }
            tracing::warn!(%error, "cannot migrate yet");
            tokio::time::sleep(backoff.next_wait()).await;
        }
    }
}
