//! The routes for payments under review.

use axum::{Json, extract::Path};
use serde::Deserialize;
use shiponce_operations::{
    Page, Paging,
    orders::{
        Order,
        reviews::{self, Decision, Review, ReviewKey},
    },
};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    error::Result,
    extract::{Input, OrderPath, Paged, Scope},
};
use crate::{
    access::{Allow, Caller, OPERATORS, READERS},
    state::AppState,
};

pub(super) fn router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(list_reviews).allow(READERS))
        .routes(routes!(accept).allow(OPERATORS))
        .routes(routes!(dismiss).allow(OPERATORS))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Ruling {
    /// Needed only where several payments are under review.
    payment_id: Option<String>,
    note: Option<String>,
}

/// Open reviews, oldest first.
#[utoipa::path(get, path = "/reviews", params(Scope, Paging), responses((status = 200, body = Page<Review>)))]
async fn list_reviews(
    caller: Caller,
    Paged(scope, paging): Paged<Scope>,
) -> Result<Json<Page<Review>>> {
    let page = reviews::open(
        &caller.database,
        caller.rights.narrow(scope.tenant).as_deref(),
        paging,
    )
    .await?;
    Ok(Json(page))
}

/// Lets a payment under review cover the order.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/accept", params(OrderPath),
    request_body = Ruling, responses((status = 200, body = Order)))]
async fn accept(
    caller: Caller,
    at: Path<OrderPath>,
    Input(input): Input<Ruling>,
) -> Result<Json<Order>> {
    decide(&caller, at, input, Decision::Accept).await
}

/// Closes a review and ships nothing.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/dismiss", params(OrderPath),
    request_body = Ruling, responses((status = 200, body = Order)))]
async fn dismiss(
    caller: Caller,
    at: Path<OrderPath>,
    Input(input): Input<Ruling>,
) -> Result<Json<Order>> {
    decide(&caller, at, input, Decision::Dismiss).await
}

async fn decide(
    caller: &Caller,
    Path(at): Path<OrderPath>,
    ruling: Ruling,
    decision: Decision,
) -> Result<Json<Order>> {
    let actor = caller.actor(ruling.note);
    let key = ReviewKey {
        order: &at.into(),
        payment_id: ruling.payment_id.as_deref(),
        seen: None,
    };
    let order = reviews::decide(&caller.database, key, decision, &actor).await?;
    Ok(Json(order))
}
