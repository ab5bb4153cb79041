//! One receipt: what was read from it, and each body that came under its id.

use maud::{Markup, html};
use shiponce_domain::{PaymentEvent, Reading};
use shiponce_operations::{
    Paging,
    audit_log::{self, AuditFilter},
    receipts::{self, ReceiptDetail, deliveries::Delivery, readings, summary},
};

use crate::console::{
    actions,
    error_page::PageResult,
    html::{
        badge::{self, badge},
        describe::order_of,
        layout,
        parts::{body_card, card, facts, id, maybe, sentence, table, text, time},
    },
    params::{Params, missing},
    session::Session,
};

pub(super) async fn page(session: Session, params: Params) -> PageResult {
    let number = params.number("id")?.ok_or_else(|| missing("id"))?;
    let detail = receipts::show_to(session.database(), number, session.rights()).await?;
    let receipt = &detail.receipt;
    let summary = summary::of_receipt(session.database(), receipt).await?;
    let readings = readings::of(session.database(), receipt).await?;
    let event = readings.first().and_then(Reading::payment_event);

    let filter = AuditFilter {
        tenant: Some(receipt.tenant.as_str()),
        targets: Some(&[format!("{}:{}", receipt.gateway, receipt.event_id)]),
        ..AuditFilter::default()
    };
    let actions = audit_log::list(session.database(), filter, Paging::default())
        .await?
        .items;
    let actions = actions.iter().map(|action| {
        [
            time(action.at),
            text(action.who()),
            text(&action.action),
            maybe(action.note.as_ref()),
        ]
    });
    let content = html! {
        .title {
            h1 {
                "Event " span.id { (receipt.event_id) } " "
                (badge::of_receipt(receipt.outcome, summary.has_open_conflict))
            }
            (actions::receipt::buttons(&session, receipt, &summary, event.is_some()))
        }
        @if let Some(reason) = &receipt.reason { p.notice { (sentence(reason)) } }
        @if let Some(at) = receipt.retry_at { p.notice { "A receiver will try it again from " (time(at)) " UTC." } }
        @if summary.has_open_conflict {
            p.notice.bad {
                "Another body came under this id, and was not applied. Compare both with the gateway's dashboard."
            }
        }
        .card { (facts(&[
            ("Type", html! { (receipt.gateway) " " (receipt.event_type) }),
            ("Source", text(receipt.source.into_str())),
            ("Tenant", text(receipt.tenant.as_str())),
            ("Order", order_of(receipt, &summary)),
            ("Payment", maybe(receipt.payment_id.as_ref().map(|payment| id(payment.as_str())))),
            ("Gateway's time (UTC)", maybe(receipt.gateway_time.map(time))),
            ("Received (UTC)", time(receipt.received_at)),
        ])) }
        (card("What was read from it", maybe(event.map(what_was_read))))
        (card("What people have done", table(["When (UTC)", "Who", "Action", "Note"], actions)))
        (card("Deliveries", deliveries(&detail.deliveries)))
        (bodies(&detail, &readings))
    };
    Ok(layout::page(&session, receipt.event_id.as_str(), content))
}

fn what_was_read(event: &PaymentEvent) -> Markup {
    facts(&[
        (
            "It says",
            html! { @for fact in &event.facts { div { (readings::in_words(fact)) } } },
        ),
        (
            "The order that it names",
            html! {
                @if event.claims.is_empty() { "none" }
                @for claim in &event.claims { div.id { (claim.reference) } }
            },
        ),
        (
            "The gateway's ids",
            html! { @for name in event.gateway_refs() { div.id { (name) } } },
        ),
    ])
}

fn deliveries(deliveries: &[Delivery]) -> Markup {
    let rows = deliveries.iter().map(|delivery| {
        [
            time(delivery.received_at),
            text(delivery.endpoint.as_str()),
            text(delivery.mode.into_str()),
            badge(&delivery.outcome),
            maybe(delivery.forward_status),
        ]
    });
    table(
        [
            "Received (UTC)",
            "Endpoint",
            "Mode",
            "Outcome",
            "Old handler",
        ],
        rows,
    )
}

/// Each body is labelled with the type that it holds itself.
fn bodies(detail: &ReceiptDetail, readings: &[Reading]) -> Markup {
    let receipt = &detail.receipt;
    let first = |title: &str| body_card(title, detail.body.as_deref(), receipt.erased_at);
    if detail.conflicting_bodies.is_empty() {
        return first("Body");
    }
    let others = detail.conflicting_bodies.iter().zip(&detail.conflict_diffs);
    html! {
        @for (place, (body, diff)) in others.enumerate() {
            @let kind = readings.get(place + 1).map_or("of unknown type", |reading| reading.event_type.as_str());
            (card("What differs: − the first body, + the conflicting one", html! { pre {
                @for line in diff.lines().skip(2) {
                    span.added[line.starts_with('+')].removed[line.starts_with('-')] { (line) "\n" }
                }
            } }))
            .pair {
                (first(&format!("First body: {}, {}", receipt.event_type, receipt.outcome)))
                (body_card(&format!("Conflicting body: {kind}, not applied"), Some(body), None))
            }
        }
    }
}
