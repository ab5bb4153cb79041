//! What waits for a person.

use axum::extract::State;
use chrono::{TimeDelta, Utc};
use maud::{Markup, html};
use shiponce_domain::{OutboxState, Outcome};
use shiponce_store::operator::{
    messages::MessageFilter,
    orders::Review,
    receipts::{Receipt, ReceiptFilter},
};

use super::{
    act,
    layout::{self, PageResult, badge, href, order_href, table, time},
    session::Session,
};
use crate::{
    Admin,
    operations::{Paging, orders, outbox, receipts},
};

const SHOWN: i64 = 25;

pub(super) async fn page(admin: State<Admin>, session: Session) -> PageResult {
    let (database, paging) = (&admin.database, Paging::first(SHOWN));
    let title = |title: &str, next: Option<i64>| {
        format!(
            "{title}{}",
            next.map_or(String::new(), |_| format!(" (first {SHOWN})"))
        )
    };
    let reviews = orders::open_reviews(database, None, paging).await?;
    let mut sections = vec![review_table(
        &session,
        &title("Payments under review", reviews.next),
        &reviews.items,
    )];

    let a_minute_ago = Some(Utc::now() - TimeDelta::minutes(1));
    for (name, state, until) in [
        ("Messages that the broker refuses", OutboxState::Dead, None),
        (
            "Messages pending for over a minute",
            OutboxState::Pending,
            a_minute_ago,
        ),
    ] {
        let found = outbox::list(
            database,
            &MessageFilter {
                state: Some(state),
                until,
                ..Default::default()
            },
            paging,
        )
        .await?;
        let rows = found.items.iter().map(|message| {
            html! {
                td { a.id href=(href("/message", &[("id", &message.dedupe_key)])) { (message.dedupe_key) } }
                td { (message.last_error.as_deref().unwrap_or("not sent yet")) }
                td { (time(message.created_at)) }
                td { (act::for_message(&session, message, false)) }
            }
        });
        sections.push(table(
            &title(name, found.next),
            &["Message", "Why", "Written", ""],
            rows.collect(),
        ));
    }
    for (name, outcome, since) in [
        ("Receipts in error", Outcome::Error, None),
        (
            "Conflicts in the last week",
            Outcome::Conflict,
            Some(Utc::now() - TimeDelta::days(7)),
        ),
        ("Receipts waiting for an order", Outcome::Waiting, None),
        (
            "Receipts that found no order in a day",
            Outcome::Unmatched,
            None,
        ),
    ] {
        let found = receipts::list(
            database,
            &ReceiptFilter {
                outcome: Some(outcome),
                since,
                ..Default::default()
            },
            paging,
        )
        .await?;
        sections.push(receipt_table(
            &session,
            &title(name, found.next),
            &found.items,
        ));
    }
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
        td { a.id href=(href("/receipt", &[("id", &receipt.id.to_string())])) { (receipt.event_id) } }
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
