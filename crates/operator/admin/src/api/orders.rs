//! The routes about one order.

use axum::{Json, extract::Path};
use serde::{Deserialize, Serialize};
use shiponce_domain::Tenant;
use shiponce_operations::{
    OperationError,
    orders::{self, Order},
    reviews::{self, Case, Decision},
    shop::{
        self, Amendment, Call, Import, Link, OwnMessage, PartsTerms, RecordedPayment, Registration,
    },
    timeline::{self, Timeline},
};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Result,
    extract::{Input, OrderPath},
};
use crate::{Admin, access::Caller};

pub(super) fn router() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(get_order, register))
        .routes(routes!(order_timeline))
        .routes(routes!(amend))
        .routes(routes!(link))
        .routes(routes!(import))
        .routes(routes!(cancel))
        .routes(routes!(mark_paid))
        .routes(routes!(revoke))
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

impl Caller {
    async fn call(&self, Path(at): At, note: Option<String>, call: Call) -> Result<Json<Order>> {
        let at = &at;
        let call = &call;
        let actor = &self.noting(note);
        let calling = |database| async move {
            shop::call(&database, &at.tenant, &at.reference, call, actor).await
        };
        Ok(Json(self.in_turns(calling).await?.order))
    }

    async fn decide(
        &self,
        Path(at): At,
        ruling: Ruling,
        decision: Decision,
    ) -> Result<Json<Order>> {
        let actor = self.noting(ruling.note);
        let case = Case {
            order: &at.into(),
            payment_id: ruling.payment_id.as_deref(),
            seen: None,
        };
        let order = reviews::decide(&self.database, case, decision, &actor).await?;
        Ok(Json(order))
    }
}

/// The order as it stands.
#[utoipa::path(get, path = "/orders/{tenant}/{reference}", params(OrderPath), responses((status = 200, body = Order)))]
async fn get_order(caller: Caller, at: At) -> Result<Json<Order>> {
    let order = orders::get(&caller.database, &at.tenant, &at.reference).await?;
    Ok(Json(order))
}

/// Every delivery, transition, message and operator's action of the order.
#[utoipa::path(get, path = "/orders/{tenant}/{reference}/timeline", params(OrderPath),
    responses((status = 200, body = Timeline)))]
async fn order_timeline(caller: Caller, at: At) -> Result<Json<Timeline>> {
    let timeline = timeline::of_order(&caller.database, &at.tenant, &at.reference).await?;
    Ok(Json(timeline))
}

/// Registers an order. A repeat is harmless; another amount is a 409.
#[utoipa::path(put, path = "/orders/{tenant}/{reference}", params(OrderPath),
    request_body = Registration, responses((status = 200, body = Order)))]
async fn register(
    caller: Caller,
    at: At,
    Input(input): Input<Registration>,
) -> Result<Json<Order>> {
    caller.call(at, None, Call::Register(input)).await
}

/// Changes the amount of an order that is not paid.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/amend", params(OrderPath),
    request_body = Amendment, responses((status = 200, body = Order)))]
async fn amend(caller: Caller, at: At, Input(input): Input<Amendment>) -> Result<Json<Order>> {
    let call = if caller.rights.may_operate() {
        Call::Amend(input)
    } else {
        Call::AmendUnpaid(input)
    };
    caller.call(at, None, call).await
}

/// Ties one of a gateway's ids to the order.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/link", params(OrderPath),
    request_body = Link, responses((status = 200, body = Order)))]
async fn link(caller: Caller, at: At, Input(input): Input<Link>) -> Result<Json<Order>> {
    caller.call(at, None, Call::Link(input)).await
}

/// Records an order that was paid and shipped before shiponce.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/import", params(OrderPath),
    request_body = Import, responses((status = 200, body = Order)))]
async fn import(caller: Caller, at: At, Input(input): Input<Import>) -> Result<Json<Order>> {
    caller.call(at, None, Call::Import(input)).await
}

/// Cancels the order, unless a capture covers it already.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/cancel", params(OrderPath),
    request_body = Noted, responses((status = 200, body = Order)))]
async fn cancel(caller: Caller, at: At, Input(input): Input<Noted>) -> Result<Json<Order>> {
    caller.call(at, input.note, Call::Cancel).await
}

/// Ships a free order, or one that was paid offline.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/mark-paid", params(OrderPath),
    request_body = Noted, responses((status = 200, body = Order)))]
async fn mark_paid(caller: Caller, at: At, Input(input): Input<Noted>) -> Result<Json<Order>> {
    let note = input.note.clone().unwrap_or_default();
    caller.call(at, input.note, Call::MarkPaid { note }).await
}

/// Takes back an order that has shipped, with `order.refunded`. No money moves.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/revoke", params(OrderPath),
    request_body = Noted, responses((status = 200, body = Order)))]
async fn revoke(caller: Caller, at: At, Input(input): Input<Noted>) -> Result<Json<Order>> {
    let note = input.note.clone().unwrap_or_default();
    caller.call(at, input.note, Call::Revoke { note }).await
}

/// Lets the order's captures add up, unless it has shipped, is cancelled or is covered already.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/allow-parts", params(OrderPath),
    request_body = PartsTerms, responses((status = 200, body = Order)))]
async fn allow_parts(
    caller: Caller,
    at: At,
    Input(input): Input<PartsTerms>,
) -> Result<Json<Order>> {
    if input.ship_at_minor.is_some() && !caller.rights.may_operate() {
        return Err(OperationError::Forbidden(
            "`ship_at_minor` takes the role `operate`".to_owned(),
        )
        .into());
    }
    let note = input.note.clone();
    caller.call(at, note, Call::AllowParts(input)).await
}

/// Vouches for a capture. The answer is the order before a receiver has judged it.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/record-payment", params(OrderPath),
    request_body = RecordedPayment, responses((status = 200, body = Order)))]
async fn record_payment(
    caller: Caller,
    at: At,
    Input(input): Input<RecordedPayment>,
) -> Result<Json<Order>> {
    let note = input.note.clone();
    caller.call(at, note, Call::RecordPayment(input)).await
}

/// Lets a payment under review cover the order.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/accept", params(OrderPath),
    request_body = Ruling, responses((status = 200, body = Order)))]
async fn accept(caller: Caller, at: At, Input(input): Input<Ruling>) -> Result<Json<Order>> {
    caller.decide(at, input, Decision::Accept).await
}

/// Closes a review and ships nothing.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/dismiss", params(OrderPath),
    request_body = Ruling, responses((status = 200, body = Order)))]
async fn dismiss(caller: Caller, at: At, Input(input): Input<Ruling>) -> Result<Json<Order>> {
    caller.decide(at, input, Decision::Dismiss).await
}

/// Sends the shop's own message through the relay.
#[utoipa::path(post, path = "/enqueue/{tenant}", params(("tenant" = String, Path)),
    request_body = OwnMessage, responses((status = 200, body = Enqueued)))]
async fn enqueue(
    caller: Caller,
    tenant: Path<Tenant>,
    Input(input): Input<OwnMessage>,
) -> Result<Json<Enqueued>> {
    let tenant = &tenant.0;
    let input = &input;
    let actor = &caller.noting(None);
    let calling = |database| async move { shop::enqueue(&database, tenant, input, actor).await };
    let is_new = caller.in_turns(calling).await?;
    Ok(Json(Enqueued { is_new }))
}
