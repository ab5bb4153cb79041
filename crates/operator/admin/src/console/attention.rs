//! Every place where money can rest, with its count and its list.

use axum::extract::State;
use maud::{Markup, html};
use shiponce_operations::status::{self, Status};

use super::{
    badge::Tone,
    failure::PageResult,
    layout,
    lists::{List, Wanted},
    params::Params,
    session::Session,
};
use crate::Admin;

const ROWS_OF_EACH: i64 = 5;
/// Pending messages are normal, unless the oldest has waited this long.
pub(super) const LATE_SECONDS: f64 = 60.0;

pub(super) struct Pile {
    pub name: &'static str,
    pub count: fn(&Status) -> i64,
    pub tone: Tone,
    pub list: List,
    filter: &'static [(&'static str, &'static str)],
    advice: &'static str,
}

const PILES: &[Pile] = &[
    Pile {
        name: "Payments under review",
        count: |status| status.open_reviews,
        tone: Tone::Warn,
        list: List::Reviews,
        filter: &[],
        advice: "Compare what was due with what was paid. Then accept each, or dismiss it.",
    },
    Pile {
        name: "Payments with no order",
        count: |status| status.unknown_order_payments + status.no_order_payments,
        tone: Tone::Bad,
        list: List::Receipts,
        filter: &[("only", "without_order")],
        advice: "A buyer has paid. Register the order, or link the payment to one.",
    },
    Pile {
        name: "Unmatched receipts",
        count: |status| status.unmatched,
        tone: Tone::Bad,
        list: List::Receipts,
        filter: &[("outcome", "unmatched")],
        advice: "They found no order in a day, and no longer look for one.",
    },
    Pile {
        name: "Receipts waiting",
        count: |status| status.waiting,
        tone: Tone::Warn,
        list: List::Receipts,
        filter: &[("outcome", "waiting")],
        advice: "Each is applied as soon as its order is registered or linked.",
    },
    Pile {
        name: "Receipts in error",
        count: |status| status.errors,
        tone: Tone::Bad,
        list: List::Receipts,
        filter: &[("outcome", "error")],
        advice: "If one cannot be read, record its payment on the order's page, and dismiss it.",
    },
    Pile {
        name: "Conflicts",
        count: |status| status.open_conflicts,
        tone: Tone::Bad,
        list: List::Receipts,
        filter: &[("only", "open_conflict")],
        advice: "Two bodies came under one id. Compare both with the gateway's dashboard, and acknowledge it.",
    },
    Pile {
        name: "Unjudged orders",
        count: |status| status.unjudged_orders,
        tone: Tone::Bad,
        list: List::Unjudged,
        filter: &[],
        advice: "The shop changed them, and their messages have not been written.",
    },
    Pile {
        name: "Parts unshipped for 30 days",
        count: |status| status.unshipped_parts,
        tone: Tone::Warn,
        list: List::Orders,
        filter: &[("only", "unshipped_parts")],
        advice: "Record the rest, lower what it takes to ship, or refund the parts at the gateway.",
    },
    Pile {
        name: "Not accepted by the old handler",
        count: |status| status.unaccepted_orders,
        tone: Tone::Bad,
        list: List::Unaccepted,
        filter: &[],
        advice: "See whether the old handler has shipped each. If not, take it over.",
    },
    Pile {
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
    Pile {
        name: "Refused by the broker",
        count: |status| status.dead,
        tone: Tone::Bad,
        list: List::Messages,
        filter: &[("state", "dead")],
        advice: "Mend the cause and retry each, or discard it.",
    },
    Pile {
        name: "Held messages",
        count: |status| status.held,
        tone: Tone::Warn,
        list: List::Messages,
        filter: &[("state", "held")],
        advice: "Each waits behind a message that the broker refuses, and goes when that one does.",
    },
    Pile {
        name: "Unrouted renewals",
        count: |status| status.unrouted_renewals,
        tone: Tone::Warn,
        list: List::Messages,
        filter: &[("state", "unrouted"), ("type", "order.renewed")],
        advice: "No queue takes order.renewed. Bind one, and resend them.",
    },
    Pile {
        name: "Unacknowledged messages",
        count: |status| status.unacknowledged,
        tone: Tone::Bad,
        list: List::Messages,
        filter: &[("only", "unacknowledged")],
        advice: "No consumer has finished them in time. If they are in no queue, resend them.",
    },
    Pile {
        name: "Dead letters",
        count: |status| status.dead_letters,
        tone: Tone::Bad,
        list: List::Queues,
        filter: &[],
        advice: "A consumer gave up on them. Mend it, open the queue, and redrive them.",
    },
    Pile {
        name: "Queues with no consumer",
        count: |status| status.unconsumed_queues,
        tone: Tone::Warn,
        list: List::Queues,
        filter: &[],
        advice: "Their messages wait until a consumer starts.",
    },
    Pile {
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
    Pile {
        name: "Found without a webhook",
        count: |status| status.payments_without_webhook,
        tone: Tone::Warn,
        list: List::Receipts,
        filter: &[("only", "without_webhook")],
        advice: "These are safe, but their webhooks never came. See the gateway's delivery log.",
    },
];

impl Pile {
    /// Its list's filter, for the tenant that `page` is about.
    pub fn params(&self, page: &Params) -> Params {
        let mut params = page.only_tenant();
        for (name, value) in self.filter {
            params = params.with(name, value);
        }
        params
    }
}

/// Those that have something in them.
pub(super) fn piles_in(status: &Status) -> Vec<&'static Pile> {
    PILES
        .iter()
        .filter(|pile| (pile.count)(status) > 0)
        .collect()
}

/// What to say beside the piles. The broker counts dead letters by queue, and not by tenant.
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

pub(super) async fn page(admin: State<Admin>, session: Session, params: Params) -> PageResult {
    let status = status::counts(session.database(), session.tenant_in(&params).as_deref()).await?;
    let mut sections = Vec::new();
    for pile in piles_in(&status) {
        let filter = pile.params(&params);
        let wanted = Wanted {
            admin: &admin,
            session: &session,
            params: &filter,
            count: ROWS_OF_EACH,
        };
        let rows = pile.list.rows(wanted).await?;
        sections.push(html! {
            section.card {
                h2 { (pile.name) " " span.badge.(pile.tone) { ((pile.count)(&status)) } }
                p.muted { (pile.advice) }
                (rows.table)
                @if rows.next.is_some() {
                    .buttons.pager { a.button href=(filter.href(pile.list.into_str())) { "See all" } }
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
