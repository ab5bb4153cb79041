//! The routes about one order.

use axum::{
    Json,
    extract::{Path, State},
};
use serde::{Deserialize, Serialize};
use shiponce_domain::Tenant;
use shiponce_operations::{
    orders::{self, Decision, Order},
    shop::{
        self, Amendment, Call, Import, Link, OwnMessage, PartsTerms, RecordedPayment, Registration,
    },
    timeline::{self, Timeline},
};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Result,
    extract::{Caller, Input, OrderPath},
};
use crate::Admin;

pub(super) fn router() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(get_order, register))
        .routes(routes!(order_timeline))
        .routes(routes!(amend))
        .routes(routes!(link))
        .routes(routes!(import))
        .routes(routes!(cancel))
        .routes(routes!(mark_paid))
        .routes(routes!(allow_parts))
        .routes(routes!(record_payment))
        .routes(routes!(accept))
        .routes(routes!(dismiss))
        .routes(routes!(enqueue))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Noted {
    pub note: Option<String>,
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
        let actor = caller.noting(note);
        let called = shop::call(&self.database, &at.tenant, &at.reference, &call, &actor).await?;
        Ok(Json(called.order))
    }

    async fn decide(
        &self,
        Path(at): At,
        caller: Caller,
        ruling: Ruling,
        decision: Decision,
    ) -> Result<Json<Order>> {
        let actor = caller.noting(ruling.note);
        let order = orders::decide(
            &self.database,
            &at.tenant,
            &at.reference,
            ruling.payment_id.as_deref(),
            decision,
            &actor,
        )
        .await?;
        Ok(Json(order))
    }
}

/// The order as it stands.
#[utoipa::path(get, path = "/orders/{tenant}/{reference}", params(OrderPath), responses((status = 200, body = Order)))]
async fn get_order(admin: State<Admin>, at: At) -> Result<Json<Order>> {
    let order = orders::get(&admin.database, &at.tenant, &at.reference).await?;
    Ok(Json(order))
}

/// Every delivery, transition, message and operator's action of the order.
#[utoipa::path(get, path = "/orders/{tenant}/{reference}/timeline", params(OrderPath),
    responses((status = 200, body = Timeline)))]
async fn order_timeline(admin: State<Admin>, at: At) -> Result<Json<Timeline>> {
    let timeline = timeline::of_order(&admin.database, &at.tenant, &at.reference).await?;
    Ok(Json(timeline))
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
    let note = input.note.clone().unwrap_or_default();
    admin
        .call(at, caller, input.note, Call::MarkPaid { note })
        .await
}

/// Lets the order's captures add up, unless it has shipped, is cancelled or is covered already.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/allow-parts", params(OrderPath),
    request_body = PartsTerms, responses((status = 200, body = Order)))]
async fn allow_parts(
    admin: State<Admin>,
    at: At,
    caller: Caller,
    Input(input): Input<PartsTerms>,
) -> Result<Json<Order>> {
    let note = input.note.clone();
    admin.call(at, caller, note, Call::AllowParts(input)).await
}

/// Vouches for a capture. The answer is the order before a receiver has judged it.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/record-payment", params(OrderPath),
    request_body = RecordedPayment, responses((status = 200, body = Order)))]
async fn record_payment(
    admin: State<Admin>,
    at: At,
    caller: Caller,
    Input(input): Input<RecordedPayment>,
) -> Result<Json<Order>> {
    let note = input.note.clone();
    admin
        .call(at, caller, note, Call::RecordPayment(input))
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
    tenant: Path<Tenant>,
    caller: Caller,
    Input(input): Input<OwnMessage>,
) -> Result<Json<Enqueued>> {
    let is_new = shop::enqueue(&admin.database, &tenant, &input, &caller.noting(None)).await?;
    Ok(Json(Enqueued { is_new }))
}
