//! The routes about one order.

use axum::{
    Json, Router,
    extract::{Path, State},
    routing::{get, post},
};
use serde::{Deserialize, Serialize};
use shiponce_domain::Name;
use shiponce_store::operator::orders::{
    Amendment, Call, Import, Link, Order, OwnMessage, Registration,
};
use utoipa::{OpenApi, ToSchema};

use super::extract::{Caller, Input, OrderPath};
use crate::{
    Admin,
    error::Result,
    operations::{
        orders::{self, Decision},
        timeline::{self, Timeline},
    },
};

#[derive(OpenApi)]
#[openapi(paths(
    get_order,
    order_timeline,
    register,
    amend,
    link,
    import,
    cancel,
    mark_paid,
    accept,
    dismiss,
    enqueue
))]
pub(super) struct Paths;

pub(super) fn router() -> Router<Admin> {
    let order = |rest: &str| format!("/orders/{{tenant}}/{{reference}}{rest}");
    Router::new()
        .route(&order(""), get(get_order).put(register))
        .route(&order("/timeline"), get(order_timeline))
        .route(&order("/amend"), post(amend))
        .route(&order("/link"), post(link))
        .route(&order("/import"), post(import))
        .route(&order("/cancel"), post(cancel))
        .route(&order("/mark-paid"), post(mark_paid))
        .route(&order("/accept"), post(accept))
        .route(&order("/dismiss"), post(dismiss))
        .route("/enqueue/{tenant}", post(enqueue))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Noted {
    note: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Ruling {
    /// Needed only where several payments are under review.
    payment_id: Option<String>,
    note: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Enqueued {
    /// False for a repeat.
    is_new: bool,
}

type At = Path<OrderPath>;

impl Admin {
    async fn call(
        &self,
        Path(at): At,
        caller: Caller,
        note: Option<String>,
        call: Call,
    ) -> Result<Json<Order>> {
        orders::call(
            &self.database,
            &at.tenant,
            &at.reference,
            &call,
            &caller.noting(note),
        )
        .await
        .map(Json)
    }

    async fn decide(
        &self,
        Path(at): At,
        caller: Caller,
        ruling: Ruling,
        decision: Decision,
    ) -> Result<Json<Order>> {
        let (order, actor) = ((&at.tenant, &at.reference), caller.noting(ruling.note));
        orders::decide(
            &self.database,
            order,
            ruling.payment_id.as_deref(),
            decision,
            &actor,
        )
        .await
        .map(Json)
    }
}

/// The order as it stands.
#[utoipa::path(get, path = "/orders/{tenant}/{reference}", params(OrderPath), responses((status = 200, body = Order)))]
async fn get_order(admin: State<Admin>, at: At) -> Result<Json<Order>> {
    orders::get(&admin.database, &at.tenant, &at.reference)
        .await
        .map(Json)
}

/// Every delivery, transition, message and operator's action of the order.
#[utoipa::path(get, path = "/orders/{tenant}/{reference}/timeline", params(OrderPath),
    responses((status = 200, body = Timeline)))]
async fn order_timeline(admin: State<Admin>, at: At) -> Result<Json<Timeline>> {
    timeline::of_order(&admin.database, &at.tenant, &at.reference)
        .await
        .map(Json)
}

/// Registers an order. A repeat is harmless; another amount is a 409.
#[utoipa::path(put, path = "/orders/{tenant}/{reference}", params(OrderPath),
    request_body = Registration, responses((status = 200, body = Order)))]
async fn register(
    admin: State<Admin>,
    at: At,
    caller: Caller,
    Input(input): Input<Registration>,
) -> Result<Json<Order>> {
    admin.call(at, caller, None, Call::Register(input)).await
}

/// Changes the amount of an order that is not paid.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/amend", params(OrderPath),
    request_body = Amendment, responses((status = 200, body = Order)))]
async fn amend(
    admin: State<Admin>,
    at: At,
    caller: Caller,
    Input(input): Input<Amendment>,
) -> Result<Json<Order>> {
    admin.call(at, caller, None, Call::Amend(input)).await
}

/// Ties one of a gateway's ids to the order.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/link", params(OrderPath),
    request_body = Link, responses((status = 200, body = Order)))]
async fn link(
    admin: State<Admin>,
    at: At,
    caller: Caller,
    Input(input): Input<Link>,
) -> Result<Json<Order>> {
    admin.call(at, caller, None, Call::Link(input)).await
}

/// Records an order that was paid and shipped before shiponce.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/import", params(OrderPath),
    request_body = Import, responses((status = 200, body = Order)))]
async fn import(
    admin: State<Admin>,
    at: At,
    caller: Caller,
    Input(input): Input<Import>,
) -> Result<Json<Order>> {
    admin.call(at, caller, None, Call::Import(input)).await
}

/// Cancels the order, unless a capture covers it already.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/cancel", params(OrderPath),
    request_body = Noted, responses((status = 200, body = Order)))]
async fn cancel(
    admin: State<Admin>,
    at: At,
    caller: Caller,
    Input(input): Input<Noted>,
) -> Result<Json<Order>> {
    admin.call(at, caller, input.note, Call::Cancel).await
}

/// Ships a free order, or one that was paid offline.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/mark-paid", params(OrderPath),
    request_body = Noted, responses((status = 200, body = Order)))]
async fn mark_paid(
    admin: State<Admin>,
    at: At,
    caller: Caller,
    Input(input): Input<Noted>,
) -> Result<Json<Order>> {
    admin
        .call(
            at,
            caller,
            input.note.clone(),
            Call::MarkPaid {
                note: input.note.unwrap_or_default(),
            },
        )
        .await
}

/// Lets a payment under review cover the order.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/accept", params(OrderPath),
    request_body = Ruling, responses((status = 200, body = Order)))]
async fn accept(
    admin: State<Admin>,
    at: At,
    caller: Caller,
    Input(input): Input<Ruling>,
) -> Result<Json<Order>> {
    admin.decide(at, caller, input, Decision::Accept).await
}

/// Closes a review and ships nothing.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/dismiss", params(OrderPath),
    request_body = Ruling, responses((status = 200, body = Order)))]
async fn dismiss(
    admin: State<Admin>,
    at: At,
    caller: Caller,
    Input(input): Input<Ruling>,
) -> Result<Json<Order>> {
    admin.decide(at, caller, input, Decision::Dismiss).await
}

/// Sends the shop's own message through the relay.
#[utoipa::path(post, path = "/enqueue/{tenant}", params(("tenant" = String, Path)),
    request_body = OwnMessage, responses((status = 200, body = Enqueued)))]
async fn enqueue(
    admin: State<Admin>,
    tenant: Path<Name>,
    caller: Caller,
    Input(input): Input<OwnMessage>,
) -> Result<Json<Enqueued>> {
    Ok(Json(Enqueued {
        is_new: orders::enqueue(&admin.database, &tenant, &input, &caller.noting(None)).await?,
    }))
}
