//! The routes for tokens.

use axum::{
    Json,
    extract::{Path, Query},
};
use shiponce_operations::tokens::{self, CreatedToken, NewToken, Token};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Result,
    extract::{Input, Scope},
};
use crate::{Admin, access::Caller};

pub(super) fn router() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
}

/// Every token, without its text.
#[utoipa::path(get, path = "/tokens", params(Scope), responses((status = 200, body = Vec<Token>)))]
async fn list_tokens(caller: Caller, Query(scope): Query<Scope>) -> Result<Json<Vec<Token>>> {
    let tenant = caller.rights.narrow(scope.tenant);
    Ok(Json(
        tokens::list(&caller.database, tenant.as_deref()).await?,
    ))
}

/// Makes a token that is no wider than the caller's.
#[utoipa::path(post, path = "/tokens", request_body = NewToken, responses((status = 200, body = CreatedToken)))]
async fn create_token(caller: Caller, Input(new): Input<NewToken>) -> Result<Json<CreatedToken>> {
    Ok(Json(
        tokens::create(&caller.database, new, &caller.rights, &caller.noting(None)).await?,
    ))
}

/// Ends its calls and its console sessions within two seconds.
#[utoipa::path(delete, path = "/tokens/{name}", params(("name" = String, Path), Scope), responses((status = 200, body = Token)))]
async fn revoke_token(
    caller: Caller,
    Path(name): Path<String>,
    Query(scope): Query<Scope>,
) -> Result<Json<Token>> {
    let tenant = caller.rights.narrow(scope.tenant);
    Ok(Json(
        tokens::revoke(
            &caller.database,
            tenant.as_deref(),
            &name,
            &caller.noting(None),
        )
        .await?,
    ))
}
