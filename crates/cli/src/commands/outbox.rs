//! `shiponce outbox`

use std::io;

use anyhow::Result;
use shiponce_domain::{OutboxMove, OutboxState};
use shiponce_operations::{
    Bulk,
    outbox::{self, MessageDetail, MessageFilter, change},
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
  shiponce outbox list --state dead
  shiponce outbox retry default:order.paid:ord_1
  shiponce outbox resend --type order.paid --since 2026-01-05T10:00:00Z --dry-run")]
pub struct Outbox {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List messages, newest first
    List {
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        pages: Pages,
    },
    /// Show one message with its body
    Show { dedupe_key: String },
    /// Try again the messages that the broker refused (state dead); with --state, pending or unrouted ones
    Retry(Selection),
    /// Give up on messages that the broker refused, which frees those behind them; with --state, on others
    Discard(Selection),
    /// Send published or unrouted messages again, under the same ids
    Resend(Selection),
}

#[derive(clap::Args)]
struct Filter {
    #[arg(long, value_parser = word::<OutboxState>())]
    state: Option<OutboxState>,
    /// Only those that a watched queue has not acknowledged in time
    #[arg(long)]
    unacknowledged: bool,
    /// Such as order.paid
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    /// The ordering key, such as order:ord_1
    #[arg(long)]
    key: Option<String>,
    #[command(flatten)]
    range: Range,
}

#[derive(clap::Args)]
struct Selection {
    /// One message's id
    dedupe_key: Option<String>,
    #[command(flatten)]
    filter: Filter,
    /// Only count them
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    who: Who,
}

impl Filter {
    fn within(self, scope: &Scope, dedupe_key: Option<String>) -> MessageFilter {
        let Self {
            state,
            unacknowledged,
            event_type,
            key: ordering_key,
            range: Range { since, until },
        } = self;
        MessageFilter {
            tenant: scope.owned_tenant(),
            dedupe_key,
            event_type,
            ordering_key,
            state,
            unacknowledged,
            since,
            until,
        }
    }
}

const FIELDS: [&str; 7] = [
    "dedupe_key",
    "sequence",
    "state",
    "attempts",
    "created_at",
    "published_at",
    "last_error",
];

impl Outbox {
    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database()?;
        let scope = &self.scope;
        match self.command {
            Command::List { filter, pages } => {
                let page =
                    outbox::list(database, &filter.within(scope, None), pages.into()).await?;
                scope.print_page(&page, &FIELDS)
            }
            Command::Show { dedupe_key } => {
                scope.print(&outbox::show(database, &dedupe_key).await?, print_detail)
            }
            Command::Retry(rows) => rows.change(database, scope, OutboxMove::Retry).await,
            Command::Discard(rows) => rows.change(database, scope, OutboxMove::Discard).await,
            Command::Resend(rows) => rows.change(database, scope, OutboxMove::Resend).await,
        }
    }
}

impl Selection {
    async fn change(self, database: &Database, scope: &Scope, change: OutboxMove) -> Result<()> {
        let verb = match change {
            OutboxMove::Retry => "retried",
            OutboxMove::Discard => "discarded",
            OutboxMove::Resend => "resent",
        };
        let bulk = Bulk {
            change,
            filter: self.filter.within(scope, self.dedupe_key),
            dry_run: self.dry_run,
        };
        let bar = output::progress(verb);
        let progress = move |count| bar.set_position(count);
        let changed = change::run(database, bulk, &self.who.actor(), progress).await?;
        scope.print_changed(&changed, verb)
    }
}

fn print_detail(detail: &MessageDetail) -> io::Result<()> {
    output::record(&FIELDS, &detail.message)?;
    let body = detail.body.as_ref().map_or("", |body| body.get());
    output::lines(&format!("\n{}", in_lines(body)))
}
