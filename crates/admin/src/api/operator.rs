//! The routes for lists, reports and bulk changes.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use chrono::Utc;
use serde::Deserialize;
use shiponce_domain::{Class, Mode, OutboxMove, Time};
use shiponce_operations::{
    self as operations, Changed, Page, Paging,
    actions::{self, Action},
    modes::{self, EndpointModes, ModeChange},
    orders::{self, Review},
    outbox::{self, Message, MessageDetail, MessageFilter},
    receipts::{self, Receipt, ReceiptDetail, ReceiptFilter},
    reports::{self, DuplicatesReport, Period},
    shadow::{self, ShadowReport},
    status::Status,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Result,
    extract::{Caller, Input, Paged},
};
use crate::Admin;

pub(super) fn router() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(status))
        .routes(routes!(list_reviews))
        .routes(routes!(list_actions))
        .routes(routes!(list_receipts))
        .routes(routes!(show_receipt))
        .routes(routes!(replay_receipts))
        .routes(routes!(dismiss_receipts))
        .routes(routes!(acknowledge_receipts))
        .routes(routes!(list_outbox))
        .routes(routes!(show_message))
        .routes(routes!(change_outbox))
        .routes(routes!(report_duplicates))
        .routes(routes!(report_shadow))
        .routes(routes!(list_modes))
        .routes(routes!(set_mode))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Scope {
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

impl<Filter: Clone> Bulk<Filter> {
    fn of<Change>(&self, change: Change) -> operations::Bulk<Change, Filter> {
        operations::Bulk {
            change,
            filter: self.filter.clone(),
            dry_run: self.dry_run,
        }
    }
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
    let status = operations::status::now(&admin.database, scope.tenant.as_deref()).await?;
    Ok(Json(status))
}

/// Open reviews, oldest first.
#[utoipa::path(get, path = "/reviews", params(Scope, Paging), responses((status = 200, body = Page<Review>)))]
async fn list_reviews(
    admin: State<Admin>,
    Paged(scope, paging): Paged<Scope>,
) -> Result<Json<Page<Review>>> {
    let page = orders::open_reviews(&admin.database, scope.tenant.as_deref(), paging).await?;
    Ok(Json(page))
}

/// What operators have done, newest first.
#[utoipa::path(get, path = "/actions", params(Scope, Paging), responses((status = 200, body = Page<Action>)))]
async fn list_actions(
    admin: State<Admin>,
    Paged(scope, paging): Paged<Scope>,
) -> Result<Json<Page<Action>>> {
    let page = actions::list(&admin.database, scope.tenant.as_deref(), paging).await?;
    Ok(Json(page))
}

/// Receipts, newest first.
#[utoipa::path(get, path = "/receipts", params(ReceiptFilter, Paging), responses((status = 200, body = Page<Receipt>)))]
async fn list_receipts(
    admin: State<Admin>,
    Paged(filter, paging): Paged<ReceiptFilter>,
) -> Result<Json<Page<Receipt>>> {
    let page = receipts::list(&admin.database, &filter, paging).await?;
    Ok(Json(page))
}

/// One receipt with its body, its deliveries and any conflicts.
#[utoipa::path(get, path = "/receipts/{id}", params(("id" = i64, Path)), responses((status = 200, body = ReceiptDetail)))]
async fn show_receipt(admin: State<Admin>, Path(id): Path<i64>) -> Result<Json<ReceiptDetail>> {
    let detail = receipts::show(&admin.database, &ReceiptFilter::by_id(id)).await?;
    Ok(Json(detail))
}

/// Has the receivers try the matching receipts again.
#[utoipa::path(post, path = "/receipts/replay", request_body = Bulk<ReceiptFilter>,
    responses((status = 200, body = Changed)))]
async fn replay_receipts(
    admin: State<Admin>,
    caller: Caller,
    Input(bulk): Input<Bulk<ReceiptFilter>>,
) -> Result<Json<Changed>> {
    let change = bulk.of(receipts::Change::Replay);
    let actor = caller.noting(bulk.note);
    let changed = receipts::change(&admin.database, change, &actor, drop).await?;
    Ok(Json(changed))
}

/// Closes the matching receipts that are unfinished.
#[utoipa::path(post, path = "/receipts/dismiss", request_body = Bulk<ReceiptFilter>,
    responses((status = 200, body = Changed)))]
async fn dismiss_receipts(
    admin: State<Admin>,
    caller: Caller,
    Input(bulk): Input<Bulk<ReceiptFilter>>,
) -> Result<Json<Changed>> {
    let change = bulk.of(receipts::Change::Dismiss);
    let actor = caller.noting(bulk.note);
    let changed = receipts::change(&admin.database, change, &actor, drop).await?;
    Ok(Json(changed))
}

/// Records that the matching receipts' conflicts have been looked at.
#[utoipa::path(post, path = "/receipts/acknowledge", request_body = Bulk<ReceiptFilter>,
    responses((status = 200, body = Changed)))]
async fn acknowledge_receipts(
    admin: State<Admin>,
    caller: Caller,
    Input(bulk): Input<Bulk<ReceiptFilter>>,
) -> Result<Json<Changed>> {
    let change = bulk.of(receipts::Change::Acknowledge);
    let actor = caller.noting(bulk.note);
    let changed = receipts::change(&admin.database, change, &actor, drop).await?;
    Ok(Json(changed))
}

/// Outbox rows, newest first.
#[utoipa::path(get, path = "/outbox", params(MessageFilter, Paging), responses((status = 200, body = Page<Message>)))]
async fn list_outbox(
    admin: State<Admin>,
    Paged(filter, paging): Paged<MessageFilter>,
) -> Result<Json<Page<Message>>> {
    let page = outbox::list(&admin.database, &filter, paging).await?;
    Ok(Json(page))
}

/// One outbox row with its body.
#[utoipa::path(get, path = "/outbox/messages/{dedupe_key}", params(("dedupe_key" = String, Path)),
    responses((status = 200, body = MessageDetail)))]
async fn show_message(
    admin: State<Admin>,
    dedupe_key: Path<String>,
) -> Result<Json<MessageDetail>> {
    let detail = outbox::show(&admin.database, &dedupe_key).await?;
    Ok(Json(detail))
}

/// Retries, discards or resends the matching rows.
#[utoipa::path(post, path = "/outbox/{change}", params(("change" = String, Path, description = "retry, discard or resend")),
    request_body = Bulk<MessageFilter>, responses((status = 200, body = Changed)))]
async fn change_outbox(
    admin: State<Admin>,
    Path(change): Path<OutboxMove>,
    caller: Caller,
    Input(bulk): Input<Bulk<MessageFilter>>,
) -> Result<Json<Changed>> {
    let change = bulk.of(change);
    let actor = caller.noting(bulk.note);
    let changed = outbox::change(&admin.database, change, &actor, drop).await?;
    Ok(Json(changed))
}

/// A month's duplicates.
#[utoipa::path(get, path = "/reports/duplicates", params(Month), responses((status = 200, body = DuplicatesReport)))]
async fn report_duplicates(
    admin: State<Admin>,
    Query(query): Query<Month>,
) -> Result<Json<DuplicatesReport>> {
    let report = reports::duplicates(&admin.database, query.tenant, query.month.as_deref()).await?;
    Ok(Json(report))
}

/// The shadow report, without the signature failures that only receivers count.
#[utoipa::path(get, path = "/reports/shadow", params(Since), responses((status = 200, body = ShadowReport)))]
async fn report_shadow(
    admin: State<Admin>,
    Query(Since { since, tenant }): Query<Since>,
) -> Result<Json<ShadowReport>> {
    let period = Period::ending(Utc::now(), since, tenant);
    let report = shadow::report(&admin.database, period, None).await?;
    Ok(Json(report))
}

/// The mode of every endpoint.
#[utoipa::path(get, path = "/modes", responses((status = 200, body = Vec<EndpointModes>)))]
async fn list_modes(admin: State<Admin>) -> Result<Json<Vec<EndpointModes>>> {
    let endpoints = modes::list(&admin.database, &[]).await?;
    Ok(Json(endpoints))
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
    let after = modes::set(&admin.database, &[], change, &caller.noting(new.note)).await?;
    Ok(Json(after))
}
