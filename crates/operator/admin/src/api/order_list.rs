//! `GET /orders`: a search by id where `q` is given, and otherwise a list.

use axum::{Json, extract::Query};
use serde::{Deserialize, Serialize};
use shiponce_domain::{OrderStatus, Owner, Time};
use shiponce_operations::orders::{
    self, Order,
    list::{self, Cursor, OrderFilter, OrderPage},
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::error::{ApiError, Result};
use crate::{
    access::{Allow, Caller, READERS},
    state::AppState,
};

pub(super) fn router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(search_orders).allow(READERS))
}

#[derive(Default, PartialEq, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct OrderQuery {
    /// A reference, or a payment, refund or event id.
    q: Option<String>,
    tenant: Option<String>,
    #[param(value_type = Option<String>)]
    status: Option<OrderStatus>,
    /// `shiponce` or `legacy`.
    #[param(value_type = Option<String>)]
    handled_by: Option<Owner>,
    currency: Option<String>,
    /// Registered at or after this time.
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Time>,
    /// Registered before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    until: Option<Time>,
    in_parts: Option<bool>,
    /// Only orders whose parts have shipped nothing for 30 days.
    unshipped_parts: Option<bool>,
    /// The `next` of the previous page.
    after: Option<String>,
    /// From 1 to 1000; 50 by default.
    limit: Option<i64>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum FoundOrders {
    /// With `q`.
    Named(Vec<Order>),
    Listed(OrderPage),
}

/// The orders that an id leads to.
///
/// With `q`, which takes no other filter than `tenant`, the answer is an array. Without it, the
/// answer is a page of the orders that match, newest first.
#[utoipa::path(get, path = "/orders", params(OrderQuery), responses((status = 200, body = FoundOrders)))]
async fn search_orders(
    caller: Caller,
    Query(mut query): Query<OrderQuery>,
) -> Result<Json<FoundOrders>> {
    let tenant = caller.rights.narrow(query.tenant.take());
    let Some(text) = query.q.take() else {
        let page = list(&caller, tenant, query).await?;
        return Ok(Json(FoundOrders::Listed(page)));
    };
    if query != OrderQuery::default() {
        return Err(ApiError::invalid(
            "`q` takes no paging, and no other filter than `tenant`",
        ));
    }
    let orders = orders::search(&caller.database, tenant.as_deref(), &text).await?;
    Ok(Json(FoundOrders::Named(orders)))
}

async fn list(caller: &Caller, tenant: Option<String>, query: OrderQuery) -> Result<OrderPage> {
    let currency = query.currency.as_deref().map(str::parse).transpose();
    let after: Option<Cursor> = query.after.as_deref().map(str::parse).transpose()?;
    let filter = OrderFilter {
        tenant,
        status: query.status,
        handled_by: query.handled_by,
        currency: currency.map_err(ApiError::invalid)?,
        since: query.since,
        until: query.until,
        in_parts: query.in_parts,
        unshipped_parts: query.unshipped_parts.unwrap_or_default(),
    };
    Ok(list::list(&caller.database, &filter, after.as_ref(), query.limit).await?)
}
