//! Paid orders that wait for the old handler, or to be judged. Oldest first.

use maud::html;
use shiponce_operations::{Result, text::amount, unaccepted, unjudged};

use super::{Rows, Wanted};
use crate::console::{
    links,
    parts::{id, maybe, table, text, time},
    remedies::order::{Act, button},
};

pub(super) async fn unaccepted(
    Wanted {
        session,
        params,
        count,
        ..
    }: Wanted<'_>,
) -> Result<Rows> {
    let tenant = session.tenant_in(params);
    let page =
        unaccepted::list(session.database(), tenant.as_deref(), params.paging(count)?).await?;
    let rows = page.items.iter().map(|order| {
        let offer = |act| {
            button(
                session,
                act,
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
            html! { .buttons { (offer(Act::TakeOver)) (offer(Act::Leave)) } },
        ]
    });
    let headings = ["Order", "Tenant", "Amount", "Payment", "Paid (UTC)", ""];
    Ok(Rows::new(table(headings, rows), page.next))
}

pub(super) async fn unjudged(
    Wanted {
        session,
        params,
        count,
        ..
    }: Wanted<'_>,
) -> Result<Rows> {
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
            html! { .buttons { (button(session, Act::Judge, &order.tenant, &order.reference)) } },
        ]
    });
    Ok(Rows::new(
        table(["Order", "Tenant", "Tries", "Why", ""], rows),
        page.next,
    ))
}
