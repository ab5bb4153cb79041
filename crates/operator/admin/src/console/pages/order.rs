//! One order, and its timeline.

use maud::{Markup, html};
use shiponce_operations::{
    orders::{
        Order,
        shipments::{self, Holdup},
        subscriptions::{Period, Subscription},
        timeline::{self, Entry, Happening, Payment, Refund},
    },
    search,
    text::{amount, clock, in_lines},
};

use crate::console::{
    actions,
    error_page::PageResult,
    html::{
        badge::{self, badge},
        layout, links,
        parts::{card, facts, maybe, table, text, time},
    },
    lists::{receipts, reviews},
    params::Params,
    session::Session,
};

pub(super) async fn page(session: Session, params: Params) -> PageResult {
    let key = session.order_in(&params)?;
    let timeline = timeline::of_order(session.database(), &key).await?;
    let order = &timeline.order;
    let holdup = shipments::holdups(session.database(), std::slice::from_ref(order)).await?[0];
    let unapplied = search::unapplied(session.database(), &key).await?;
    let is_delivery = |entry: &Entry| matches!(entry.what, Happening::Delivery(_));
    let is_unheard_of = unapplied.is_empty()
        && !timeline.is_partly_archived
        && !timeline.entries.iter().any(is_delivery);

    let content = html! {
        .title {
            h1 { "Order " span.id { (order.reference) } " " (badge::of_order(order, holdup)) }
            (actions::order::buttons(&session, order))
        }
        (holdup_notice(order, holdup))
        .card { (summary(order)) }
        (parts_notice(order))
        @for plan in order.subscriptions.iter() { (subscription(plan)) }
        @if !unapplied.is_empty() {
            section.card {
                h2 { "Payments that name this order, and have not been applied" }
                (receipts::table(&session, &unapplied).await?)
                .buttons.pager { (actions::receipt::apply_buttons(&session, &unapplied)) }
            }
        }
        (card("Reviews", reviews::table(&session, &timeline.reviews)))
        section.card {
            h2 { "Timeline" }
            @if timeline.is_partly_archived {
                p.notice {
                    "Its older deliveries and messages are archived. An operator finds them with "
                    code { "shiponce archive search" } " and its reference."
                }
            }
            @if is_unheard_of { p.muted { "No webhook has come for this order." } }
            ol.timeline { @for entry in &timeline.entries { (item(entry)) } }
        }
        .pair {
            (card("Payments", payments(&timeline.payments)))
            (card("Refunds", refunds(order, &timeline.refunds)))
        }
        @if order.metadata.get() != "{}" { (card("Metadata", html! { pre { (in_lines(order.metadata.get())) } })) }
    };
    Ok(layout::page(&session, order.reference.as_str(), content))
}

fn summary(order: &Order) -> Markup {
    let money = |minor| text(amount(minor, &order.currency));
    facts(&[
        ("Due", money(order.amount_minor)),
        ("Received", money(order.paid_minor)),
        ("Refunded", money(order.refunded_minor)),
        ("Tenant", text(order.tenant.as_str())),
        (
            "Handled by",
            text(order.handled_by.map_or("nobody yet", <&str>::from)),
        ),
        ("Registered (UTC)", time(order.created_at)),
        ("Paid (UTC)", order.paid_at.map_or(text("not yet"), time)),
    ])
}

fn holdup_notice(order: &Order, holdup: Option<Holdup>) -> Markup {
    let Some(holdup) = holdup else {
        return html! {};
    };
    let message =
        links::to_message(shipments::message_id(&order.tenant, &order.reference).as_str());
    html! {
        @match holdup {
            Holdup::Unsent => p.notice.warn { "Nothing has shipped yet: " (message) " has not been published." },
            Holdup::Discarded => p.notice.bad { "Nothing has shipped: an operator discarded " (message) "." },
            Holdup::DeadLetter => p.notice.bad { "A consumer has given up on " (message) ". The timeline leads to its queue." },
            Holdup::GivenUp => p.notice.bad {
                "Nothing has shipped, unless by hand or through another queue: an operator discarded "
                (message) " at a queue."
            },
        }
    }
}

fn parts_notice(order: &Order) -> Markup {
    html! {
        @if let Some(terms) = order.terms_of_parts() {
            p.notice {
                "In parts: " (terms) ". "
                @if let Some(since) = order.unshipped_parts_since {
                    "It has held money and shipped nothing since " (time(since)) " UTC."
                }
            }
        }
    }
}

fn subscription(plan: &Subscription) -> Markup {
    let periods = plan.periods.iter().flatten();
    let content = html! {
        p { (plan.gateway) " " span.id { (plan.subscription_id) } ": " (plan.in_words()) "." }
        (table(Period::HEADINGS, periods.map(|period| period.in_words().map(text))))
    };
    card("Subscription", content)
}

fn payments(payments: &[Payment]) -> Markup {
    let rows = payments.iter().map(|payment| {
        let captured = payment.captured_minor.zip(payment.currency.as_ref());
        [
            html! {
                (payment.gateway) " " span.id { (payment.payment_id) }
                @if let Some(invoice) = &payment.invoice_id {
                    small { @if payment.is_stand_in { "stands in for " } "invoice " (invoice) }
                }
            },
            maybe(captured.map(|(minor, currency)| amount(minor, currency))),
            badge(&payment.status),
        ]
    });
    table(["Payment", "Captured", "Status"], rows)
}

fn refunds(order: &Order, refunds: &[Refund]) -> Markup {
    let rows = refunds.iter().map(|refund| {
        [
            html! {
                span.id { (refund.refund_id) }
                @if let Some(name) = &refund.merchant_ref { small { (name) } }
            },
            text(amount(
                refund.amount_minor,
                refund.currency.as_ref().unwrap_or(&order.currency),
            )),
            badge(&refund.status),
        ]
    });
    table(["Refund", "Amount", "Status"], rows)
}

fn item(entry: &Entry) -> Markup {
    let wording = entry.wording();
    let link = match &entry.what {
        Happening::Delivery(delivery) => Some(links::receipt(delivery.receipt_id)),
        Happening::Message(message) => Some(links::message(&message.dedupe_key)),
        Happening::Acknowledgement(done) => Some(links::message(&done.message_id)),
        Happening::DeadLetter(letter) => Some(links::queue(&letter.queue)),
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
