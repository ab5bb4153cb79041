//! The routes for outbox rows.

use axum::{Json, extract::Path};
use serde::Serialize;
use shiponce_domain::{OutboxMove, Tenant};
use shiponce_operations::{
    Changed, Page, Paging,
    outbox::{
        self, Message, MessageDetail, MessageFilter, change,
        enqueue::{self, OwnMessage},
    },
};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    error::Result,
    extract::{Bulk, Input, Paged},
};
use crate::{
    access::{Allow, Caller, OPERATORS, READERS},
    state::AppState,
};

pub(super) fn router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(list_outbox).allow(READERS))
        .routes(routes!(show_message).allow(READERS))
        .routes(routes!(change_outbox).allow(OPERATORS))
        .routes(routes!(enqueue).allow(OPERATORS).quick())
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
    let actor = caller.actor(bulk.note);
    let changed = change::run(&caller.database, change, &actor, drop).await?;
    Ok(Json(changed))
}

#[derive(Serialize, ToSchema)]
struct Enqueued {
    /// False for a repeat.
    is_new: bool,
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
    let actor = &caller.actor(None);
    let calling = |database| async move { enqueue::enqueue(&database, tenant, input, actor).await };
    let is_new = caller.retry_on_lock(tenant, calling).await?;
    Ok(Json(Enqueued { is_new }))
}
