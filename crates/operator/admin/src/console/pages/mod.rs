//! A page for each kind of thing, and the search that leads to them.

mod endpoint;
mod message;
mod order;
mod queue;
mod receipt;
mod search;
mod tokens;

use axum::{Router, routing::get};
use maud::{Markup, html};
use shiponce_domain::Time;
use shiponce_operations::text::in_lines;

use super::parts::{card, time};
use crate::Admin;

pub(super) fn router() -> Router<Admin> {
    Router::new()
        .route("/search", get(search::page))
        .route("/order", get(order::page))
        .route("/receipt", get(receipt::page))
        .route("/message", get(message::page))
        .route("/queue", get(queue::page))
        .route("/endpoint", get(endpoint::page))
        .route("/tokens", get(tokens::page))
}

fn body_card(title: &str, body: Option<&str>, erased_at: Option<Time>) -> Markup {
    let content = match (body, erased_at) {
        (_, Some(at)) => html! { p.muted { "Erased at " (time(at)) " UTC." } },
        (Some(body), None) => html! { pre { (in_lines(body)) } },
        (None, None) => html! { p.muted { "Your role may not see a gateway's bodies." } },
    };
    card(title, content)
}
