//! Finding things by any id.

use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use shiponce_operations::search::{self, Found};

use crate::console::{
    error_page::ErrorPage,
    html::{layout, links, parts::card},
    lists::{messages, orders, receipts},
    params::Params,
    session::Session,
};

pub(super) async fn page(session: Session, params: Params) -> Result<Response, ErrorPage> {
    let text = params.typed("q").unwrap_or_default();
    let found = search::by_id(session.database(), session.tenant().as_deref(), text).await?;
    if let Some(page) = only_page(&found) {
        return Ok(Redirect::to(&page).into_response());
    }
    let is_empty =
        found.orders.is_empty() && found.receipts.is_empty() && found.messages.is_empty();
    let is_order_missing = found.orders.is_empty() && !found.receipts.is_empty();
    let content = html! {
        h1 { "Results for " span.id { (text) } }
        @if is_empty {
            p.notice {
                "Nothing has exactly this id. Search takes an order's reference, and the id of a payment, a refund, "
                "a dispute, an event, a message, or a gateway's order. If the buyer has paid, the webhook may not "
                "have come: open the order, and ask the gateway."
            }
        }
        @if is_order_missing { p.notice.warn { "No registered order has this id, but these receipts do." } }
        (card("Orders", orders::table(&session, &found.orders).await?))
        (card("Receipts", receipts::table(&session, &found.receipts).await?))
        (card("Messages", messages::table(&session, &found.messages).await?))
    };
    Ok(layout::page(&session, "Search", content).into_response())
}

/// The page that shows all that was found, if there is one.
fn only_page(found: &Found) -> Option<String> {
    match (found.orders.as_slice(), found.messages.as_slice()) {
        ([order], []) => {
            let is_all_its_own = found.receipts.iter().all(|receipt| {
                receipt.tenant == order.tenant
                    && receipt.reference.as_ref() == Some(&order.reference)
            });
            is_all_its_own.then(|| links::order(&order.tenant, &order.reference))
        }
        ([], [message]) if found.receipts.is_empty() => Some(links::message(&message.dedupe_key)),
        _ => None,
    }
}
