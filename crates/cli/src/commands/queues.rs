//! `shiponce queues`

use anyhow::Result;
use shiponce_operations::queues::{
    acknowledgements,
    dead_letters::{self, Redrive},
    posts,
};

use crate::{
    arguments::{Pages, Scope, Who},
    context::Context,
    output,
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shiponce queues list
  shiponce queues dead shiponce.fulfilment
  shiponce queues redrive shiponce.fulfilment --note 'the warehouse is mended'")]
pub struct Queues {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    AtBroker(AtBroker),
    /// List the messages that `deliver` has failed to post, with the last answer to each
    Failing {
        queue: String,
        #[command(flatten)]
        pages: Pages,
    },
    /// Give up on all that `deliver` has taken from a queue and not posted
    Abandon {
        queue: String,
        #[command(flatten)]
        who: Who,
    },
    /// Stop waiting for all that a queue has not acknowledged in time
    Unwatch {
        queue: String,
        #[command(flatten)]
        who: Who,
    },
}

#[derive(clap::Subcommand)]
enum AtBroker {
    /// Show what each queue of the settings holds
    List,
    /// List a queue's dead letters, oldest first, and leave them where they are
    Dead {
        queue: String,
        /// How many, at most 1000
        #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..=1000))]
        limit: u16,
    },
    /// Send dead letters back to their own queue
    Redrive {
        queue: String,
        /// Only this one
        message_id: Option<String>,
        /// Only count them
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        who: Who,
    },
    /// Give up on one message for one queue, which frees the later ones of its key
    Discard {
        queue: String,
        #[arg(required_unless_present = "unreadable")]
        message_id: Option<String>,
        /// Instead, the dead letters that have no id
        #[arg(long, conflicts_with = "message_id")]
        unreadable: bool,
        #[command(flatten)]
        who: Who,
    },
}

impl Queues {
    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database()?;
        let scope = &self.scope;
        match self.command {
            Command::AtBroker(command) => command.run(context, scope).await,
            Command::Failing { queue, pages } => scope.print_page(
                &posts::failing(database, &queue, scope.tenant(), pages.into()).await?,
                &[
                    "message_id",
                    "tries",
                    "retry_at",
                    "is_dead_lettered",
                    "holds_back",
                    "last_answer",
                ],
            ),
            Command::Abandon { queue, who } => {
                let changed =
                    posts::abandon(database, &queue, scope.tenant.as_ref(), &who.actor()).await?;
                scope.print_changed(&changed, "abandoned")
            }
            Command::Unwatch { queue, who } => {
                let changed = acknowledgements::unwatch(
                    database,
                    &queue,
                    scope.tenant.as_ref(),
                    &who.actor(),
                )
                .await?;
                scope.print_changed(&changed, "unwatched")
            }
        }
    }
}

impl AtBroker {
    async fn run(self, context: &Context, scope: &Scope) -> Result<()> {
        let queues = dead_letters::Queues {
            database: context.database()?,
            urls: &context.broker_urls()?,
            topology: &context.settings()?.topology()?,
            tenant: scope.tenant(),
        };
        match self {
            Self::List => {
                let fields = [
                    "name",
                    "messages",
                    "consumers",
                    "dead_letters",
                    "unacknowledged",
                    "undelivered",
                ];
                scope.print(&queues.list().await?, |all| output::records(&fields, all))
            }
            Self::Dead { queue, limit } => {
                scope.print(&queues.dead(&queue, limit.into()).await?, |list| {
                    output::records(&["message_id", "bytes", "reason"], &list.items)?;
                    output::line(format!(
                        "{} of {} dead letters",
                        list.items.len(),
                        list.total
                    ))
                })
            }
            Self::Redrive {
                queue,
                message_id,
                dry_run,
                who,
            } => {
                let redrive = Redrive {
                    queue: &queue,
                    message_id: message_id.as_deref(),
                    dry_run,
                };
                let bar = output::progress("redriven");
                let changed = queues
                    .redrive(redrive, &who.actor(), move |count| bar.set_position(count))
                    .await?;
                scope.print_changed(&changed, "redriven")
            }
            Self::Discard {
                queue,
                message_id,
                who,
                ..
            } => {
                let changed = match message_id {
                    Some(id) => queues.discard(&queue, &id, &who.actor()).await?,
                    None => queues.discard_unreadable(&queue, &who.actor()).await?,
                };
                scope.print_changed(&changed, "discarded")
            }
        }
    }
}
