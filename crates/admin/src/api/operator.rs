//! The routes for lists, reports and bulk changes.

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    routing::{get, post, put},
};
use chrono::{TimeDelta, Utc};
use serde::Deserialize;
use shiponce_domain::{Class, Mode, Time};
use shiponce_store::operator::{
    actions::{self, Action},
    health::{self, Status},
    messages::{Message, MessageFilter},
    orders::{Order, Review, search},
    receipts::{Receipt, ReceiptFilter},
    reports::Period,
};
use utoipa::{IntoParams, OpenApi, ToSchema};

use super::extract::{Caller, Input, Paged};
use crate::{
    Admin,
    error::Result,
    operations::{
        Changed, Page, Paging,
        modes::{self, EndpointModes, ModeChange},
        orders,
        outbox::{self, Change, MessageDetail},
        receipts::{self, ReceiptDetail},
        reports::{self, DuplicatesReport},
        shadow::{self, ShadowReport},
    },
};

#[derive(OpenApi)]
#[openapi(paths(
    status,
    search_orders,
    list_reviews,
    list_actions,
    list_receipts,
    show_receipt,
    replay_receipts,
    dismiss_receipts,
    list_outbox,
    show_message,
    change_outbox,
    report_duplicates,
    report_shadow,
    list_modes,
    set_mode
))]
pub(super) struct Paths;

pub(super) fn router() -> Router<Admin> {
    Router::new()
        .route("/status", get(status))
        .route("/orders", get(search_orders))
        .route("/reviews", get(list_reviews))
        .route("/actions", get(list_actions))
        .route("/receipts", get(list_receipts))
        .route("/receipts/{id}", get(show_receipt))
        .route("/receipts/replay", post(replay_receipts))
        .route("/receipts/dismiss", post(dismiss_receipts))
        .route("/outbox", get(list_outbox))
        .route("/outbox/messages/{dedupe_key}", get(show_message))
        .route("/outbox/{change}", post(change_outbox))
        .route("/reports/duplicates", get(report_duplicates))
        .route("/reports/shadow", get(report_shadow))
        .route("/modes", get(list_modes))
        .route("/modes/{tenant}/{endpoint}", put(set_mode))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Scope {
    tenant: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct Search {
    /// A reference, or a payment, refund or event id.
    q: String,
    tenant: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct Month {
    /// YYYY-MM; by default this one.
    month: Option<String>,
    tenant: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct Since {
    /// By default a week ago.
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Time>,
    tenant: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Bulk<Filter> {
    filter: Filter,
    #[serde(default)]
    dry_run: bool,
    note: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewMode {
    /// `shadow`, `dedupe` or `enforce`; null for the mode in the file.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(value_type = Option<String>, required)]
    mode: Option<Mode>,
    #[schema(value_type = Option<String>)]
    class: Option<Class>,
    note: Option<String>,
}

/// The backlog, and what needs an operator.
#[utoipa::path(get, path = "/status", params(Scope), responses((status = 200, body = Status)))]
async fn status(admin: State<Admin>, scope: Query<Scope>) -> Result<Json<Status>> {
    Ok(Json(
        health::status(&admin.database, scope.tenant.as_deref()).await?,
    ))
}

/// The orders that an id leads to.
#[utoipa::path(get, path = "/orders", params(Search), responses((status = 200, body = Vec<Order>)))]
async fn search_orders(admin: State<Admin>, query: Query<Search>) -> Result<Json<Vec<Order>>> {
    Ok(Json(
        search(&admin.database, query.tenant.as_deref(), &query.q).await?,
    ))
}

/// Open reviews, oldest first.
#[utoipa::path(get, path = "/reviews", params(Scope, Paging), responses((status = 200, body = Page<Review>)))]
async fn list_reviews(
    admin: State<Admin>,
    Paged(scope, paging): Paged<Scope>,
) -> Result<Json<Page<Review>>> {
    orders::open_reviews(&admin.database, scope.tenant.as_deref(), paging)
        .await
        .map(Json)
}

/// What operators have done, newest first.
#[utoipa::path(get, path = "/actions", params(Scope, Paging), responses((status = 200, body = Page<Action>)))]
async fn list_actions(
    admin: State<Admin>,
    Paged(scope, paging): Paged<Scope>,
) -> Result<Json<Page<Action>>> {
    let actions = actions::list(
        &admin.database,
        scope.tenant.as_deref(),
        None,
        paging.window(),
    )
    .await?;
    Ok(Json(paging.page(actions, |action| action.id)))
}

/// Receipts, newest first.
#[utoipa::path(get, path = "/receipts", params(ReceiptFilter, Paging), responses((status = 200, body = Page<Receipt>)))]
async fn list_receipts(
    admin: State<Admin>,
    Paged(filter, paging): Paged<ReceiptFilter>,
) -> Result<Json<Page<Receipt>>> {
    receipts::list(&admin.database, &filter, paging)
        .await
        .map(Json)
}

/// One receipt with its body, its deliveries and any conflicts.
#[utoipa::path(get, path = "/receipts/{id}", params(("id" = i64, Path)), responses((status = 200, body = ReceiptDetail)))]
async fn show_receipt(admin: State<Admin>, Path(id): Path<i64>) -> Result<Json<ReceiptDetail>> {
    receipts::show(
        &admin.database,
        &ReceiptFilter {
            id: Some(id),
            ..ReceiptFilter::default()
        },
    )
    .await
    .map(Json)
}

/// Has the receivers try the matching receipts again.
#[utoipa::path(post, path = "/receipts/replay", request_body = Bulk<ReceiptFilter>,
    responses((status = 200, body = Changed)))]
async fn replay_receipts(
    admin: State<Admin>,
    caller: Caller,
    Input(bulk): Input<Bulk<ReceiptFilter>>,
) -> Result<Json<Changed>> {
    let change = (receipts::Change::Replay, &bulk.filter);
    receipts::change(
        &admin.database,
        change,
        bulk.dry_run,
        &caller.noting(bulk.note),
        drop,
    )
    .await
    .map(Json)
}

/// Closes the matching receipts that are unfinished.
#[utoipa::path(post, path = "/receipts/dismiss", request_body = Bulk<ReceiptFilter>,
    responses((status = 200, body = Changed)))]
async fn dismiss_receipts(
    admin: State<Admin>,
    caller: Caller,
    Input(bulk): Input<Bulk<ReceiptFilter>>,
) -> Result<Json<Changed>> {
    let change = (receipts::Change::Dismiss, &bulk.filter);
    receipts::change(
        &admin.database,
        change,
        bulk.dry_run,
        &caller.noting(bulk.note),
        drop,
    )
    .await
    .map(Json)
}

/// Outbox rows, newest first.
#[utoipa::path(get, path = "/outbox", params(MessageFilter, Paging), responses((status = 200, body = Page<Message>)))]
async fn list_outbox(
    admin: State<Admin>,
    Paged(filter, paging): Paged<MessageFilter>,
) -> Result<Json<Page<Message>>> {
    outbox::list(&admin.database, &filter, paging)
        .await
        .map(Json)
}

/// One outbox row with its body.
#[utoipa::path(get, path = "/outbox/messages/{dedupe_key}", params(("dedupe_key" = String, Path)),
    responses((status = 200, body = MessageDetail)))]
async fn show_message(
    admin: State<Admin>,
    dedupe_key: Path<String>,
) -> Result<Json<MessageDetail>> {
    outbox::show(&admin.database, &dedupe_key).await.map(Json)
}

/// Retries, discards or resends the matching rows.
#[utoipa::path(post, path = "/outbox/{change}", params(("change" = String, Path, description = "retry, discard or resend")),
    request_body = Bulk<MessageFilter>, responses((status = 200, body = Changed)))]
async fn change_outbox(
    admin: State<Admin>,
    Path(change): Path<Change>,
    caller: Caller,
    Input(bulk): Input<Bulk<MessageFilter>>,
) -> Result<Json<Changed>> {
    outbox::change(
        &admin.database,
        (change, &bulk.filter),
        bulk.dry_run,
        &caller.noting(bulk.note),
        drop,
    )
    .await
    .map(Json)
}

/// A month's duplicates.
#[utoipa::path(get, path = "/reports/duplicates", params(Month), responses((status = 200, body = DuplicatesReport)))]
async fn report_duplicates(
    admin: State<Admin>,
    Query(query): Query<Month>,
) -> Result<Json<DuplicatesReport>> {
    reports::duplicates(&admin.database, query.tenant, query.month.as_deref())
        .await
        .map(Json)
}

/// The shadow report, without the signature failures that only receivers count.
#[utoipa::path(get, path = "/reports/shadow", params(Since), responses((status = 200, body = ShadowReport)))]
async fn report_shadow(
    admin: State<Admin>,
    Query(Since { since, tenant }): Query<Since>,
) -> Result<Json<ShadowReport>> {
    let until = Utc::now();
    let period = Period {
        tenant,
        since: since.unwrap_or(until - TimeDelta::days(7)),
        until,
    };
    shadow::report(&admin.database, period, None)
        .await
        .map(Json)
}

/// The mode of every endpoint.
#[utoipa::path(get, path = "/modes", responses((status = 200, body = Vec<EndpointModes>)))]
async fn list_modes(admin: State<Admin>) -> Result<Json<Vec<EndpointModes>>> {
    modes::list(&admin.database, &[]).await.map(Json)
}

/// Overrides an endpoint's mode on every receiver.
#[utoipa::path(put, path = "/modes/{tenant}/{endpoint}", params(("tenant" = String, Path), ("endpoint" = String, Path)),
    request_body = NewMode, responses((status = 200, body = EndpointModes)))]
async fn set_mode(
    admin: State<Admin>,
    Path((tenant, endpoint)): Path<(String, String)>,
    caller: Caller,
    Input(new): Input<NewMode>,
) -> Result<Json<EndpointModes>> {
    let change = ModeChange {
        tenant: &tenant,
        endpoint: &endpoint,
        mode: new.mode,
        class: new.class,
    };
    modes::set(&admin.database, &[], change, &caller.noting(new.note))
        .await
        .map(Json)
}
