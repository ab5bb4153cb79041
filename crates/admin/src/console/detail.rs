//! One receipt, or one outbox row.

use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;
use shiponce_domain::{PaymentId, Reference, Time};
use shiponce_operations::{
    outbox::{self, MessageDetail},
    receipts::{self, ReceiptDetail},
    text::in_lines,
};

use super::{
    act,
    badge::badge,
    layout::{self, PageResult, facts, order_href, table, time},
    session::Session,
};

#[derive(Deserialize)]
pub(super) struct Which<Id> {
    id: Id,
}

pub(super) async fn receipt(session: Session, which: Query<Which<i64>>) -> PageResult {
    let ReceiptDetail {
        receipt,
        body,
        deliveries,
        conflict_diffs,
    } = receipts::show_to(session.database(), which.id, session.rights()).await?;
    let deliveries = deliveries.iter().map(|delivery| {
        html! {
            td { (time(delivery.received_at)) }
            td { (delivery.endpoint) }
            td { (delivery.mode) }
            td { (badge(&delivery.outcome)) }
            td { @if let Some(status) = delivery.forward_status { (status) } }
        }
    });
    layout::page(
        &session,
        receipt.event_id.as_str(),
        html! {
            .title {
                h1 { "Event " span.id { (receipt.event_id) } " " (badge(&receipt.outcome)) }
                (act::for_receipt(&session, receipt.id))
            }
            @if let Some(reason) = &receipt.reason { p.notice { (reason) } }
            @if let Some(at) = receipt.retry_at { p.notice { "A receiver will try it again from " (time(at)) " UTC." } }
            (facts(&[
                ("Type", html! { (receipt.gateway) " " (receipt.event_type) }),
                ("Source", html! { (receipt.source) }),
                ("Tenant", html! { (receipt.tenant) }),
                ("Order", html! { @match &receipt.reference {
                    Some(reference) => a.id href=(order_href(&receipt.tenant, reference)) { (reference) },
                    None => "none",
                } }),
                ("Payment", html! { span.id { (receipt.payment_id.as_ref().map_or("none", PaymentId::as_str)) } }),
                ("Gateway's time (UTC)", receipt.gateway_time.map_or(html! { "not given" }, time)),
                ("Received (UTC)", time(receipt.received_at)),
            ]))
            @for diff in &conflict_diffs {
                section.card {
                    h2 { "Another body came under this id" }
                    pre {
                        @for line in diff.lines() {
                            span.added[line.starts_with('+')].removed[line.starts_with('-')] { (line) "\n" }
                        }
                    }
                }
            }
            (table("Deliveries", &["Received (UTC)", "Endpoint", "Mode", "Outcome", "Old handler"], deliveries.collect()))
            (body_card(body.as_deref(), receipt.erased_at))
        },
    )
}

pub(super) async fn message(session: Session, which: Query<Which<String>>) -> PageResult {
    let MessageDetail { message, body } =
        outbox::show_to(session.database(), &which.id, session.rights()).await?;
    let key = message.ordering_key.as_deref().unwrap_or("none");
    let order: Option<Reference> = key
        .strip_prefix("order:")
        .and_then(|reference| reference.parse().ok());
    layout::page(
        &session,
        &message.dedupe_key,
        html! {
            .title {
                h1 { "Message " span.id { (message.dedupe_key) } " " (badge(&message.state)) }
                (act::for_message(&session, &message, true))
            }
            @if let Some(error) = &message.last_error { p.notice { (error) } }
            (facts(&[
                ("Routing key", html! { (message.tenant) "." (message.event_type) }),
                ("Ordering key", html! { @match &order {
                    Some(reference) => a.id href=(order_href(&message.tenant, reference)) { (key) },
                    None => (key),
                } }),
                ("Sequence", html! { (message.sequence.map_or("none".to_owned(), |sequence| sequence.to_string())) }),
                ("Attempts", html! { (message.attempts) }),
                ("Written (UTC)", time(message.created_at)),
                ("Published (UTC)", message.published_at.map_or(html! { "not yet" }, time)),
            ]))
            (body_card(body.as_ref().map(|body| body.get()), message.erased_at))
        },
    )
}

fn body_card(body: Option<&str>, erased_at: Option<Time>) -> Markup {
    html! {
        section.card {
            h2 { "Body" }
            @match (body, erased_at) {
                (_, Some(at)) => p.muted { "Erased at " (time(at)) " UTC." },
                (Some(body), None) => pre { (in_lines(body)) },
                (None, None) => p.muted { "Your role may not see a gateway's bodies." },
            }
        }
    }
}
