//! The routes about one order.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use shiponce_domain::OrderKey;
use shiponce_operations::{
    OperationError, Page, Paging, Role,
    orders::{
        self, Order,
        check::{Asker, Checked},
        shop::{self, Amendment, Call, Import, Link, PartsTerms, RecordedPayment, Registration},
        slips::{self, Withdrawal},
        timeline::{self, Timeline},
        unaccepted::{self, TakenOver, UnacceptedOrder},
    },
};
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    error::{ApiError, Result},
    extract::{Input, Noted, OrderPath, Paged, Scope},
};
use crate::{
    access::{Allow, CHECKOUTS, Caller, OPERATORS, READERS},
    state::AppState,
};

const VIEWERS: &[Role] = &[Role::Checkout, Role::Read, Role::Operate, Role::Admin];
const DEFAULT_WAIT_SECONDS: f64 = 5.0;

pub(super) fn router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(get_order).allow(VIEWERS).quick())
        .routes(routes!(order_timeline).allow(READERS))
        .routes(routes!(list_unaccepted).allow(READERS))
        .routes(routes!(register).allow(CHECKOUTS).quick())
        .routes(routes!(amend).allow(CHECKOUTS).quick())
        .routes(routes!(link).allow(CHECKOUTS).quick())
        .routes(routes!(cancel).allow(CHECKOUTS).quick())
        .routes(routes!(allow_parts).allow(CHECKOUTS).quick())
        .routes(routes!(check).allow(CHECKOUTS).quick())
        .routes(routes!(import).allow(OPERATORS).quick())
        .routes(routes!(mark_paid).allow(OPERATORS).quick())
        .routes(routes!(revoke).allow(OPERATORS).quick())
        .routes(routes!(record_payment).allow(OPERATORS).quick())
        .routes(routes!(withdraw_payment).allow(OPERATORS))
        .routes(routes!(take_over).allow(OPERATORS))
        .routes(routes!(leave).allow(OPERATORS))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// How many seconds to wait for the payment: 5 by default, and at most 30.
    wait: Option<f64>,
}

/// The order as it stands.
#[utoipa::path(get, path = "/orders/{tenant}/{reference}", params(OrderPath), responses((status = 200, body = Order)))]
async fn get_order(caller: Caller, Path(at): Path<OrderPath>) -> Result<Json<Order>> {
    let order = orders::get(&caller.database, &at.into()).await?;
    Ok(Json(order))
}

/// Every delivery, transition, message and operator's action of the order.
#[utoipa::path(get, path = "/orders/{tenant}/{reference}/timeline", params(OrderPath),
    responses((status = 200, body = Timeline)))]
async fn order_timeline(caller: Caller, Path(at): Path<OrderPath>) -> Result<Json<Timeline>> {
    let timeline = timeline::of_order(&caller.database, &at.into()).await?;
    Ok(Json(timeline))
}

/// Registers an order. A repeat is harmless; another amount is a 409.
#[utoipa::path(put, path = "/orders/{tenant}/{reference}", params(OrderPath),
    request_body = Registration, responses((status = 200, body = Order)))]
async fn register(
    caller: Caller,
    Path(at): Path<OrderPath>,
    Input(input): Input<Registration>,
) -> Result<Json<Order>> {
    call_shop(&caller, at, None, Call::Register(input)).await
}

/// Changes the amount of an order that is not paid.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/amend", params(OrderPath),
    request_body = Amendment, responses((status = 200, body = Order)))]
async fn amend(
    caller: Caller,
    Path(at): Path<OrderPath>,
    Input(input): Input<Amendment>,
) -> Result<Json<Order>> {
    let call = if caller.rights.may_operate() {
        Call::Amend(input)
    } else {
        Call::AmendUnpaid(input)
    };
    call_shop(&caller, at, None, call).await
}

/// Ties one of a gateway's ids to the order.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/link", params(OrderPath),
    request_body = Link, responses((status = 200, body = Order)))]
async fn link(
    caller: Caller,
    Path(at): Path<OrderPath>,
    Input(input): Input<Link>,
) -> Result<Json<Order>> {
    call_shop(&caller, at, None, Call::Link(input)).await
}

/// Records an order that was paid and shipped before shiponce.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/import", params(OrderPath),
    request_body = Import, responses((status = 200, body = Order)))]
async fn import(
    caller: Caller,
    Path(at): Path<OrderPath>,
    Input(input): Input<Import>,
) -> Result<Json<Order>> {
    call_shop(&caller, at, None, Call::Import(input)).await
}

/// Cancels the order, unless a capture covers it already.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/cancel", params(OrderPath),
    request_body = Noted, responses((status = 200, body = Order)))]
async fn cancel(
    caller: Caller,
    Path(at): Path<OrderPath>,
    Input(input): Input<Noted>,
) -> Result<Json<Order>> {
    call_shop(&caller, at, input.note, Call::Cancel).await
}

/// Ships a free order, or one that was paid offline.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/mark-paid", params(OrderPath),
    request_body = Noted, responses((status = 200, body = Order)))]
async fn mark_paid(
    caller: Caller,
    Path(at): Path<OrderPath>,
    Input(input): Input<Noted>,
) -> Result<Json<Order>> {
    let note = input.note.clone().unwrap_or_default();
    call_shop(&caller, at, input.note, Call::MarkPaid { note }).await
}

/// Takes back an order that has shipped, with `order.refunded`. No money moves.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/revoke", params(OrderPath),
    request_body = Noted, responses((status = 200, body = Order)))]
async fn revoke(
    caller: Caller,
    Path(at): Path<OrderPath>,
    Input(input): Input<Noted>,
) -> Result<Json<Order>> {
    let note = input.note.clone().unwrap_or_default();
    call_shop(&caller, at, input.note, Call::Revoke { note }).await
}

/// Lets the order's captures add up, unless it has shipped, is cancelled or is covered already.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/allow-parts", params(OrderPath),
    request_body = PartsTerms, responses((status = 200, body = Order)))]
async fn allow_parts(
    caller: Caller,
    Path(at): Path<OrderPath>,
    Input(input): Input<PartsTerms>,
) -> Result<Json<Order>> {
    if input.ship_at_minor.is_some() && !caller.rights.may_operate() {
        return Err(OperationError::Forbidden(
            "`ship_at_minor` takes the role `operate`".to_owned(),
        )
        .into());
    }
    let note = input.note.clone();
    call_shop(&caller, at, note, Call::AllowParts(input)).await
}

/// Vouches for a capture. The answer is the order before a receiver has judged it.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/record-payment", params(OrderPath),
    request_body = RecordedPayment, responses((status = 200, body = Order)))]
async fn record_payment(
    caller: Caller,
    Path(at): Path<OrderPath>,
    Input(input): Input<RecordedPayment>,
) -> Result<Json<Order>> {
    let note = input.note.clone();
    call_shop(&caller, at, note, Call::RecordPayment(input)).await
}

/// Takes back a recorded payment that no gateway has confirmed. An order that rested on it is revoked.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/withdraw-payment", params(OrderPath),
    request_body = Withdrawal, responses((status = 200, body = Order)))]
async fn withdraw_payment(
    caller: Caller,
    Path(at): Path<OrderPath>,
    Input(input): Input<Withdrawal>,
) -> Result<Json<Order>> {
    let actor = caller.actor(input.note.clone());
    Ok(Json(
        slips::withdraw(&caller.database, &at.into(), &input, &actor).await?,
    ))
}

async fn call_shop(
    caller: &Caller,
    at: OrderPath,
    note: Option<String>,
    call: Call,
) -> Result<Json<Order>> {
    let key = &OrderKey::from(at);
    let call = &call;
    let actor = &caller.actor(note);
    let calling = |database| async move { shop::call(&database, key, call, actor).await };
    Ok(Json(
        caller.retry_on_lock(&key.tenant, calling).await?.order,
    ))
}

/// Has the gateways asked about the order, and answers once it is paid or the wait is over. `gateways` says what each said.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/check", params(OrderPath, Wait),
    responses((status = 200, body = Checked)))]
async fn check(
    app: State<AppState>,
    caller: Caller,
    Path(at): Path<OrderPath>,
    Query(query): Query<Wait>,
) -> Result<Json<Checked>> {
    let wait = Duration::try_from_secs_f64(query.wait.unwrap_or(DEFAULT_WAIT_SECONDS))
        .map_err(|_| ApiError::invalid("`wait` must be a number of seconds, from 0"))?;
    let asker = if caller.rights.may_operate() {
        Asker::Operator
    } else {
        Asker::Buyer
    };
    Ok(Json(
        app.checks
            .check(&caller.database, &at.into(), wait, asker)
            .await?,
    ))
}

/// Makes an order of the old handler's shiponce's, and sends what was suppressed.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/take-over", params(OrderPath),
    request_body = Noted, responses((status = 200, body = TakenOver)))]
async fn take_over(
    caller: Caller,
    Path(at): Path<OrderPath>,
    Input(input): Input<Noted>,
) -> Result<Json<TakenOver>> {
    let actor = caller.actor(input.note);
    let taken = unaccepted::take_over(&caller.database, &at.into(), &actor).await?;
    Ok(Json(taken))
}

/// Records that the old handler has this order after all.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/leave", params(OrderPath),
    request_body = Noted, responses((status = 200, body = Order)))]
async fn leave(
    caller: Caller,
    Path(at): Path<OrderPath>,
    Input(input): Input<Noted>,
) -> Result<Json<Order>> {
    let actor = caller.actor(input.note);
    let order = unaccepted::leave(&caller.database, &at.into(), &actor).await?;
    Ok(Json(order))
}

/// The paid orders that the old handler is not known to have accepted, oldest first.
#[utoipa::path(get, path = "/unaccepted-orders", params(Scope, Paging),
    responses((status = 200, body = Page<UnacceptedOrder>)))]
async fn list_unaccepted(
    caller: Caller,
    Paged(filter, paging): Paged<Scope>,
) -> Result<Json<Page<UnacceptedOrder>>> {
    let page = unaccepted::list(
        &caller.database,
        caller.rights.narrow(filter.tenant).as_deref(),
        paging,
    )
    .await?;
    Ok(Json(page))
}
