//! The route for a consumer whose effects are in another database.

use axum::{
    Json,
    extract::{Path, State},
};
use serde::Deserialize;
use shiponce_operations::acknowledgements::{self, Acknowledged};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Result,
    extract::{Caller, Input},
};
use crate::Admin;

pub(super) fn router() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(acknowledge))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Finished {
    message_id: String,
}

/// Records that this queue's consumer has finished a message. Call it after your own commit.
#[utoipa::path(post, path = "/queues/{queue}/acknowledgements", params(("queue" = String, Path)),
    request_body = Finished, responses((status = 200, body = Acknowledged)))]
async fn acknowledge(
    admin: State<Admin>,
    Path(queue): Path<String>,
    caller: Caller,
    Input(input): Input<Finished>,
) -> Result<Json<Acknowledged>> {
    let actor = caller.noting(None);
    Ok(Json(
        acknowledgements::acknowledge(&admin.database, &queue, &input.message_id, &actor).await?,
    ))
}
