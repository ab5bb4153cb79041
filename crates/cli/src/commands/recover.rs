//! `shiponce recover`: the steps after a restore that a program can take.

use std::io;

use anyhow::{Context as _, Result, ensure};
use chrono::{TimeDelta, Utc};
use serde::Serialize;
use shiponce_domain::Time;
use shiponce_endpoints::{Secrets, file::EndpointTables};
use shiponce_operations::recovery;
use shiponce_reconciler::{Options, Window};

use super::reconcile::ask::{self, Job, Report};
use crate::{
    arguments::{Who, time},
    context::Context,
    output,
};

const ALWAYS_LEFT: [&str; 5] = [
    "Move your own order counter past every reference that you have issued. A new order under an old reference has the old one's message ids, and a consumer drops them as repeats.",
    "Register again each order that was lost. `shiponce problems --kind unknown_order` lists those that were paid, after a minute.",
    "Enqueue again your own messages since then, unless their transactions were lost too.",
    "Do again what operators did since then: reviews, modes, stored endpoints, revoked tokens and erasures.",
    "With an old handler, its answers are lost too, so go through `shiponce orders unaccepted`.",
];

#[derive(clap::Args)]
#[command(after_help = "\
If your consumer's inbox went back too, first `import_order` each order that has shipped since then, or it ships again.
It is safe to repeat.

Example:
  shiponce recover --since 2026-01-05T09:50:00Z --dry-run")]
pub struct Recover {
    /// A little before the time that the database went back to
    #[arg(long, value_parser = time, value_name = "TIME")]
    since: Time,
    /// List the payments that would be recorded, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    who: Who,
}

#[derive(Serialize)]
struct Recovered {
    /// Every key's next `sequence` is above this. Absent in a dry run.
    sequence_floor: Option<i64>,
    #[serde(flatten)]
    reconciled: Report,
    /// Absent in a dry run, or if a gateway could not be read.
    resent_since: Option<Time>,
    left_for_the_shop: Vec<String>,
}

impl Recover {
    pub async fn run(self, context: &Context) -> Result<()> {
        let since = self.since;
        ensure!(since < Utc::now(), "--since must be in the past");
        let database = context.database()?;
        let tables = context.all_endpoints().await?;
        let endpoints = EndpointTables {
            may_be_empty: true,
            ..tables.clone()
        }
        .build(Secrets::None)?;
        let (asked, unasked): (Vec<_>, Vec<_>) = endpoints
            .into_iter()
            .partition(|endpoint| endpoint.settings.api.is_some());
        let known: Vec<String> = asked
            .iter()
            .chain(&unasked)
            .map(ToString::to_string)
            .collect();
        let mut left = Vec::new();
        for name in recovery::endpoints_besides(database, &known).await? {
            left.push(format!("{name} is not in these settings, and was not asked. Run this again with the receivers' settings and key."));
        }
        left.extend(unasked.iter().map(|endpoint| {
            format!("{endpoint} has no `api`. Have its gateway resend the events since then, or apply an export.")
        }));
        left.extend(ALWAYS_LEFT.map(str::to_owned));

        let actor = self.who.actor();
        let sequence_floor = if self.dry_run {
            None
        } else {
            Some(recovery::begin(database, since).await?)
        };
        let window = Window {
            since,
            until: Utc::now() + TimeDelta::seconds(1),
            is_thorough: true,
        };
        let options = Options {
            is_dry_run: self.dry_run,
            includes_history: false,
        };
        let reconciled = ask::ask_each(
            database,
            &tables,
            &asked,
            &Job::Window(window),
            options,
            &actor,
        )
        .await;
        let completeness = reconciled.ensure_complete();
        let resent_since = if self.dry_run || completeness.is_err() {
            None
        } else {
            Some(recovery::finish(database, since, &actor).await?)
        };

        let recovered = Recovered {
            sequence_floor,
            reconciled,
            resent_since,
            left_for_the_shop: left,
        };
        let printed = if self.json {
            output::json(&recovered)
        } else {
            print(&recovered)
        };
        completeness.context("the recovery is not finished, so run it again")?;
        Ok(printed?)
    }
}

fn print(recovered: &Recovered) -> io::Result<()> {
    if let Some(floor) = recovered.sequence_floor {
        output::line(format!("Every key's next sequence is above {floor}."))?;
    }
    ask::print(&recovered.reconciled)?;
    if let Some(since) = recovered.resent_since {
        output::line(format!(
            "The relays will send again what was published since {} UTC, and is not acknowledged.",
            since.format("%Y-%m-%d %H:%M:%S")
        ))?;
    }
    output::lines("\nLeft for you:")?;
    for step in &recovered.left_for_the_shop {
        output::line(format!("- {step}"))?;
    }
    Ok(())
}
