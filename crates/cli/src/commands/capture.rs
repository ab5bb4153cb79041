//! `shiponce capture`: writes each line of an export to a private file, or to standard output.

use std::{
    fs::{File, Permissions},
    io::{self, BufWriter, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result};
use chrono::{TimeDelta, Utc};
use shiponce_domain::Tenant;
use shiponce_drill::{Scrubbing, Selection};
use shiponce_endpoints::Secrets;

use crate::{arguments::Range, context::Context, output};

const OWNER_ONLY: u32 = 0o600;

/// The database's clock may be ahead of ours.
const CLOCK_MARGIN: TimeDelta = TimeDelta::seconds(1);

#[derive(clap::Args)]
pub struct Capture {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write deliveries as JSON Lines, with personal data scrubbed
    #[command(
        after_help = "Example:\n  shiponce capture export --since 7d --limit 500 --output week.jsonl"
    )]
    Export(Export),
}

#[derive(clap::Args)]
struct Export {
    /// Write here and not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Only this tenant
    #[arg(long)]
    tenant: Option<Tenant>,
    #[command(flatten)]
    range: Range,
    /// Stop after this many deliveries
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Keep the bodies as they came, with buyers' names, addresses and card details
    #[arg(long)]
    no_scrub: bool,
}

impl Capture {
    pub async fn run(self, context: &Context) -> Result<()> {
        let Command::Export(export) = self.command;
        export.run(context).await
    }
}

impl Export {
    async fn run(self, context: &Context) -> Result<()> {
        let database = context.database()?;
        let endpoints = context.all_endpoints().await?.build(Secrets::None)?;
        let mut out = BufWriter::new(open(self.output.as_deref())?);
        let selection = Selection {
            tenant: self.tenant,
            since: self.range.since.unwrap_or_default(),
            until: self.range.until.unwrap_or(Utc::now() + CLOCK_MARGIN),
        };
        let scrubbing = if self.no_scrub {
            Scrubbing::Off
        } else {
            Scrubbing::On
        };
        let limit = self.limit.unwrap_or(u64::MAX);

        let mut export = shiponce_drill::Export::new(database, &endpoints, selection, scrubbing);
        let bar = output::progress("exported");
        while bar.position() < limit
            && let Some(line) = export.next_line().await?
        {
            serde_json::to_writer(&mut out, &line).map_err(io::Error::from)?;
            writeln!(out)?;
            bar.inc(1);
        }
        out.flush()?;
        bar.finish_and_clear();

        let treatment = match scrubbing {
            Scrubbing::On => "scrubbed",
            Scrubbing::Off => "NOT scrubbed",
        };
        eprintln!("Exported {} deliveries, {treatment}.", bar.position());
        Ok(())
    }
}

fn open(path: Option<&Path>) -> Result<Box<dyn Write>> {
    let Some(path) = path else {
        return Ok(Box::new(io::stdout()));
    };
    let file = create_private(path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(Box::new(file))
}

fn create_private(path: &Path) -> io::Result<File> {
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(OWNER_ONLY)
        .open(path)?;
    // One that was there already has kept its own mode.
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
    }
    Ok(file)
}
