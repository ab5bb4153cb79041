//! `shiponce tail`

use std::{
    io::{self, Write},
    time::Duration,
};

use anyhow::Result;
use shiponce_domain::Time;
use shiponce_operations::outbox::tail::{Follower, Published};
use shiponce_postgres::Database;

use crate::{
    arguments::{Scope, time},
    context::Context,
    output,
};

const POLL: Duration = Duration::from_millis(200);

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
    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database()?;
        let stop = shiponce_service::stop_signal()?;
        stop.run_until_cancelled(self.follow(database))
            .await
            .unwrap_or(Ok(()))
    }

    async fn follow(&self, database: &Database) -> Result<()> {
        let mut follower = Follower::new(database, self.scope.tenant.clone(), self.since).await?;
        let mut left = self.count.unwrap_or(usize::MAX);
        eprintln!("Waiting for messages. Ctrl-C stops.");
        while left > 0 {
            match follower.next_page(database).await {
                Ok(Some(page)) => {
                    for message in page.iter().take(left) {
                        self.print(message)?;
                    }
                    left = left.saturating_sub(page.len());
                }
                Ok(None) => tokio::time::sleep(POLL).await,
                Err(error) => {
                    tracing::warn!(%error, "cannot read the outbox; will keep trying");
                    tokio::time::sleep(POLL).await;
                }
            }
        }
        Ok(())
    }

    fn print(&self, message: &Published) -> io::Result<()> {
        if self.scope.json {
            return writeln!(io::stdout(), "{}", message.body);
        }
        output::line(format!(
            "{}  {}.{}  {}",
            message.published_at.format("%H:%M:%S%.3f"),
            message.tenant,
            message.event_type,
            message.body
        ))
    }
}
