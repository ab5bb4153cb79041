//! Finding an order, and its timeline.

use axum::{
    extract::Query,
    response::{IntoResponse, Redirect, Response},
};
use maud::{Markup, html};
use serde::Deserialize;
use shiponce_domain::{MerchantRef, Owner, Reference, Tenant};
use shiponce_operations::{
    OperationError, Paging, orders,
    receipts::{self, ReceiptFilter},
    text::{amount, clock, in_lines},
    timeline::{self, Entry, Happening, Timeline},
};

use super::{
    attention::{receipt_table, review_table},
    badge::badge,
    layout::{
        self, Failure, PageResult, facts, message_href, order_href, receipt_href, table, time,
    },
    session::Session,
};

#[derive(Deserialize)]
pub(super) struct Search {
    q: String,
}

#[derive(Deserialize)]
pub(super) struct Which {
    tenant: Tenant,
    reference: Reference,
}

pub(super) async fn search(session: Session, query: Query<Search>) -> Result<Response, Failure> {
    let text = query.q.trim();
    let orders = orders::search(session.database(), session.tenant().as_deref(), text).await?;
    if let [order] = orders.as_slice() {
        return Ok(Redirect::to(&order_href(&order.tenant, &order.reference)).into_response());
    }
    // A payment that found no order has only receipts to show.
    let wanted = Some(text.to_owned());
    let mut found = Vec::new();
    for filter in [
        ReceiptFilter {
            tenant: session.tenant(),
            event_id: wanted.clone(),
            ..ReceiptFilter::default()
        },
        ReceiptFilter {
            tenant: session.tenant(),
            payment_id: wanted,
            ..ReceiptFilter::default()
        },
    ] {
        found.extend(
            receipts::list(session.database(), &filter, Paging::default())
                .await?
                .items,
        );
    }
    let rows = orders.iter().map(|order| {
        html! {
            td { a.id href=(order_href(&order.tenant, &order.reference)) { (order.reference) } }
            td { (order.tenant) }
            td { (amount(order.amount_minor, &order.currency)) }
            td { (badge(&order.status)) }
        }
    });
    let page = layout::page(
        &session,
        "Search",
        html! {
            h1 { "Results for " span.id { (text) } }
            @if orders.is_empty() && found.is_empty() {
                p.notice { "No order, payment, refund or event has exactly this id." }
            }
            (table("Orders", &["Reference", "Tenant", "Amount", "Status"], rows.collect()))
            (receipt_table(&session, "Receipts", &found))
        },
    );
    page.map(IntoResponse::into_response)
}

pub(super) async fn page(session: Session, which: Query<Which>) -> PageResult {
    if !session.rights().reaches(which.tenant.as_str()) {
        return Err(no_such_order().into());
    }
    let Timeline {
        order,
        payments,
        refunds,
        reviews,
        entries,
    } = timeline::of_order(session.database(), &which.tenant, &which.reference).await?;
    let payments = payments.iter().map(|payment| {
        html! {
            td {
                (payment.gateway) " " span.id { (payment.payment_id) }
                @if let Some(invoice) = &payment.invoice_id {
                    " " span.muted { @if payment.is_stand_in { "stands in for " } "invoice " (invoice) }
                }
            }
            td {
                @if let Some((minor, currency)) = payment.captured_minor.zip(payment.currency.as_ref()) {
                    (amount(minor, currency))
                }
            }
            td { (badge(&payment.status)) }
        }
    });
    let refunds = refunds.iter().map(|refund| html! {
        td { span.id { (refund.refund_id) } " " span.muted { (refund.merchant_ref.as_ref().map_or("", MerchantRef::as_str)) } }
        td { (amount(refund.amount_minor, refund.currency.as_ref().unwrap_or(&order.currency))) }
        td { (badge(&refund.status)) }
    });
    layout::page(
        &session,
        order.reference.as_str(),
        html! {
            h1 { "Order " span.id { (order.reference) } " " (badge(&order.status)) }
            (facts(&[
                ("Amount", html! { (amount(order.amount_minor, &order.currency)) }),
                ("Received", html! { (amount(order.paid_minor, &order.currency)) }),
                ("Refunded", html! { (amount(order.refunded_minor, &order.currency)) }),
                ("Tenant", html! { (order.tenant) }),
                ("Handled by", html! { (order.handled_by.map_or("nobody yet", Owner::as_str)) }),
                ("Registered (UTC)", time(order.created_at)),
                ("Paid (UTC)", order.paid_at.map_or(html! { "not yet" }, time)),
            ]))
            @if let Some(terms) = order.terms_of_parts() {
                p.notice {
                    "In parts: " (terms) ". "
                    @if order.is_shipped { "It has shipped." }
                    @if let Some(since) = order.unshipped_parts_since {
                        "It has held money and shipped nothing since " (time(since)) " UTC."
                    }
                }
            }
            (review_table(&session, "Reviews", &reviews))
            section.card {
                h2 { "Timeline" }
                @if entries.is_empty() { p.muted { "No webhook has come for this order." } }
                ol.timeline { @for entry in &entries { (item(entry)) } }
            }
            .pair {
                (table("Payments", &["Payment", "Captured", "Status"], payments.collect()))
                (table("Refunds", &["Refund", "Amount", "Status"], refunds.collect()))
            }
            @if order.metadata.get() != "{}" {
                section.card { h2 { "Metadata" } pre { (in_lines(order.metadata.get())) } }
            }
        },
    )
}

pub(super) fn no_such_order() -> OperationError {
    OperationError::NotFound("your tenant has no such order".to_owned())
}

fn item(entry: &Entry) -> Markup {
    let wording = entry.wording();
    let link = match &entry.what {
        Happening::Delivery(delivery) => Some(receipt_href(delivery.receipt_id)),
        Happening::Message(message) => Some(message_href(&message.dedupe_key)),
        Happening::Acknowledgement(done) => Some(message_href(&done.message_id)),
        Happening::Transition(_) | Happening::Action(_) => None,
    };
    html! {
        li.(wording.kind) {
            time { (clock(entry.at)) }
            span.kind { (wording.kind) }
            span { (wording.what) " " (badge(&wording.result)) }
            span {
                @if let Some(link) = link { a.id href=(link) { (wording.id) } }
                small { (wording.details.join(" · ")) }
            }
        }
    }
}
