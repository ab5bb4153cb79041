//! `shiponce prune`

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use chrono::TimeDelta;
use serde::Serialize;
use shiponce_domain::Time;
use shiponce_store::{
    Database, Limits,
    operator::{
        actions::{self, Actor},
        health,
        prune::{self, Kind, Removed},
    },
};

use super::archive;
use crate::{
    arguments::{Scope, Who, age},
    context::Context,
    output,
};

/// Gateways can resend an event for up to a month, and until then its receipt names it a duplicate.
const SAFE_AGE: TimeDelta = TimeDelta::days(35);
const MAX_BATCH_BYTES: usize = 8 << 20;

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
    #[arg(long, default_value = "90d", value_parser = age, value_name = "AGE")]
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

#[derive(Serialize)]
struct Pruned {
    receipts: u64,
    messages: u64,
    before: Time,
    dry_run: bool,
}

struct Pruner<'a> {
    database: &'a Database,
    tenant: Option<&'a str>,
    before: Time,
    /// Absent in a dry run.
    folder: Option<PathBuf>,
    actor: Actor,
}

impl Prune {
    pub async fn run(self, context: &Context) -> Result<()> {
        ensure!(
            self.older_than >= SAFE_AGE || self.force,
            "gateways resend events for up to a month, so an age under 35 days needs --force"
        );
        let (database, dry_run) = (context.database()?, self.dry_run);
        let before = health::server(database).await?.now - self.older_than;
        let folder = (!dry_run)
            .then(|| archive::prepare(&self.archive))
            .transpose()?;
        let pruner = Pruner {
            database,
            tenant: self.scope.tenant(),
            before,
            folder,
            actor: self.who.actor(),
        };
        let pruned = Pruned {
            receipts: pruner.all(Kind::Receipt).await?,
            messages: pruner.all(Kind::Message).await?,
            before,
            dry_run,
        };
        self.scope.print(
            &pruned,
            |Pruned {
                 receipts, messages, ..
             }| {
                let verb = if dry_run {
                    "Would archive and delete"
                } else {
                    "Archived and deleted"
                };
                output::line(format!(
                    "{verb} {receipts} receipts and {messages} messages from before {} UTC.",
                    before.format("%Y-%m-%d %H:%M")
                ))
            },
        )
    }
}

impl Pruner<'_> {
    async fn all(&self, kind: Kind) -> Result<u64> {
        let (bar, mut past) = (output::progress(&format!("{kind}s pruned")), 0);
        loop {
            let stride = prune::stride(self.database, kind, self.tenant, self.before, past).await?;
            let Some(last_id) = stride.last_id else {
                return Ok(bar.position());
            };
            past = last_id;
            let largest = stride
                .old
                .iter()
                .map(|(_, bytes)| *bytes as usize)
                .max()
                .unwrap_or_default();
            for rows in stride.old.chunks((MAX_BATCH_BYTES / largest.max(1)).max(1)) {
                bar.inc(
                    self.batch(kind, &rows.iter().map(|(id, _)| *id).collect::<Vec<_>>())
                        .await?,
                );
            }
        }
    }

    async fn batch(&self, kind: Kind, ids: &[i64]) -> Result<u64> {
        let Some(folder) = &self.folder else {
            return Ok(ids.len() as u64);
        };
        let mut tx = self.database.begin(Limits::PATIENT).await?;
        let removed: Vec<Removed> = prune::remove(&mut tx, kind, ids).await?;
        let count = removed.len() as u64;
        if count > 0 {
            // On disk before the commit: a crash here archives rows twice, where the reverse would lose them.
            let file = archive::write(folder, kind, removed)
                .context("cannot write the archive, so these rows were kept")?;
            actions::record(
                &mut tx,
                &self.actor,
                "prune",
                self.tenant,
                &format!("{count} {kind}s to {file}"),
            )
            .await?;
        }
        tx.commit().await?;
        Ok(count)
    }
}
