//! The routes for endpoints that are kept in the database.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use serde_json::Value;
use shiponce_domain::{EndpointName, Tenant};
use shiponce_operations::endpoints::{EndpointView, Place};
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Result,
    extract::{Input, Scope},
};
use crate::{Admin, access::Caller};

pub(super) fn router() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(list_endpoints))
        .routes(routes!(show_endpoint, put_endpoint, delete_endpoint))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct EndpointPath {
    #[param(value_type = String)]
    tenant: Tenant,
    #[param(value_type = String)]
    name: EndpointName,
}

impl From<EndpointPath> for Place {
    fn from(EndpointPath { tenant, name }: EndpointPath) -> Self {
        Self { tenant, name }
    }
}

/// Those that are stored, and those in the file of a running process.
#[utoipa::path(get, path = "/endpoints", params(Scope), responses((status = 200, body = Vec<EndpointView>)))]
async fn list_endpoints(
    admin: State<Admin>,
    caller: Caller,
    Query(scope): Query<Scope>,
) -> Result<Json<Vec<EndpointView>>> {
    let tenant = caller.rights.narrow(scope.tenant);
    Ok(Json(
        admin
            .endpoints
            .list(&caller.database, tenant.as_deref())
            .await?,
    ))
}

/// Its settings, and when each of its secrets last matched. No secret is returned.
#[utoipa::path(get, path = "/endpoints/{tenant}/{name}", params(EndpointPath), responses((status = 200, body = EndpointView)))]
async fn show_endpoint(
    admin: State<Admin>,
    caller: Caller,
    Path(at): Path<EndpointPath>,
) -> Result<Json<EndpointView>> {
    Ok(Json(
        admin.endpoints.show(&caller.database, &at.into()).await?,
    ))
}

/// Creates or replaces it. The body has the keys of an `[[endpoint]]`, with the secrets themselves.
#[utoipa::path(put, path = "/endpoints/{tenant}/{name}", params(EndpointPath), request_body = Object,
    responses((status = 200, body = EndpointView)))]
async fn put_endpoint(
    admin: State<Admin>,
    caller: Caller,
    Path(at): Path<EndpointPath>,
    Input(keys): Input<Value>,
) -> Result<Json<EndpointView>> {
    let actor = caller.noting(None);
    Ok(Json(
        admin
            .endpoints
            .put(&caller.database, &at.into(), keys, &caller.rights, &actor)
            .await?,
    ))
}

/// Stops its URL. Its unfinished receipts are still finished.
#[utoipa::path(delete, path = "/endpoints/{tenant}/{name}", params(EndpointPath), responses((status = 200, body = EndpointView)))]
async fn delete_endpoint(
    admin: State<Admin>,
    caller: Caller,
    Path(at): Path<EndpointPath>,
) -> Result<Json<EndpointView>> {
    Ok(Json(
        admin
            .endpoints
            .delete(&caller.database, &at.into(), &caller.noting(None))
            .await?,
    ))
}
