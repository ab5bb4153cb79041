//! One order's whole story: its money, its messages, its problems and its timeline.

use maud::{Markup, html};
use shiponce_operations::{
    orders::{
        Order,
        money::{self, OrderMoney},
        shipments::{self, Holdup},
        subscriptions::{Period, Subscription},
        timeline::{self, Entry, Happening, Payment, Refund, Timeline},
    },
    search,
    text::{amount, clock, in_lines},
};

use crate::console::{
    actions,
    error_page::PageResult,
    html::{
        badge::{self, Tone, badge, labelled},
        describe::{amounts, whereabouts},
        layout, links,
        parts::{card, facts, id, maybe, table, text, time},
    },
    lists::{receipts, reviews},
    params::Params,
    problems,
    session::Session,
};

const REFRESH_SECONDS: u32 = 5;

pub(super) async fn page(session: Session, params: Params) -> PageResult {
    let database = session.database();
    let key = session.order_in(&params)?;
    let timeline = timeline::of_order(database, &key).await?;
    let order = &timeline.order;
    let holdup = shipments::holdups(database, std::slice::from_ref(order)).await?[0];
    let money = money::of_order(database, order).await?;
    let unapplied = search::unapplied(database, &key).await?;
    let its_problems = shiponce_operations::problems::of_order(database, &timeline).await?;
    let is_delivery = |entry: &Entry| matches!(entry.what, Happening::Delivery(_));
    let is_unheard_of = unapplied.is_empty()
        && !timeline.is_partly_archived
        && !timeline.entries.iter().any(is_delivery);

    let content = html! {
        .title {
            h1 { "Order " span.id { (order.reference) } " " (badge::of_order(order, holdup)) }
            (actions::order::buttons(&session, order))
        }
        @if timeline.is_under_way() {
            p.muted { "Something is under way. " (layout::refresh_switch(&params, "/order", REFRESH_SECONDS)) }
        }
        (holdup_notice(order, holdup))
        .card { (summary(order, &money)) }
        (card("Problems", problems::table(&session, &its_problems)))
        (parts_notice(order))
        @for plan in order.subscriptions.iter() { (subscription(plan)) }
        (card("Payments", payments(&session, &timeline)))
        @if !unapplied.is_empty() {
            section.card {
                h2 { "Events that name this order, and have not been applied" }
                (receipts::table(&session, &unapplied).await?)
                .buttons.pager { (actions::receipt::apply_buttons(&session, &unapplied)) }
            }
        }
        (card("Refunds", refunds(order, &timeline.refunds)))
        (card("Reviews", reviews::table(&session, &timeline.reviews)))
        (card("Messages", messages(&timeline)))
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
        @if order.metadata.get() != "{}" { (card("Metadata", html! { pre { (in_lines(order.metadata.get())) } })) }
    };
    let refresh =
        (timeline.is_under_way() && params.text("paused").is_none()).then_some(REFRESH_SECONDS);
    Ok(layout::refreshing(
        &session,
        order.reference.as_str(),
        refresh,
        content,
    ))
}

fn summary(order: &Order, money: &OrderMoney) -> Markup {
    facts(&[
        ("Due", text(amount(order.amount_minor, &order.currency))),
        ("Received", amounts(&money.received, "nothing")),
        ("Gone back", amounts(&money.gone_back, "nothing")),
        (
            "Counted for the order",
            text(amount(order.paid_minor, &order.currency)),
        ),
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
            Holdup::DeadLetter => p.notice.bad { "A consumer has given up on " (message) "." },
            Holdup::Stuck => p.notice.bad { "A consumer has not finished " (message) ", so it may not have shipped." },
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

fn payments(session: &Session, timeline: &Timeline) -> Markup {
    let rows = timeline.payments.iter().map(|payment| {
        let money = |minor: Option<i64>| maybe(minor.zip(payment.currency.as_ref()).map(|(minor, currency)| amount(minor, currency)));
        [
            html! {
                (payment.gateway) " " span.id { (payment.payment_id) }
                @if payment.is_unconfirmed { small { "recorded by hand" } }
                @if let Some(invoice) = &payment.invoice_id {
                    small { @if payment.is_stand_in { "stands in for " } "invoice " (invoice) }
                }
            },
            money(payment.captured_minor),
            money(Some(payment.gone_back_minor).filter(|minor| *minor > 0)),
            fate(payment),
            html! { @if payment.is_unconfirmed { .buttons { (actions::order::withdraw_button(session, &timeline.order, payment)) } } },
        ]
    });
    table(
        ["Payment", "Captured", "Gone back", "What became of it", ""],
        rows,
    )
}

fn fate(payment: &Payment) -> Markup {
    let (tone, words) = match payment.fate.as_deref() {
        None => return badge(&payment.status),
        Some("shipped" | "not_published" | "not_consumed") => (Tone::Good, "counts for the order"),
        Some("unshipped") => (Tone::Warn, "held, and nothing has shipped"),
        Some("under_review") => (Tone::Warn, "under review"),
        Some("no_order") => (Tone::Bad, "not applied to the order"),
        Some("gone_back") => (Tone::Calm, "gone back"),
        Some("dismissed") => (Tone::Calm, "closed by a person"),
        Some("old_handler") => (Tone::Calm, "left to the old handler"),
        Some(_) => (Tone::Bad, "unaccounted for"),
    };
    labelled(tone, words)
}

fn messages(timeline: &Timeline) -> Markup {
    let rows = timeline.messages().map(|message| {
        [
            links::to_message(&message.dedupe_key),
            whereabouts(message, &timeline.whereabouts),
        ]
    });
    table(["Message", "Where it is now"], rows)
}

fn refunds(order: &Order, refunds: &[Refund]) -> Markup {
    let rows = refunds.iter().map(|refund| {
        [
            html! {
                span.id { (refund.refund_id) }
                @if let Some(name) = &refund.merchant_ref { small { (name) } }
            },
            id(refund.payment_id.as_str()),
            text(amount(
                refund.amount_minor,
                refund.currency.as_ref().unwrap_or(&order.currency),
            )),
            badge(&refund.status),
        ]
    });
    table(["Refund", "Of payment", "Amount", "Status"], rows)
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
