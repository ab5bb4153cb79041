//! `shiponce queues`

use anyhow::Result;
use serde::Serialize;
use shiponce_operations::{
    Page,
    queues::{
        acknowledgements, counts,
        dead_letters::{self, DeadLetter, Redrive},
        posts,
    },
};

use crate::{
    arguments::{Pages, Scope, Who},
    context::Context,
    output,
    settings::Settings,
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
    /// Show what each queue of the settings holds
    List,
    /// List a queue's dead letters, oldest first, and leave them where they are
    Dead {
        queue: String,
        #[command(flatten)]
        pages: Pages,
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

#[derive(Serialize)]
struct DeadLetterList {
    /// Listed or not.
    total: i64,
    #[serde(flatten)]
    page: Page<DeadLetter>,
}

impl Queues {
    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database()?;
        let scope = &self.scope;
        match self.command {
            Command::List => {
                let topology = context.settings()?.topology()?;
                let needs_broker = topology.broker_queues().next().is_some();
                let urls = needs_broker.then(|| context.broker_urls()).transpose()?;
                let queues =
                    counts::live(database, urls.as_ref(), &topology, scope.tenant()).await?;
                let fields = [
                    "name",
                    "messages",
                    "consumers",
                    "dead_letters",
                    "unacknowledged",
                    "undelivered",
                ];
                scope.print(&queues, |all| output::records(&fields, all))
            }
            Command::Dead { queue, pages } => {
                prepare(context, &queue).await?;
                let list = DeadLetterList {
                    total: dead_letters::count(database, &queue, scope.tenant()).await?,
                    page: dead_letters::list(database, &queue, scope.tenant(), pages.into())
                        .await?,
                };
                scope.print(&list, |list| {
                    output::records(
                        &["message_id", "died_at", "bytes", "reason"],
                        &list.page.items,
                    )?;
                    output::line(format!(
                        "{} of {} dead letters",
                        list.page.items.len(),
                        list.total
                    ))
                })?;
                scope.mention_next_page(list.page.next);
                Ok(())
            }
            Command::Redrive {
                queue,
                message_id,
                dry_run,
                who,
            } => {
                prepare(context, &queue).await?;
                let redrive = Redrive {
                    queue: &queue,
                    tenant: scope.tenant(),
                    message_id: message_id.as_deref(),
                    dry_run,
                };
                let bar = output::progress("redriven");
                let progress = move |count| bar.set_position(count);
                let changed =
                    dead_letters::redrive(database, redrive, &who.actor(), progress).await?;
                move_letters(context, &queue).await;
                scope.print_changed(&changed, "redriven")
            }
            Command::Discard {
                queue,
                message_id,
                who,
                ..
            } => {
                prepare(context, &queue).await?;
                let actor = who.actor();
                let changed = match message_id {
                    Some(id) => {
                        dead_letters::discard(database, &queue, scope.tenant(), &id, &actor).await?
                    }
                    None => {
                        dead_letters::discard_unreadable(database, &queue, scope.tenant(), &actor)
                            .await?
                    }
                };
                scope.print_changed(&changed, "discarded")
            }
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

/// Checks the queue's name, and takes in the dead letters that no relay has moved yet.
async fn prepare(context: &Context, queue: &str) -> Result<()> {
    if !move_letters(context, queue).await {
        counts::named(context.database()?, queue, None).await?;
    }
    Ok(())
}

/// Does at once what a relay would do within seconds. Returns false if the command has no way to the queue.
async fn move_letters(context: &Context, name: &str) -> bool {
    let (Ok(urls), Ok(topology)) = (
        context.broker_urls(),
        context.settings().and_then(Settings::topology),
    ) else {
        return false;
    };
    let Some(queue) = topology.queues.iter().find(|queue| queue.name == name) else {
        return false;
    };
    let moving = async {
        anyhow::Ok(
            shiponce_relay::dead_letters::move_all(context.database()?, &urls, &topology, queue)
                .await?,
        )
    };
    if let Err(error) = Box::pin(moving).await {
        tracing::warn!(%error, "cannot move dead letters now; a relay will");
    }
    true
}
