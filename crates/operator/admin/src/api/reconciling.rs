//! The routes for a payment whose webhook has not come, or has not been accepted.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use shiponce_operations::{
    Page, Paging,
    orders::Order,
    unaccepted::{self, TakenOver, UnacceptedOrder},
};
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Refusal, Result,
    extract::{Input, OrderPath, Paged, Scope},
    orders::Noted,
};
use crate::{Admin, access::Caller};

const DEFAULT_WAIT_SECONDS: f64 = 5.0;

pub(super) fn router() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(check))
        .routes(routes!(take_over))
        .routes(routes!(leave))
        .routes(routes!(list_unaccepted))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// How many seconds to wait for the payment: 5 by default, and at most 30.
    wait: Option<f64>,
}

/// Has the gateways asked about the order, and answers once it is paid or the wait is over.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/check", params(OrderPath, Wait),
    responses((status = 200, body = Order)))]
async fn check(
    admin: State<Admin>,
    caller: Caller,
    Path(at): Path<OrderPath>,
    Query(query): Query<Wait>,
) -> Result<Json<Order>> {
    let wait = Duration::try_from_secs_f64(query.wait.unwrap_or(DEFAULT_WAIT_SECONDS))
        .map_err(|_| Refusal::invalid("`wait` must be a number of seconds, from 0"))?;
    Ok(Json(
        admin
            .checks
            .check(&caller.database, &at.into(), wait)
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
    let actor = caller.noting(input.note);
    Ok(Json(
        unaccepted::take_over(&caller.database, &at.into(), &actor).await?,
    ))
}

/// Records that the old handler has this order after all.
#[utoipa::path(post, path = "/orders/{tenant}/{reference}/leave", params(OrderPath),
    request_body = Noted, responses((status = 200, body = Order)))]
async fn leave(
    caller: Caller,
    Path(at): Path<OrderPath>,
    Input(input): Input<Noted>,
) -> Result<Json<Order>> {
    let actor = caller.noting(input.note);
    Ok(Json(
        unaccepted::leave(&caller.database, &at.into(), &actor).await?,
    ))
}

/// The paid orders that the old handler is not known to have accepted, oldest first.
#[utoipa::path(get, path = "/unaccepted-orders", params(Scope, Paging),
    responses((status = 200, body = Page<UnacceptedOrder>)))]
async fn list_unaccepted(
    caller: Caller,
    Paged(filter, paging): Paged<Scope>,
) -> Result<Json<Page<UnacceptedOrder>>> {
    Ok(Json(
        unaccepted::list(
            &caller.database,
            caller.rights.narrow(filter.tenant).as_deref(),
            paging,
        )
        .await?,
    ))
}
