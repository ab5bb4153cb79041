//! `shiponce receipts`

use std::io;

use anyhow::Result;
use shiponce_domain::Outcome;
use shiponce_operations::{
    Bulk,
    receipts::{
        self, ReceiptDetail, ReceiptFilter,
        change::{self, Change},
    },
    text::in_lines,
};
use shiponce_postgres::Database;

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
    Replay(Selection),
    /// Close unfinished receipts that nothing more will come of
    Dismiss(Selection),
    /// Record that you have looked at these receipts' conflicts
    Acknowledge(Selection),
}

#[derive(clap::Args)]
struct Selection {
    event_id: Option<String>,
    #[command(flatten)]
    filter: Filter,
    /// Only count them
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    who: Who,
}

#[derive(clap::Args)]
struct Filter {
    #[arg(long, value_parser = word::<Outcome>())]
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
        let Self {
            outcome,
            gateway,
            event_type,
            payment: payment_id,
            range: Range { since, until },
        } = self;
        ReceiptFilter {
            tenant: scope.owned_tenant(),
            gateway,
            event_id,
            event_type,
            payment_id,
            outcome,
            since,
            until,
            ..ReceiptFilter::default()
        }
    }
}

impl Receipts {
    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database()?;
        let scope = &self.scope;
        match self.command {
            Command::List { filter, pages } => scope.print_page(
                &receipts::list(database, &filter.within(scope, None), pages.into()).await?,
                &[
                    "received_at",
                    "tenant",
                    "gateway",
                    "event_id",
                    "event_type",
                    "source",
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
            Command::Replay(selection) => selection.change(database, scope, Change::Replay).await,
            Command::Acknowledge(selection) => {
                selection.change(database, scope, Change::Acknowledge).await
            }
            Command::Dismiss(selection) => selection.change(database, scope, Change::Dismiss).await,
        }
    }
}

impl Selection {
    async fn change(self, database: &Database, scope: &Scope, change: Change) -> Result<()> {
        let filter = self.filter.within(scope, self.event_id);
        let verb = match change {
            Change::Replay => "replayed",
            Change::Dismiss => "dismissed",
            Change::Acknowledge => "acknowledged",
        };
        let awaits_outcome = change == Change::Replay && filter.event_id.is_some() && !self.dry_run;
        let before = if awaits_outcome {
            Some(receipts::one(database, &filter).await?)
        } else {
            None
        };
        let bar = output::progress(verb);
        let progress = move |count| bar.set_position(count);
        let bulk = Bulk {
            change,
            filter,
            dry_run: self.dry_run,
        };
        let changed = change::run(database, bulk, &self.who.actor(), progress).await?;
        scope.print_changed(&changed, verb)?;
        let Some(before) = before else { return Ok(()) };
        match change::await_replay(database, &before).await? {
            Some(receipt) if !scope.json => output::record(&["outcome", "reason"], &receipt)?,
            Some(_) => {}
            None => eprintln!("No receiver has tried it yet. One will as soon as it runs."),
        }
        Ok(())
    }
}

fn print_detail(detail: &ReceiptDetail) -> io::Result<()> {
    let fields = [
        "tenant",
        "gateway",
        "event_id",
        "event_type",
        "source",
        "reference",
        "payment_id",
        "outcome",
        "reason",
        "gateway_time",
        "received_at",
        "retry_at",
        "body_sha256",
    ];
    output::record(&fields, &detail.receipt)?;
    output::section(
        "Deliveries",
        &[
            "received_at",
            "endpoint",
            "mode",
            "outcome",
            "forward_status",
        ],
        &detail.deliveries,
    )?;
    output::lines(&format!(
        "\nBody\n{}",
        in_lines(detail.body.as_deref().unwrap_or_default())
    ))?;
    for diff in &detail.conflict_diffs {
        output::lines(&format!("\nConflict\n{diff}"))?;
    }
    Ok(())
}
