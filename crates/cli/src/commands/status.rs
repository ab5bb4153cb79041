//! `shiponce status`

use anyhow::Result;
use shiponce_store::operator::health;

use crate::{arguments::Scope, context::Context, output};

#[derive(clap::Args)]
pub struct Status {
    #[command(flatten)]
    scope: Scope,
}

impl Status {
    pub async fn run(self, context: &Context) -> Result<()> {
        let status = health::status(context.database()?, self.scope.tenant()).await?;
        let oldest = |seconds: f64| format!("the oldest for {seconds:.0} s");
        let rows = [
            (
                "pending messages",
                status.pending,
                oldest(status.oldest_pending_seconds),
            ),
            (
                "dead messages",
                status.dead,
                "shiponce outbox list --state dead".to_owned(),
            ),
            ("held messages", status.held, "behind a dead one".to_owned()),
            (
                "waiting receipts",
                status.waiting,
                oldest(status.oldest_waiting_seconds),
            ),
            (
                "unmatched receipts",
                status.unmatched,
                "shiponce receipts list --outcome unmatched".to_owned(),
            ),
            (
                "receipts in error",
                status.errors,
                "shiponce receipts list --outcome error".to_owned(),
            ),
            (
                "conflicts in a day",
                status.recent_conflicts,
                "shiponce receipts list --outcome conflict".to_owned(),
            ),
            (
                "open reviews",
                status.open_reviews,
                "shiponce orders reviews".to_owned(),
            ),
        ];
        let rows = rows.map(|(name, count, aside)| {
            vec![
                name.to_owned(),
                count.to_string(),
                if count > 0 { aside } else { String::new() },
            ]
        });
        self.scope.print(&status, |_| output::table(&[], rows))
    }
}
