//! The route for a consumer whose effects are in another database.

use axum::{Json, extract::Path};
use serde::Deserialize;
use shiponce_operations::{
    OperationError,
    outbox::tenant_of,
    queues::acknowledgements::{self, Acknowledged},
};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{error::Result, extract::Input};
use crate::{
    access::{Allow, CONSUMERS, Caller},
    state::AppState,
};

pub(super) fn router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(acknowledge).allow(CONSUMERS).quick())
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
    caller: Caller,
    Path(queue): Path<String>,
    Input(input): Input<Finished>,
) -> Result<Json<Acknowledged>> {
    let queue = &queue;
    let id = &input.message_id;
    let actor = &caller.actor(None);
    if !caller.rights.reaches_message(id) {
        return Err(OperationError::NotFound(format!("no message has the id {id:?}")).into());
    }
    let calling =
        |database| async move { acknowledgements::acknowledge(&database, queue, id, actor).await };
    let tenant = tenant_of(id).unwrap_or_default();
    Ok(Json(caller.retry_on_lock(&tenant, calling).await?))
}
