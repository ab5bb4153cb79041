//! `shiponce erase`

use std::{io, path::PathBuf};

use anyhow::Result;
use shiponce_domain::{OrderKey, Reference};
use shiponce_operations::retention::erase::{self, Erased, Needle, Subject};

use crate::{
    arguments::{Scope, Who},
    context::Context,
    output,
};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("subject").required(true)), after_help = "\
Ids, amounts, hashes and times stay. It cannot be undone, so try --dry-run first.

Example:
  shiponce erase --containing asha@example.com --archive /var/lib/shiponce/archive")]
pub struct Erase {
    /// All that belongs to this order
    #[arg(long, group = "subject")]
    reference: Option<Reference>,
    /// Each body, note and order's metadata that holds this whole value, however it is spelt
    #[arg(
        long,
        group = "subject",
        value_name = "TEXT",
        allow_hyphen_values = true
    )]
    containing: Option<String>,
    /// Also in the folder that `prune` wrote to
    #[arg(long, value_name = "DIR")]
    archive: Option<PathBuf>,
    /// Only count them, and name each order
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    who: Who,
    #[command(flatten)]
    scope: Scope,
}

impl Erase {
    pub async fn run(self, context: &Context) -> Result<()> {
        let tenant = self.scope.tenant.clone();
        let subject = match self.reference {
            Some(reference) => Subject::Order(OrderKey {
                tenant: tenant.unwrap_or_default(),
                reference,
            }),
            None => Subject::Containing {
                needle: Needle::new(&self.containing.unwrap_or_default())?,
                tenant,
            },
        };
        let database = context.database()?;
        let actor = self.who.actor();
        let bar = output::progress("erasing");
        let erased = match &self.archive {
            Some(folder) => {
                erase::run_with_archive(database, &subject, folder, self.dry_run, &actor).await?
            }
            None => erase::run(database, &subject, self.dry_run, &actor).await?,
        };
        drop(bar);
        self.scope.print(&erased, print)
    }
}

fn print(erased: &Erased) -> io::Result<()> {
    let verb = if erased.dry_run {
        "Would erase"
    } else {
        "Erased"
    };
    output::line(format!(
        "{verb} {} orders' metadata, {} receipts, {} messages, {} notes and {} archived rows.",
        erased.orders, erased.receipts, erased.messages, erased.notes, erased.archived
    ))?;
    let orders = Vec::from_iter(&erased.affected_orders);
    output::section("Orders", &["tenant", "reference"], &orders)?;
    if erased.skipped_count > 0 {
        let title = format!(
            "Skipped {}, which are still needed. Finish them, and erase again",
            erased.skipped_count
        );
        output::section(&title, &["kind", "tenant", "id", "reason"], &erased.skipped)?;
    }
    output::lines("\nOut of reach")?;
    for place in &erased.out_of_reach {
        output::line(format!("- {place}"))?;
    }
    Ok(())
}
