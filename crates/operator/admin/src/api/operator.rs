//! The routes for lists, reports and bulk changes.

use axum::{
    Json,
    extract::{Path, Query},
};
use serde::Deserialize;
use shiponce_domain::{Class, Mode, OutboxMove};
use shiponce_operations::{
    self as operations, Changed, Page, Paging,
    actions::{self, Action, ActionFilter},
    modes::{self, EndpointModes, ModeChange},
    outbox::{self, Message, MessageDetail, MessageFilter},
    receipts::{self, Receipt, ReceiptDetail, ReceiptFilter},
    reviews::{self, Review},
    status::Status,
};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Result,
    extract::{Input, Paged, Scope},
};
use crate::{Admin, access::Caller};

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
        .routes(routes!(list_modes))
        .routes(routes!(set_mode))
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
async fn status(caller: Caller, Query(scope): Query<Scope>) -> Result<Json<Status>> {
    let status = operations::status::now(
        &caller.database,
        caller.rights.narrow(scope.tenant).as_deref(),
    )
    .await?;
    Ok(Json(status))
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

/// What operators have done, newest first.
#[utoipa::path(get, path = "/actions", params(Scope, Paging), responses((status = 200, body = Page<Action>)))]
async fn list_actions(
    caller: Caller,
    Paged(scope, paging): Paged<Scope>,
) -> Result<Json<Page<Action>>> {
    let tenant = caller.rights.narrow(scope.tenant);
    let filter = ActionFilter {
        tenant: tenant.as_deref(),
        ..ActionFilter::default()
    };
    let page = actions::list(&caller.database, filter, paging).await?;
    Ok(Json(page))
}

/// Receipts, newest first.
#[utoipa::path(get, path = "/receipts", params(ReceiptFilter, Paging), responses((status = 200, body = Page<Receipt>)))]
async fn list_receipts(
    caller: Caller,
    Paged(mut filter, paging): Paged<ReceiptFilter>,
) -> Result<Json<Page<Receipt>>> {
    filter.tenant = caller.rights.narrow(filter.tenant);
    let page = receipts::list(&caller.database, &filter, paging).await?;
    Ok(Json(page))
}

/// One receipt with its body, its deliveries and any conflicts.
#[utoipa::path(get, path = "/receipts/{id}", params(("id" = i64, Path)), responses((status = 200, body = ReceiptDetail)))]
async fn show_receipt(caller: Caller, Path(id): Path<i64>) -> Result<Json<ReceiptDetail>> {
    let detail = receipts::show_to(&caller.database, id, &caller.rights).await?;
    Ok(Json(detail))
}

/// Has the receivers try the matching receipts again.
#[utoipa::path(post, path = "/receipts/replay", request_body = Bulk<ReceiptFilter>,
    responses((status = 200, body = Changed)))]
async fn replay_receipts(
    caller: Caller,
    Input(bulk): Input<Bulk<ReceiptFilter>>,
) -> Result<Json<Changed>> {
    change_receipts(&caller, bulk, receipts::Change::Replay).await
}

/// Closes the matching receipts that are unfinished.
#[utoipa::path(post, path = "/receipts/dismiss", request_body = Bulk<ReceiptFilter>,
    responses((status = 200, body = Changed)))]
async fn dismiss_receipts(
    caller: Caller,
    Input(bulk): Input<Bulk<ReceiptFilter>>,
) -> Result<Json<Changed>> {
    change_receipts(&caller, bulk, receipts::Change::Dismiss).await
}

/// Records that the matching receipts' conflicts have been looked at.
#[utoipa::path(post, path = "/receipts/acknowledge", request_body = Bulk<ReceiptFilter>,
    responses((status = 200, body = Changed)))]
async fn acknowledge_receipts(
    caller: Caller,
    Input(bulk): Input<Bulk<ReceiptFilter>>,
) -> Result<Json<Changed>> {
    change_receipts(&caller, bulk, receipts::Change::Acknowledge).await
}

async fn change_receipts(
    caller: &Caller,
    mut bulk: Bulk<ReceiptFilter>,
    change: receipts::Change,
) -> Result<Json<Changed>> {
    bulk.filter.tenant = caller.rights.narrow(bulk.filter.tenant);
    let change = bulk.of(change);
    let actor = caller.noting(bulk.note);
    Ok(Json(
        receipts::change(&caller.database, change, &actor, drop).await?,
    ))
}

/// Outbox rows, newest first.
#[utoipa::path(get, path = "/outbox", params(MessageFilter, Paging), responses((status = 200, body = Page<Message>)))]
async fn list_outbox(
    caller: Caller,
    Paged(mut filter, paging): Paged<MessageFilter>,
) -> Result<Json<Page<Message>>> {
    filter.tenant = caller.rights.narrow(filter.tenant);
    let page = outbox::list(&caller.database, &filter, paging).await?;
    Ok(Json(page))
}

/// One outbox row with its body.
#[utoipa::path(get, path = "/outbox/messages/{dedupe_key}", params(("dedupe_key" = String, Path)),
    responses((status = 200, body = MessageDetail)))]
async fn show_message(caller: Caller, dedupe_key: Path<String>) -> Result<Json<MessageDetail>> {
    let detail = outbox::show_to(&caller.database, &dedupe_key, &caller.rights).await?;
    Ok(Json(detail))
}

/// Retries, discards or resends the matching rows.
#[utoipa::path(post, path = "/outbox/{change}", params(("change" = String, Path, description = "retry, discard or resend")),
    request_body = Bulk<MessageFilter>, responses((status = 200, body = Changed)))]
async fn change_outbox(
    caller: Caller,
    Path(change): Path<OutboxMove>,
    Input(mut bulk): Input<Bulk<MessageFilter>>,
) -> Result<Json<Changed>> {
    bulk.filter.tenant = caller.rights.narrow(bulk.filter.tenant);
    let change = bulk.of(change);
    let actor = caller.noting(bulk.note);
    let changed = outbox::change(&caller.database, change, &actor, drop).await?;
    Ok(Json(changed))
}

/// The mode of every endpoint.
#[utoipa::path(get, path = "/modes", responses((status = 200, body = Vec<EndpointModes>)))]
async fn list_modes(caller: Caller) -> Result<Json<Vec<EndpointModes>>> {
    let mut endpoints = modes::list(&caller.database, &[]).await?;
    endpoints.retain(|endpoint| caller.rights.reaches(endpoint.tenant.as_str()));
    Ok(Json(endpoints))
}

/// Overrides an endpoint's mode on every receiver.
#[utoipa::path(put, path = "/modes/{tenant}/{endpoint}", params(("tenant" = String, Path), ("endpoint" = String, Path)),
    request_body = NewMode, responses((status = 200, body = EndpointModes)))]
async fn set_mode(
    caller: Caller,
    Path((tenant, endpoint)): Path<(String, String)>,
    Input(new): Input<NewMode>,
) -> Result<Json<EndpointModes>> {
    let change = ModeChange {
        tenant: &tenant,
        endpoint: &endpoint,
        mode: new.mode,
        class: new.class,
    };
    let after = modes::set(&caller.database, &[], change, &caller.noting(new.note)).await?;
    Ok(Json(after))
}
