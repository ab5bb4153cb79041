//! The route for a consumer whose effects are in another database.

use axum::{Json, extract::Path};
use serde::Deserialize;
use shiponce_operations::{
    OperationError,
    acknowledgements::{self, Acknowledged},
};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Result, extract::Input};
use crate::{Admin, access::Caller};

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
    caller: Caller,
    Path(queue): Path<String>,
    Input(input): Input<Finished>,
) -> Result<Json<Acknowledged>> {
    let queue = &queue;
    let id = &input.message_id;
    let actor = &caller.noting(None);
    if !caller.rights.reaches_message(id) {
        return Err(OperationError::NotFound(format!("no message has the id {id:?}")).into());
    }
    let calling =
        |database| async move { acknowledgements::acknowledge(&database, queue, id, actor).await };
    Ok(Json(caller.in_turns(calling).await?))
}
