//! Every place where money can rest, with its count and its list.

use maud::{Markup, html};
use shiponce_operations::health::status::{self, Status};

use super::{
    error_page::PageResult,
    html::{badge::Tone, layout},
    lists::List,
    params::Params,
    session::Session,
};

const ROWS_OF_EACH: i64 = 5;
/// Pending messages are normal, unless the oldest has waited this long.
pub(super) const LATE_SECONDS: f64 = 60.0;

pub(super) struct Backlog {
    pub name: &'static str,
    pub count: fn(&Status) -> i64,
    pub tone: Tone,
    pub list: List,
    filter: &'static [(&'static str, &'static str)],
    advice: &'static str,
}

const BACKLOGS: &[Backlog] = &[
    Backlog {
        name: "Payments under review",
        count: |status| status.open_reviews.unwrap_or_default(),
        tone: Tone::Warn,
        list: List::Reviews,
        filter: &[],
        advice: "Compare what was due with what was paid. Then accept each, or dismiss it.",
    },
    Backlog {
        name: "Payments with no order",
        count: |status| {
            status.unknown_order_payments.unwrap_or_default()
                + status.no_order_payments.unwrap_or_default()
        },
        tone: Tone::Bad,
        list: List::Receipts,
        filter: &[("only", "without_order")],
        advice: "A buyer has paid. Register the order, or link the payment to one.",
    },
    Backlog {
        name: "Unmatched receipts",
        count: |status| status.unmatched,
        tone: Tone::Bad,
        list: List::Receipts,
        filter: &[("outcome", "unmatched")],
        advice: "They found no order in a day, and no longer look for one.",
    },
    Backlog {
        name: "Receipts waiting",
        count: |status| status.waiting,
        tone: Tone::Warn,
        list: List::Receipts,
        filter: &[("outcome", "waiting")],
        advice: "Each is applied as soon as its order is registered or linked.",
    },
    Backlog {
        name: "Receipts in error",
        count: |status| status.errors.unwrap_or_default(),
        tone: Tone::Bad,
        list: List::Receipts,
        filter: &[("outcome", "error")],
        advice: "If one cannot be read, record its payment on the order's page, and dismiss it.",
    },
    Backlog {
        name: "Conflicts",
        count: |status| status.open_conflicts.unwrap_or_default(),
        tone: Tone::Bad,
        list: List::Receipts,
        filter: &[("only", "open_conflict")],
        advice: "Two bodies came under one id. Compare both with the gateway's dashboard, and acknowledge it.",
    },
    Backlog {
        name: "Unjudged orders",
        count: |status| status.unjudged_orders.unwrap_or_default(),
        tone: Tone::Bad,
        list: List::Unjudged,
        filter: &[],
        advice: "The shop changed them, and their messages have not been written.",
    },
    Backlog {
        name: "Parts unshipped for 30 days",
        count: |status| status.unshipped_parts.unwrap_or_default(),
        tone: Tone::Warn,
        list: List::Orders,
        filter: &[("only", "unshipped_parts")],
        advice: "Record the rest, lower what it takes to ship, or refund the parts at the gateway.",
    },
    Backlog {
        name: "Not accepted by the old handler",
        count: |status| status.unaccepted_orders.unwrap_or_default(),
        tone: Tone::Bad,
        list: List::Unaccepted,
        filter: &[],
        advice: "See whether the old handler has shipped each. If not, take it over.",
    },
    Backlog {
        name: "Late messages",
        count: |status| {
            if status.oldest_pending_seconds > LATE_SECONDS {
                status.pending
            } else {
                0
            }
        },
        tone: Tone::Bad,
        list: List::Messages,
        filter: &[("state", "pending")],
        advice: "The oldest has been pending for over a minute. The relays are stopped, or a queue is missing or full.",
    },
    Backlog {
        name: "Refused by the broker",
        count: |status| status.dead.unwrap_or_default(),
        tone: Tone::Bad,
        list: List::Messages,
        filter: &[("state", "dead")],
        advice: "Mend the cause and retry each, or discard it.",
    },
    Backlog {
        name: "Held messages",
        count: |status| status.held,
        tone: Tone::Warn,
        list: List::Messages,
        filter: &[("state", "held")],
        advice: "Each waits behind a message that the broker refuses, and goes when that one does.",
    },
    Backlog {
        name: "Unrouted renewals",
        count: |status| status.unrouted_renewals,
        tone: Tone::Warn,
        list: List::Messages,
        filter: &[("state", "unrouted"), ("type", "order.renewed")],
        advice: "No queue takes order.renewed. Bind one, and resend them.",
    },
    Backlog {
        name: "Unacknowledged messages",
        count: |status| status.unacknowledged.unwrap_or_default(),
        tone: Tone::Bad,
        list: List::Messages,
        filter: &[("only", "unacknowledged")],
        advice: "No consumer has finished them in time. If they are in no queue, resend them.",
    },
    Backlog {
        name: "Dead letters",
        count: |status| status.dead_letters,
        tone: Tone::Bad,
        list: List::Queues,
        filter: &[],
        advice: "A consumer gave up on them. Mend it, open the queue, and redrive them.",
    },
    Backlog {
        name: "Queues with no consumer",
        count: |status| status.unconsumed_queues,
        tone: Tone::Warn,
        list: List::Queues,
        filter: &[],
        advice: "Their messages wait until a consumer starts.",
    },
    Backlog {
        name: "Undelivered messages",
        count: |status| {
            let is_late = |queue: &status::Queue| queue.oldest_undelivered_seconds > LATE_SECONDS;

            if status.queues.iter().any(is_late) {
                status.undelivered
            } else {
                0
            }
        },
        tone: Tone::Bad,
        list: List::Queues,
        filter: &[],
        advice: "The shop's endpoint has not taken them for over a minute. The queue's page has its answers.",
    },
    Backlog {
        name: "Found without a webhook",
        count: |status| status.payments_without_webhook,
        tone: Tone::Warn,
        list: List::Receipts,
        filter: &[("only", "without_webhook")],
        advice: "These are safe, but their webhooks never came. See the gateway's delivery log.",
    },
];

impl Backlog {
    /// The filter of the backlog's list, for the tenant that `page` is about.
    pub fn params(&self, page: &Params) -> Params {
        let mut params = page.only_tenant();
        for (name, value) in self.filter {
            params = params.with(name, value);
        }
        params
    }
}

/// The backlogs that are not empty.
pub(super) fn backlogs_in(status: &Status) -> Vec<&'static Backlog> {
    BACKLOGS
        .iter()
        .filter(|backlog| (backlog.count)(status) > 0)
        .collect()
}

/// What to say beside the backlogs. The broker counts dead letters by queue, and not by tenant.
pub(super) fn caveats(session: &Session, params: &Params, is_all_clear: bool) -> Markup {
    let queues = params.only_tenant();
    html! {
        @if session.tenant_in(params).is_some() {
            p.notice {
                @if is_all_clear { "Nothing that is counted needs attention. " }
                "One tenant's dead letters are not counted. To see them, open each of its "
                a href=(queues.href(List::Queues.into_str())) { "queues" } "."
            }
        } @else if is_all_clear {
            p.notice { "No payment or message needs attention." }
        }
    }
}

pub(super) async fn page(session: Session, params: Params) -> PageResult {
    let status = status::counts(session.database(), session.tenant_in(&params).as_deref()).await?;
    let mut sections = Vec::new();
    for backlog in backlogs_in(&status) {
        let filter = backlog.params(&params);

        let rows = backlog.list.rows(&session, &filter, ROWS_OF_EACH).await?;
        sections.push(html! {
            section.card {
                h2 { (backlog.name) " " span.badge.(backlog.tone) { ((backlog.count)(&status)) } }
                p.muted { (backlog.advice) }
                (rows.table)
                @if rows.next.is_some() {
                    .buttons.pager { a.button href=(filter.href(backlog.list.into_str())) { "See all" } }
                }
            }
        });
    }
    let content = html! {
        h1 { "Needs attention" }
        (caveats(&session, &params, sections.is_empty()))
        @for section in sections { (section) }
    };
    Ok(layout::page(&session, "Needs attention", content))
}
