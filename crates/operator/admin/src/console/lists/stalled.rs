//! Paid orders that wait for the old handler, or to be judged. Oldest first.

use maud::html;
use shiponce_operations::{
    Result,
    orders::{unaccepted, unjudged},
    text::amount,
};

use super::rows::Rows;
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
    let page =
        unaccepted::list(session.database(), tenant.as_deref(), params.paging(count)?).await?;
    let rows = page.items.iter().map(|order| {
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
    Ok(Rows::new(table(headings, rows), page.next))
}

pub(super) async fn unjudged(session: &Session, params: &Params, count: i64) -> Result<Rows> {
    let tenant = session.tenant_in(params);
    let page = unjudged::list(session.database(), tenant.as_deref(), params.paging(count)?).await?;
    let rows = page.items.iter().map(|order| {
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
    Ok(Rows::new(
        table(["Order", "Tenant", "Tries", "Why", ""], rows),
        page.next,
    ))
}
