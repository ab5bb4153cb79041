//! `shiponce receipts`

use std::io;

use anyhow::Result;
use shiponce_admin::operations::receipts::{self, ReceiptDetail, in_lines};
use shiponce_domain::Outcome;
use shiponce_store::operator::receipts::ReceiptFilter;

use crate::{
    arguments::{Pages, Range, Scope, Who, word},
    context::Context,
    output,
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shiponce receipts list --outcome conflict
  shiponce receipts show evt_1
  shiponce receipts replay --outcome unmatched --since 7d --dry-run")]
pub struct Receipts {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List receipts, newest first
    List {
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        pages: Pages,
    },
    /// Show one receipt's body and deliveries, and a diff for each conflict
    Show {
        event_id: String,
        /// Needed only where two gateways have used one id
        #[arg(long)]
        gateway: Option<String>,
    },
    /// Have a running receiver try receipts again. It never ships an order twice
    Replay {
        event_id: Option<String>,
        #[command(flatten)]
        filter: Filter,
        /// Only count them
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        who: Who,
    },
}

#[derive(clap::Args)]
struct Filter {
    #[arg(long, value_parser = word(Outcome::ALL, Outcome::as_str))]
    outcome: Option<Outcome>,
    #[arg(long)]
    gateway: Option<String>,
    /// The gateway's event type
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    #[arg(long, value_name = "ID")]
    payment: Option<String>,
    #[command(flatten)]
    range: Range,
}

impl Filter {
    fn within(self, scope: &Scope, event_id: Option<String>) -> ReceiptFilter {
        let Self { outcome, gateway, event_type, payment: payment_id, range: Range { since, until } } = self;
        ReceiptFilter {
            id: None,
            tenant: scope.owned_tenant(),
            gateway,
            event_id,
            event_type,
            payment_id,
            outcome,
            since,
            until,
        }
    }
}

impl Receipts {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (database, scope) = (context.database()?, &self.scope);
        match self.command {
            Command::List { filter, pages } => scope.print_page(
                &receipts::list(database, &filter.within(scope, None), pages.into()).await?,
                &[
                    "received_at",
                    "tenant",
                    "gateway",
                    "event_id",
                    "event_type",
                    "reference",
                    "outcome",
                    "reason",
                ],
            ),
            Command::Show { event_id, gateway } => {
                let filter = ReceiptFilter {
                    tenant: scope.owned_tenant(),
                    gateway,
                    event_id: Some(event_id),
                    ..Default::default()
                };
                scope.print(&receipts::show(database, &filter).await?, print_detail)
            }
            Command::Replay { event_id, filter, dry_run, who } => {
                let filter = filter.within(scope, event_id);
                let single = if filter.event_id.is_some() {
                    Some(receipts::one(database, &filter).await?)
                } else {
                    None
                };
                let bar = output::progress("replaying");
                let changed = receipts::replay(database, &filter, dry_run, &who.actor(), |count| {
                    bar.set_position(count)
                })
                .await?;
                let outcome = match single.filter(|_| !dry_run) {
                    Some(before) => Some(receipts::await_replay(database, &before).await?),
                    None => None,
                };
                drop(bar);
                scope.print_changed(&changed, "replayed")?;
                match outcome {
                    Some(Some(receipt)) if !scope.json => output::record(&["outcome", "reason"], &receipt)?,
                    Some(None) => eprintln!("No receiver has tried it yet. One will as soon as it runs."),
                    Some(Some(_)) | None => {}
                }
                Ok(())
            }
        }
    }
}

fn print_detail(detail: &ReceiptDetail) -> io::Result<()> {
    let what =
        ["tenant", "gateway", "event_id", "event_type", "reference", "payment_id", "outcome", "reason"];
    output::record(
        &[what.as_slice(), &["gateway_time", "received_at", "retry_at", "body_sha256"]].concat(),
        &detail.receipt,
    )?;
    output::section(
        "Deliveries",
        &["received_at", "endpoint", "mode", "outcome", "forward_status"],
        &detail.deliveries,
    )?;
    output::lines(&format!("\nBody\n{}", in_lines(&detail.body)))?;
    detail.conflict_diffs.iter().try_for_each(|diff| output::lines(&format!("\nConflict\n{diff}")))
}
