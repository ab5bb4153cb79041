//! `shiponce status`

use anyhow::Result;
use shiponce_operations::health::status;

use crate::{arguments::Scope, context::Context, output};

const UNFINISHED_RECEIPTS: &str = "shiponce receipts list --outcome waiting, or unmatched";

#[derive(clap::Args)]
pub struct Status {
    #[command(flatten)]
    scope: Scope,
}

impl Status {
    pub async fn run(self, context: &Context) -> Result<()> {
        let status = status::now(context.database()?, self.scope.tenant()).await?;
        let oldest = |seconds: f64| format!("the oldest for {seconds:.0} s");
        let mut rows = vec![
            row(
                "pending messages",
                status.pending,
                &oldest(status.oldest_pending_seconds),
            ),
            row(
                "messages refused by the broker",
                status.dead,
                "shiponce outbox list --state dead",
            ),
            row("held messages", status.held, "behind a refused one"),
            row(
                "unacknowledged messages",
                status.unacknowledged,
                "shiponce outbox list --unacknowledged",
            ),
            row("dead letters", status.dead_letters, "shiponce queues list"),
            row(
                "queues with messages and no consumer",
                status.unconsumed_queues,
                "shiponce queues list",
            ),
            row(
                "undelivered messages",
                status.undelivered,
                "shiponce queues failing QUEUE",
            ),
            row(
                "waiting receipts",
                status.waiting,
                &oldest(status.oldest_waiting_seconds),
            ),
            row(
                "unmatched receipts",
                status.unmatched,
                "shiponce receipts list --outcome unmatched",
            ),
            row(
                "receipts in error",
                status.errors,
                "shiponce receipts list --outcome error",
            ),
            row(
                "conflicts in a day",
                status.recent_conflicts,
                "shiponce receipts list --outcome conflict",
            ),
            row(
                "unacknowledged conflicts",
                status.open_conflicts,
                "shiponce receipts acknowledge",
            ),
            row(
                "unjudged orders",
                status.unjudged_orders,
                "shiponce orders unjudged",
            ),
            row("refused modes", status.refused_modes, "shiponce mode list"),
            row(
                "open reviews",
                status.open_reviews,
                "shiponce orders reviews",
            ),
            row(
                "payments of unknown orders",
                status.unknown_order_payments,
                UNFINISHED_RECEIPTS,
            ),
            row(
                "payments naming no order",
                status.no_order_payments,
                UNFINISHED_RECEIPTS,
            ),
            row(
                "parts unshipped for 30 days",
                status.unshipped_parts,
                "shiponce orders list --unshipped-parts",
            ),
            row(
                "unrouted renewals",
                status.unrouted_renewals,
                "shiponce outbox list --state unrouted --type order.renewed",
            ),
            row(
                "orders the old handler has not accepted",
                status.unaccepted_orders,
                "shiponce orders unaccepted",
            ),
            row(
                "payments found without a webhook",
                status.payments_without_webhook,
                "in the last day; see the gateway's delivery log",
            ),
            row(
                "gateways that cannot be read",
                status.failing_reconciliations,
                "shiponce doctor",
            ),
            row(
                "seconds the reconciler is behind",
                status.reconciler_behind_seconds as i64,
                "it is stopped, failing, or in a pass",
            ),
        ];
        for (event_type, count) in &status.unrouted_types {
            rows.push(row(
                &format!("unrouted {event_type}"),
                *count,
                "no queue takes this type",
            ));
        }
        self.scope.print(&status, |_| output::table(&[], rows))
    }
}

/// The aside is shown only where there is something to count.
fn row(name: &str, count: i64, aside: &str) -> Vec<String> {
    let aside = if count > 0 { aside } else { "" };
    vec![name.to_owned(), count.to_string(), aside.to_owned()]
}
