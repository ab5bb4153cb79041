//! `shiponce status`

use std::io;

use anyhow::{Result, ensure};
use chrono::Utc;
use shiponce_operations::{health::status, problems::count_in_words};

use crate::{arguments::Scope, context::Context, output};

#[derive(clap::Args)]
pub struct Status {
    /// Exit with 1 if there is a problem, or if that cannot be told
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    scope: Scope,
}

impl Status {
    pub async fn run(self, context: &Context) -> Result<()> {
        let status = status::now(context.database()?, self.scope.tenant()).await?;
        let printed = self.scope.print(&status, print);
        // This comes first, because a closed pipe alone ends the program with 0.
        ensure!(
            !self.check || status.problems == 0,
            "see `shiponce problems`"
        );
        printed
    }
}

/// The verdict, and then only what is not zero.
fn print(status: &status::Status) -> io::Result<()> {
    output::line(status.problem_counts.verdict())?;
    let mut rows = Vec::new();
    for kind in status.problem_counts.listed() {
        rows.push(vec![
            format!("{}: {}", kind.severity, kind.title),
            count_in_words(kind.count.unwrap_or_default()),
            format!("shiponce problems --kind {}", kind.kind),
        ]);
    }
    let oldest = |seconds: f64| format!("the oldest for {seconds:.0} s");
    let mut backlog = vec![
        (
            "pending messages".to_owned(),
            status.pending,
            oldest(status.oldest_pending_seconds),
        ),
        (
            "held messages".to_owned(),
            status.held,
            "behind a refused one".to_owned(),
        ),
        (
            "undelivered messages".to_owned(),
            status.undelivered,
            "shiponce queues failing QUEUE".to_owned(),
        ),
        (
            "waiting receipts".to_owned(),
            status.waiting,
            oldest(status.oldest_waiting_seconds),
        ),
        (
            "unmatched receipts".to_owned(),
            status.unmatched,
            "shiponce receipts list --outcome unmatched".to_owned(),
        ),
        (
            "payments found without a webhook".to_owned(),
            status.payments_without_webhook,
            "in the last day; see the gateway's delivery log".to_owned(),
        ),
    ];
    for (event_type, count) in &status.unrouted_types {
        backlog.push((
            format!("unrouted {event_type}"),
            *count,
            "no queue takes this type".to_owned(),
        ));
    }
    for queue in &status.queues {
        if let Some(counted_at) = queue.counted_at {
            let age = (Utc::now() - counted_at).num_seconds().max(0);
            let aside = format!("with {} consumers, as of {age} s ago", queue.consumers);
            backlog.push((format!("messages in {}", queue.name), queue.messages, aside));
        }
    }
    for (name, count, aside) in backlog {
        if count > 0 {
            rows.push(vec![name, count.to_string(), aside]);
        }
    }
    if rows.is_empty() {
        return Ok(());
    }
    output::table(&[], rows)
}
