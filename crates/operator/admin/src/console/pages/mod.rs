//! A page for each kind of thing, and the search that leads to them.

mod endpoint;
mod message;
mod order;
mod queue;
mod receipt;
mod search;
mod tokens;

use axum::{Router, routing::get};

use crate::{
    access::{ADMINS, Allow, READERS},
    state::AppState,
};

pub(super) fn router() -> Router<AppState> {
    Router::new()
        .route("/search", get(search::page).allow(READERS))
        .route("/order", get(order::page).allow(READERS))
        .route("/receipt", get(receipt::page).allow(READERS))
        .route("/message", get(message::page).allow(READERS))
        .route("/queue", get(queue::page).allow(READERS))
        .route("/endpoint", get(endpoint::page).allow(ADMINS))
        .route("/tokens", get(tokens::page).allow(ADMINS))
}
