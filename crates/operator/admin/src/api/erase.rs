//! The route that removes a buyer's data. It takes no path, so it cannot reach an archive.

use axum::Json;
use serde::Deserialize;
use shiponce_domain::{OrderKey, Reference, Tenant};
use shiponce_operations::{
    OperationError,
    retention::erase::{self, Erased, Needle, Subject},
};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    error::{ApiError, Result},
    extract::Input,
};
use crate::{
    access::{ADMINS, Allow, Caller},
    state::AppState,
};

pub(super) fn router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(erase).allow(ADMINS))
}

/// It has either `reference` or `containing`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Erasure {
    #[schema(value_type = Option<String>)]
    reference: Option<Reference>,
    containing: Option<String>,
    /// By default the token's. Without one, `default` for a reference and every tenant for a text.
    #[schema(value_type = Option<String>)]
    tenant: Option<Tenant>,
    #[serde(default)]
    dry_run: bool,
    note: Option<String>,
}

/// Removes a buyer's data from bodies, metadata and settled messages.
#[utoipa::path(post, path = "/erase", request_body = Erasure, responses((status = 200, body = Erased)))]
async fn erase(caller: Caller, Input(input): Input<Erasure>) -> Result<Json<Erased>> {
    let tenant = input.tenant.or_else(|| caller.rights.tenant.clone());
    if tenant
        .as_ref()
        .is_some_and(|tenant| !caller.rights.reaches(tenant.as_str()))
    {
        return Err(OperationError::NotFound("this token has no such tenant".to_owned()).into());
    }
    let subject = match (input.reference, input.containing) {
        (Some(reference), None) => Subject::Order(OrderKey {
            tenant: tenant.unwrap_or_default(),
            reference,
        }),
        (None, Some(text)) => Subject::Containing {
            needle: Needle::new(&text)?,
            tenant,
        },
        _ => return Err(ApiError::invalid("give either `reference` or `containing`")),
    };
    let erased = erase::run(
        &caller.database,
        &subject,
        input.dry_run,
        &caller.actor(input.note),
    )
    .await?;
    Ok(Json(erased))
}
