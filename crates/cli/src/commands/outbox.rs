//! `shiponce outbox`

use anyhow::Result;
use shiponce_admin::operations::{
    outbox::{self, Change},
    receipts::in_lines,
};
use shiponce_domain::OutboxState;
use shiponce_store::operator::messages::MessageFilter;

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
    /// Try dead messages again; with --state, pending or unrouted ones
    Retry(Selection),
    /// Give up on dead messages, which frees those behind them; with --state, on others
    Discard(Selection),
    /// Send published or unrouted messages again, under the same ids
    Resend(Selection),
}

#[derive(clap::Args)]
struct Filter {
    #[arg(long, value_parser = word(OutboxState::ALL, OutboxState::as_str))]
    state: Option<OutboxState>,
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
        let (database, scope) = (context.database()?, &self.scope);
        let (
            change,
            verb,
            Selection {
                dedupe_key,
                filter,
                dry_run,
                who,
            },
        ) = match self.command {
            Command::List { filter, pages } => {
                return scope.print_page(
                    &outbox::list(database, &filter.within(scope, None), pages.into()).await?,
                    &FIELDS,
                );
            }
            Command::Show { dedupe_key } => {
                return scope.print(&outbox::show(database, &dedupe_key).await?, |detail| {
                    output::record(&FIELDS, &detail.message)?;
                    output::lines(&format!(
                        "\n{}",
                        in_lines(detail.body.as_ref().map_or("", |body| body.get()))
                    ))
                });
            }
            Command::Retry(selection) => (Change::Retry, "retried", selection),
            Command::Discard(selection) => (Change::Discard, "discarded", selection),
            Command::Resend(selection) => (Change::Resend, "resent", selection),
        };
        let (filter, bar) = (filter.within(scope, dedupe_key), output::progress(verb));
        let changed = outbox::change(
            database,
            (change, &filter),
            dry_run,
            &who.actor(),
            |count| bar.set_position(count),
        )
        .await?;
        drop(bar);
        scope.print_changed(&changed, verb)
    }
}
