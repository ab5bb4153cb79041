//! A file for each command.

mod admin;
mod archive;
mod capture;
mod completions;
mod deliver;
mod doctor;
mod drill;
mod endpoints;
mod erase;
mod init;
mod migrate;
mod mode;
mod orders;
mod outbox;
mod plan_life;
mod problems;
mod prune;
mod queues;
mod receipts;
mod receiver;
mod reconcile;
mod reconciler;
mod recover;
mod relay;
mod report;
mod run;
mod send;
mod status;
mod tail;
mod tokens;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a commented starter settings file
    Init(init::Init),
    /// Create or upgrade the schema `shiponce`
    Migrate(migrate::Migrate),
    /// Run everything in one process, which needs only Postgres
    Run(run::Run),
    /// Take webhooks from gateways
    Receiver(receiver::Receiver),
    /// Publish the outbox to RabbitMQ; run as many as you like
    Relay(relay::Relay),
    /// Ask the gateways for what webhooks missed; run as many as you like
    Reconciler(reconciler::Reconciler),
    /// Post queues' messages to HTTP endpoints
    Deliver(deliver::Deliver),
    /// Serve the private API and the web console
    Admin(admin::Admin),
    /// Sign a test webhook and post it
    Send(send::Send),
    /// Print messages as they are published
    Tail(tail::Tail),
    /// Say whether there are problems, and show the backlog
    Status(status::Status),
    /// List what needs a person, each with its remedy
    Problems(problems::Problems),
    /// Show an order's timeline, or change an order
    Orders(orders::Orders),
    /// List, show, replay and dismiss stored webhooks
    Receipts(receipts::Receipts),
    /// List, show, retry, discard and resend messages
    Outbox(outbox::Outbox),
    /// See what the broker holds, and send dead letters back
    Queues(queues::Queues),
    /// Compare with a gateway once: a window, an order, or an export
    Reconcile(Box<reconcile::Reconcile>),
    /// After a restore: find the lost payments, and send again what may have been lost
    Recover(recover::Recover),
    /// Report on a month's money or duplicates, or on a time in shadow
    Report(report::Report),
    /// See or change who fulfils new payments
    Mode(mode::Mode),
    /// Add, change and remove endpoints while everything runs
    Endpoints(endpoints::Endpoints),
    /// Create, list and revoke tokens for the API and the console
    Tokens(tokens::Tokens),
    /// Export stored webhooks for a drill
    Capture(capture::Capture),
    /// Replay captured webhooks against a handler, the hard ways
    Drill(drill::Drill),
    /// Archive and delete old receipts and messages
    Prune(prune::Prune),
    /// Search what `prune` has archived
    Archive(archive::Archive),
    /// Remove a buyer's data
    Erase(erase::Erase),
    /// Check the settings, the database and the broker
    Doctor(doctor::Doctor),
    /// Print shell completions
    Completions(completions::Completions),
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Init(command) => command.run(),
            Self::Migrate(command) => command.run(context).await,
            Self::Run(command) => Box::pin(command.run(context)).await,
            Self::Receiver(command) => command.run(context).await,
            Self::Relay(command) => command.run(context).await,
            Self::Reconciler(command) => command.run(context).await,
            Self::Reconcile(command) => Box::pin(command.run(context)).await,
            Self::Recover(command) => Box::pin(command.run(context)).await,
            Self::Deliver(command) => command.run(context).await,
            Self::Queues(command) => Box::pin(command.run(context)).await,
            Self::Admin(command) => command.run(context).await,
            Self::Send(command) => command.run(context).await,
            Self::Tail(command) => command.run(context).await,
            Self::Status(command) => command.run(context).await,
            Self::Problems(command) => command.run(context).await,
            Self::Orders(command) => command.run(context).await,
            Self::Receipts(command) => command.run(context).await,
            Self::Outbox(command) => command.run(context).await,
            Self::Report(command) => command.run(context).await,
            Self::Mode(command) => command.run(context).await,
            Self::Endpoints(command) => Box::pin(command.run(context)).await,
            Self::Tokens(command) => command.run(context).await,
            Self::Erase(command) => Box::pin(command.run(context)).await,
            Self::Capture(command) => command.run(context).await,
            Self::Drill(command) => command.run(context).await,
            Self::Prune(command) => command.run(context).await,
            Self::Archive(command) => command.run(),
            Self::Doctor(command) => command.run(context).await,
            Self::Completions(command) => command.run(),
        }
    }
}
