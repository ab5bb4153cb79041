//! The routes for tokens.

use axum::{
    Json,
    extract::{Path, Query},
};
use shiponce_operations::tokens::{self, CreatedToken, NewToken, Token};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    error::Result,
    extract::{Input, Scope},
};
use crate::{
    access::{ADMINS, Allow, Caller},
    state::AppState,
};

pub(super) fn router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(list_tokens).allow(ADMINS))
        .routes(routes!(create_token).allow(ADMINS))
        // A leaked token must be revocable while reports run.
        .routes(routes!(revoke_token).allow(ADMINS).quick())
}

/// Every token, without its text.
#[utoipa::path(get, path = "/tokens", params(Scope), responses((status = 200, body = Vec<Token>)))]
async fn list_tokens(caller: Caller, Query(scope): Query<Scope>) -> Result<Json<Vec<Token>>> {
    let tenant = caller.rights.narrow(scope.tenant);
    let tokens = tokens::list(&caller.database, tenant.as_deref()).await?;
    Ok(Json(tokens))
}

/// Makes a token that is no wider than the caller's.
#[utoipa::path(post, path = "/tokens", request_body = NewToken, responses((status = 200, body = CreatedToken)))]
async fn create_token(caller: Caller, Input(new): Input<NewToken>) -> Result<Json<CreatedToken>> {
    let created =
        tokens::create(&caller.database, new, &caller.rights, &caller.actor(None)).await?;
    Ok(Json(created))
}

/// Ends its calls and its console sessions within two seconds.
#[utoipa::path(delete, path = "/tokens/{name}", params(("name" = String, Path), Scope), responses((status = 200, body = Token)))]
async fn revoke_token(
    caller: Caller,
    Path(name): Path<String>,
    Query(scope): Query<Scope>,
) -> Result<Json<Token>> {
    let tenant = caller.rights.narrow(scope.tenant);
    let token = tokens::revoke(
        &caller.database,
        tenant.as_deref(),
        &name,
        &caller.actor(None),
    )
    .await?;
    Ok(Json(token))
}
