//! What waits for a person.

use chrono::{TimeDelta, Utc};
use maud::{Markup, html};
use shiponce_domain::{MessageType, OutboxState, Outcome, Time};
use shiponce_operations::{
    Paging, Result,
    order_list::{self, OrderFilter},
    orders::{self, Review},
    outbox::{self, MessageFilter},
    receipts::{self, Receipt, ReceiptFilter},
    text::amount,
};
use shiponce_store::Database;

use super::{
    act,
    badge::badge,
    layout::{self, PageResult, message_href, order_href, receipt_href, table, time},
    session::Session,
};

const SHOWN: i64 = 25;

pub(super) async fn page(session: Session) -> PageResult {
    let find = Sections {
        database: session.database(),
        session: &session,
    };
    let a_minute_ago = Some(Utc::now() - TimeDelta::minutes(1));
    let a_week_ago = Some(Utc::now() - TimeDelta::days(7));
    let late = MessageFilter {
        until: a_minute_ago,
        ..in_state(OutboxState::Pending)
    };
    let unrouted_renewals = MessageFilter {
        event_type: Some(MessageType::OrderRenewed.to_string()),
        ..in_state(OutboxState::Unrouted)
    };
    let sections = [
        find.reviews("Payments under review").await?,
        find.unshipped_parts("Parts that have shipped nothing for 30 days")
            .await?,
        find.messages(
            "Messages that the broker refuses",
            in_state(OutboxState::Dead),
        )
        .await?,
        find.messages("Messages pending for over a minute", late)
            .await?,
        find.messages("Renewals that no queue takes", unrouted_renewals)
            .await?,
        find.receipts("Receipts in error", Outcome::Error, None)
            .await?,
        find.receipts("Conflicts in the last week", Outcome::Conflict, a_week_ago)
            .await?,
        find.receipts("Receipts waiting for an order", Outcome::Waiting, None)
            .await?,
        find.receipts(
            "Receipts that found no order in a day",
            Outcome::Unmatched,
            None,
        )
        .await?,
    ];
    layout::page(
        &session,
        "Needs attention",
        html! {
            h1 { "Needs attention" }
            @if sections.iter().all(|section| section.0.is_empty()) { p.notice.good { "Nothing needs attention." } }
            @for section in sections { (section) }
        },
    )
}

/// Each method gives one table, or nothing where it would have no rows.
struct Sections<'a> {
    database: &'a Database,
    session: &'a Session,
}

impl Sections<'_> {
    async fn reviews(&self, name: &str) -> Result<Markup> {
        let found = orders::open_reviews(
            self.database,
            self.session.tenant().as_deref(),
            Paging::first(SHOWN),
        )
        .await?;
        Ok(review_table(
            self.session,
            &title(name, found.next.is_some()),
            &found.items,
        ))
    }

    async fn unshipped_parts(&self, name: &str) -> Result<Markup> {
        let filter = OrderFilter {
            tenant: self.session.tenant(),
            unshipped_parts: true,
            ..OrderFilter::default()
        };
        let found = order_list::list(self.database, &filter, None, Some(SHOWN)).await?;
        let rows = found.items.iter().map(|order| {
            html! {
                td { a.id href=(order_href(&order.tenant, &order.reference)) { (order.reference) } }
                td { (amount(order.paid_minor, &order.currency)) }
                td { (amount(order.amount_minor, &order.currency)) }
            }
        });
        let headings = ["Order", "Received", "Amount"];
        Ok(table(
            &title(name, found.next.is_some()),
            &headings,
            rows.collect(),
        ))
    }

    async fn messages(&self, name: &str, filter: MessageFilter) -> Result<Markup> {
        let filter = MessageFilter {
            tenant: self.session.tenant(),
            ..filter
        };
        let found = outbox::list(self.database, &filter, Paging::first(SHOWN)).await?;
        let rows = found.items.iter().map(|message| {
            html! {
                td { a.id href=(message_href(&message.dedupe_key)) { (message.dedupe_key) } }
                td { (message.last_error.as_deref().unwrap_or("not sent yet")) }
                td { (time(message.created_at)) }
                td { (act::for_message(self.session, message, false)) }
            }
        });
        let headings = ["Message", "Why", "Written", ""];
        Ok(table(
            &title(name, found.next.is_some()),
            &headings,
            rows.collect(),
        ))
    }

    async fn receipts(&self, name: &str, outcome: Outcome, since: Option<Time>) -> Result<Markup> {
        let filter = ReceiptFilter {
            tenant: self.session.tenant(),
            outcome: Some(outcome),
            since,
            ..ReceiptFilter::default()
        };
        let found = receipts::list(self.database, &filter, Paging::first(SHOWN)).await?;
        Ok(receipt_table(
            self.session,
            &title(name, found.next.is_some()),
            &found.items,
        ))
    }
}

fn in_state(state: OutboxState) -> MessageFilter {
    MessageFilter {
        state: Some(state),
        ..MessageFilter::default()
    }
}

fn title(name: &str, has_more: bool) -> String {
    if has_more {
        format!("{name} (first {SHOWN})")
    } else {
        name.to_owned()
    }
}

pub(super) fn review_table(session: &Session, title: &str, reviews: &[Review]) -> Markup {
    let rows = reviews.iter().map(|review| {
        html! {
            td { a.id href=(order_href(&review.tenant, &review.reference)) { (review.reference) } }
            td { (review.gateway) " " span.id { (review.payment_id) } }
            td { (review.reason) }
            td { (time(review.raised_at)) }
            td {
                @match &review.resolution {
                    Some(resolution) => (badge(resolution)),
                    None => (act::for_review(session, review))
                }
            }
        }
    });
    table(
        title,
        &["Order", "Payment", "Reason", "Raised", ""],
        rows.collect(),
    )
}

pub(super) fn receipt_table(session: &Session, title: &str, receipts: &[Receipt]) -> Markup {
    let rows = receipts.iter().map(|receipt| html! {
        td { a.id href=(receipt_href(receipt.id)) { (receipt.event_id) } }
        td { (receipt.gateway) " " (receipt.event_type) }
        td { (badge(&receipt.outcome)) " " span.muted { (receipt.reason.as_deref().unwrap_or_default()) } }
        td { (time(receipt.received_at)) }
        td { (act::for_receipt(session, receipt.id)) }
    });
    table(
        title,
        &["Event", "Type", "Outcome", "Received", ""],
        rows.collect(),
    )
}
