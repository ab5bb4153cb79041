//! `shiponce capture`, and the file that it writes.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
};

use anyhow::{Context as _, Result, anyhow};
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use shiponce_domain::{Currency, Key, Minor, Name, Time};
use shiponce_gateways::Endpoint;
use shiponce_store::operator::{capture, reports::Period};

use super::archive::Body;
use crate::{arguments::Range, context::Context, output};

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
    tenant: Option<Name>,
    #[command(flatten)]
    range: Range,
    /// Stop after this many deliveries
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Keep the bodies as they came, with buyers' names, addresses and card details
    #[arg(long)]
    no_scrub: bool,
}

/// One delivery. A line written by hand needs only `gateway` and `body`.
#[derive(Serialize, Deserialize)]
pub struct Line {
    #[serde(default = "Name::default_tenant")]
    pub tenant: Name,
    pub endpoint: Option<Name>,
    /// The `gateway` setting of its endpoint.
    pub gateway: String,
    pub event_id: Option<Key>,
    pub event_type: Option<String>,
    pub received_at: Option<Time>,
    pub order: Option<LineOrder>,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Serialize, Deserialize)]
pub struct LineOrder {
    pub reference: Key,
    pub amount_minor: Minor,
    pub currency: Currency,
}

impl Capture {
    pub async fn run(self, context: &Context) -> Result<()> {
        let Command::Export(export) = self.command;
        let (database, endpoints) = (
            context.database()?,
            context.settings()?.endpoints_without_secrets()?,
        );
        let mut out: BufWriter<Box<dyn Write>> = BufWriter::new(match &export.output {
            Some(path) => Box::new(
                File::options()
                    .write(true)
                    .create(true)
                    .truncate(true)
                    .mode(0o600)
                    .open(path)
                    .with_context(|| format!("cannot write {}", path.display()))?,
            ),
            None => Box::new(io::stdout()),
        });
        let period = Period {
            tenant: export.tenant.map(|tenant| tenant.to_string()),
            since: export.range.since.unwrap_or_default(),
            // With a margin for a database whose clock is ahead.
            until: export
                .range
                .until
                .unwrap_or_else(|| Utc::now() + TimeDelta::seconds(1)),
        };
        let (bar, limit, mut after) = (
            output::progress("exported"),
            export.limit.unwrap_or(u64::MAX),
            None,
        );
        while bar.position() < limit {
            let page = capture::page(database, &period, after).await?;
            let Some(last) = page.last() else { break };
            after = Some((last.received_at, last.id));
            for delivery in page.into_iter().take_while(|_| bar.position() < limit) {
                serde_json::to_writer(&mut out, &line(delivery, &endpoints, export.no_scrub)?)
                    .map_err(io::Error::from)?;
                writeln!(out)?;
                bar.inc(1);
            }
        }
        out.flush()?;
        bar.finish_and_clear();
        eprintln!(
            "Exported {} deliveries, {}.",
            bar.position(),
            if export.no_scrub {
                "NOT scrubbed"
            } else {
                "scrubbed"
            }
        );
        Ok(())
    }
}

fn line(delivery: capture::Captured, endpoints: &[Endpoint], keeps_all: bool) -> Result<Line> {
    let account = endpoints
        .iter()
        .filter(|e| e.tenant.as_str() == delivery.tenant && e.gateway.as_str() == delivery.gateway);
    let endpoint = account
        .min_by_key(|endpoint| endpoint.name.as_str() != delivery.endpoint)
        .ok_or_else(|| {
            anyhow!(
                "the settings have no endpoint {}/{}; add it, or narrow the export",
                delivery.tenant,
                delivery.endpoint
            )
        })?;
    let order = match (delivery.reference, delivery.amount_minor, delivery.currency) {
        (Some(reference), Some(minor), Some(currency)) => Some(LineOrder {
            reference: reference.try_into()?,
            amount_minor: minor.try_into()?,
            currency: currency.try_into()?,
        }),
        _ => None,
    };
    Ok(Line {
        tenant: endpoint.tenant.clone(),
        endpoint: Some(delivery.endpoint.try_into()?),
        gateway: endpoint.format().to_owned(),
        event_id: Some(delivery.event_id.try_into()?),
        event_type: Some(delivery.event_type),
        received_at: Some(delivery.received_at),
        order,
        body: Body::from(if keeps_all {
            delivery.body
        } else {
            endpoint.scrubbed(&delivery.body)
        }),
    })
}
