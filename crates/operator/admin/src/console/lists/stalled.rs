//! Paid orders that wait for the old handler, or to be judged. Oldest first.

use maud::html;
use shiponce_operations::{
    Result,
    orders::{unaccepted, unjudged},
    text::amount,
};

use super::rows::{Rows, fetch};
use crate::console::{
    actions::order::{Verb, button},
    html::{
        links,
        parts::{id, maybe, table, text, time},
    },
    params::Params,
    session::Session,
};

pub(super) async fn unaccepted(session: &Session, params: &Params, count: i64) -> Result<Rows> {
    let tenant = session.tenant_in(params);
    let (orders, pager) = fetch(params, count, |paging| {
        unaccepted::list(session.database(), tenant.as_deref(), paging)
    })
    .await?;
    let rows = orders.iter().map(|order| {
        let offer = |verb| {
            button(
                session,
                verb,
                order.tenant.as_str(),
                order.reference.as_str(),
            )
        };
        [
            links::to_order(&order.tenant, &order.reference),
            text(order.tenant.as_str()),
            text(amount(order.amount_minor, &order.currency)),
            maybe(order.payment.as_ref().map(id)),
            time(order.suppressed_at),
            html! { .buttons { (offer(Verb::TakeOver)) (offer(Verb::Leave)) } },
        ]
    });
    let headings = ["Order", "Tenant", "Amount", "Payment", "Paid (UTC)", ""];
    Ok(Rows {
        table: table(headings, rows),
        pager,
    })
}

pub(super) async fn unjudged(session: &Session, params: &Params, count: i64) -> Result<Rows> {
    let tenant = session.tenant_in(params);
    let (orders, pager) = fetch(params, count, |paging| {
        unjudged::list(session.database(), tenant.as_deref(), paging)
    })
    .await?;
    let rows = orders.iter().map(|order| {
        let names = [
            ("tenant", order.tenant.as_str()),
            ("reference", &order.reference),
        ];
        [
            html! { a.id href=(links::href("/order", &names)) { (order.reference) } },
            text(&order.tenant),
            text(order.tries),
            text(
                order
                    .last_error
                    .as_deref()
                    .unwrap_or("no receiver has come to it"),
            ),
            html! { .buttons { (button(session, Verb::Judge, &order.tenant, &order.reference)) } },
        ]
    });
    Ok(Rows {
        table: table(["Order", "Tenant", "Tries", "Why", ""], rows),
        pager,
    })
}
