//! `shiponce tail`. It reads the outbox: a queue of its own would make every message look routed.

use std::{collections::BTreeSet, io::Write, time::Duration};

use anyhow::Result;
use chrono::TimeDelta;
use shiponce_domain::Time;
use shiponce_store::{
    Database, StoreError,
    operator::{health, messages},
};

use crate::{
    arguments::{Scope, time},
    context::Context,
    output, serve,
};

const POLL: Duration = Duration::from_millis(200);
const PAGE: i64 = 200;
/// Batches do not commit in the order of their times, so each look goes back this far.
const OVERLAP: TimeDelta = TimeDelta::seconds(3);

#[derive(clap::Args)]
#[command(
    after_help = "It takes nothing from any queue.\n\nExample:\n  shiponce tail --since 5m --json | jq .data"
)]
pub struct Tail {
    /// Start this far back, such as 5m [default: now]
    #[arg(long, value_parser = time, value_name = "TIME")]
    since: Option<Time>,
    /// Stop after this many messages
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    #[command(flatten)]
    scope: Scope,
}

impl Tail {
    pub async fn run(mut self, context: &Context) -> Result<()> {
        let (database, stop) = (context.database()?, serve::stop_signal()?);
        stop.run_until_cancelled(self.follow(database))
            .await
            .unwrap_or(Ok(()))
    }

    async fn follow(&mut self, database: &Database) -> Result<()> {
        let mut from = self.since.unwrap_or(health::server(database).await?.now);
        let mut seen = BTreeSet::new();
        eprintln!("Waiting for messages. Ctrl-C stops.");
        while self.count != Some(0) {
            match self.print_new(database, &mut from, &mut seen).await {
                Err(error) if error.is::<StoreError>() => {
                    tracing::warn!(%error, "cannot read the outbox; will keep trying")
                }
                printed => printed?,
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    async fn print_new(
        &mut self,
        database: &Database,
        from: &mut Time,
        seen: &mut BTreeSet<(Time, i64)>,
    ) -> Result<()> {
        let (mut after, now) = ((*from, 0), health::server(database).await?.now);
        loop {
            let mut page = messages::published_after(database, after, PAGE).await?;
            let Some(last) = page.last().filter(|_| self.count != Some(0)) else {
                break;
            };
            after = (last.published_at, last.id);
            page.retain(|row| {
                self.scope
                    .tenant()
                    .is_none_or(|tenant| tenant == row.tenant)
            });
            page.retain(|row| !seen.contains(&(row.published_at, row.id)));
            page.truncate(self.count.unwrap_or(usize::MAX));
            let bodies =
                messages::bodies(database, &page.iter().map(|row| row.id).collect::<Vec<_>>())
                    .await?;
            for row in page {
                let body = bodies.get(&row.id).map_or("null", String::as_str);
                if self.scope.json {
                    writeln!(std::io::stdout(), "{body}")?;
                } else {
                    output::line(format!(
                        "{}  {}.{}  {body}",
                        row.published_at.format("%H:%M:%S%.3f"),
                        row.tenant,
                        row.event_type
                    ))?;
                }
                seen.insert((row.published_at, row.id));
                self.count = self.count.map(|left| left - 1);
            }
            *from = (*from).max(after.0.min(now) - OVERLAP);
            *seen = seen.split_off(&(*from, 0));
        }
        *from = (*from).max(now - OVERLAP);
        Ok(())
    }
}
