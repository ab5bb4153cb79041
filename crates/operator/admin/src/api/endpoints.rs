//! The routes for endpoints that are kept in the database, and for every endpoint's mode.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use serde_json::Value;
use shiponce_domain::{Class, EndpointName, Mode, Tenant};
use shiponce_operations::endpoints::{
    EndpointKey, EndpointView,
    modes::{self, EndpointModes, ModeChange},
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    error::Result,
    extract::{Input, Scope},
};
use crate::{
    access::{ADMINS, Allow, Caller, READERS},
    state::AppState,
};

pub(super) fn router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(list_endpoints).allow(ADMINS))
        .routes(routes!(show_endpoint).allow(ADMINS))
        .routes(routes!(put_endpoint).allow(ADMINS))
        .routes(routes!(delete_endpoint).allow(ADMINS))
        .routes(routes!(list_modes).allow(READERS))
        .routes(routes!(set_mode).allow(ADMINS))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct EndpointPath {
    #[param(value_type = String)]
    tenant: Tenant,
    #[param(value_type = String)]
    name: EndpointName,
}

impl From<EndpointPath> for EndpointKey {
    fn from(EndpointPath { tenant, name }: EndpointPath) -> Self {
        Self { tenant, name }
    }
}

/// Those that are stored, and those in the file of a running process.
#[utoipa::path(get, path = "/endpoints", params(Scope), responses((status = 200, body = Vec<EndpointView>)))]
async fn list_endpoints(
    app: State<AppState>,
    caller: Caller,
    Query(scope): Query<Scope>,
) -> Result<Json<Vec<EndpointView>>> {
    let tenant = caller.rights.narrow(scope.tenant);
    let endpoints = app
        .endpoints
        .list(&caller.database, tenant.as_deref())
        .await?;
    Ok(Json(endpoints))
}

/// Its settings, and when each of its secrets last matched. No secret is returned.
#[utoipa::path(get, path = "/endpoints/{tenant}/{name}", params(EndpointPath), responses((status = 200, body = EndpointView)))]
async fn show_endpoint(
    app: State<AppState>,
    caller: Caller,
    Path(at): Path<EndpointPath>,
) -> Result<Json<EndpointView>> {
    let endpoint = app.endpoints.show(&caller.database, &at.into()).await?;
    Ok(Json(endpoint))
}

/// Creates or replaces it. The body has the keys of an `[[endpoint]]`, with the secrets themselves.
#[utoipa::path(put, path = "/endpoints/{tenant}/{name}", params(EndpointPath), request_body = Object,
    responses((status = 200, body = EndpointView)))]
async fn put_endpoint(
    app: State<AppState>,
    caller: Caller,
    Path(at): Path<EndpointPath>,
    Input(keys): Input<Value>,
) -> Result<Json<EndpointView>> {
    let actor = caller.actor(None);
    let endpoint = app
        .endpoints
        .put(&caller.database, &at.into(), keys, &caller.rights, &actor)
        .await?;
    Ok(Json(endpoint))
}

/// Stops its URL. Its unfinished receipts are still finished.
#[utoipa::path(delete, path = "/endpoints/{tenant}/{name}", params(EndpointPath), responses((status = 200, body = EndpointView)))]
async fn delete_endpoint(
    app: State<AppState>,
    caller: Caller,
    Path(at): Path<EndpointPath>,
) -> Result<Json<EndpointView>> {
    let endpoint = app
        .endpoints
        .delete(&caller.database, &at.into(), &caller.actor(None))
        .await?;
    Ok(Json(endpoint))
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
    let after = modes::set(&caller.database, &[], change, &caller.actor(new.note)).await?;
    Ok(Json(after))
}
