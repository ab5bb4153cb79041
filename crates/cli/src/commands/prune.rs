//! `shiponce prune`

use std::{io, path::PathBuf};

use anyhow::Result;
use chrono::TimeDelta;
use shiponce_operations::retention::prune::{self, Age, Pruned};

use crate::{
    arguments::{Scope, Who, age},
    context::Context,
    output,
};

#[derive(clap::Args)]
#[command(after_help = "\
It takes only finished receipts and settled messages, and is safe to interrupt.
Orders, payments and refunds stay, so a pruned event that comes again ships nothing.

Example:
  shiponce prune --older-than 90d --archive /var/lib/shiponce/archive")]
pub struct Prune {
    /// The folder for the compressed copies
    #[arg(long, value_name = "DIR")]
    archive: PathBuf,
    #[arg(long, default_value = crate::settings::DEFAULT_AGE, value_parser = age, value_name = "AGE")]
    older_than: TimeDelta,
    /// Allow an age under 35 days
    #[arg(long)]
    force: bool,
    /// Only count them
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    who: Who,
    #[command(flatten)]
    scope: Scope,
}

impl Prune {
    pub async fn run(self, context: &Context) -> Result<()> {
        let older_than = if self.force {
            Age::forced(self.older_than)
        } else {
            Age::checked(self.older_than)?
        };
        let request = prune::Prune {
            tenant: self.scope.tenant.as_ref(),
            older_than,
            archive: &self.archive,
            dry_run: self.dry_run,
        };
        let bar = output::progress("pruned");
        let progress = move |kind, count| {
            bar.set_message(format!("{kind}s pruned"));
            bar.set_position(count);
        };
        let pruned = prune::run(context.database()?, request, &self.who.actor(), progress).await?;
        self.scope.print(&pruned, print)
    }
}

fn print(pruned: &Pruned) -> io::Result<()> {
    let verb = if pruned.dry_run {
        "Would archive and delete"
    } else {
        "Archived and deleted"
    };
    output::line(format!(
        "{verb} {} receipts and {} messages from before {} UTC.",
        pruned.receipts,
        pruned.messages,
        pruned.before.format("%Y-%m-%d %H:%M")
    ))?;
    for queue in &pruned.queues_with_dead_letters {
        output::line(format!(
            "The queue {queue} has dead letters at the broker, so the messages that it has not acknowledged stay. \
             Let a relay or that queue's consumer take them, and prune again."
        ))?;
    }
    Ok(())
}
