//! The routes for how things stand, and what operators have done.

use axum::{Json, extract::Query};
use shiponce_operations::{
    Page, Paging,
    audit_log::{self, AuditEntry, AuditFilter},
    health::status::{self, Status},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    error::Result,
    extract::{Paged, Scope},
};
use crate::{
    access::{Allow, Caller, READERS},
    state::AppState,
};

pub(super) fn router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(status).allow(READERS))
        .routes(routes!(list_actions).allow(READERS))
}

/// The backlog, and what needs an operator.
#[utoipa::path(get, path = "/status", params(Scope), responses((status = 200, body = Status)))]
async fn status(caller: Caller, Query(scope): Query<Scope>) -> Result<Json<Status>> {
    let status = status::now(
        &caller.database,
        caller.rights.narrow(scope.tenant).as_deref(),
    )
    .await?;
    Ok(Json(status))
}

/// What operators have done, newest first.
#[utoipa::path(get, path = "/actions", params(Scope, Paging), responses((status = 200, body = Page<AuditEntry>)))]
async fn list_actions(
    caller: Caller,
    Paged(scope, paging): Paged<Scope>,
) -> Result<Json<Page<AuditEntry>>> {
    let tenant = caller.rights.narrow(scope.tenant);
    let filter = AuditFilter {
        tenant: tenant.as_deref(),
        ..AuditFilter::default()
    };
    let page = audit_log::list(&caller.database, filter, paging).await?;
    Ok(Json(page))
}
