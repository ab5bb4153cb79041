//! The routes for what needs a person.

use axum::Json;
use serde::Deserialize;
use shiponce_operations::{
    Changed, Page, Paging,
    problems::{self, Problem, ProblemFilter},
};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    error::Result,
    extract::{Input, Paged},
};
use crate::{
    access::{Allow, Caller, OPERATORS, READERS},
    state::AppState,
};

pub(super) fn router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(list_problems).allow(READERS))
        .routes(routes!(dismiss_problems).allow(OPERATORS))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Dismissal {
    /// It must have a subject, a kind or both.
    filter: ProblemFilter,
    note: String,
}

/// What needs a person, oldest first.
#[utoipa::path(get, path = "/problems", params(ProblemFilter, Paging), responses((status = 200, body = Page<Problem>)))]
async fn list_problems(
    caller: Caller,
    Paged(mut filter, paging): Paged<ProblemFilter>,
) -> Result<Json<Page<Problem>>> {
    filter.tenant = caller.rights.narrow(filter.tenant);
    Ok(Json(
        problems::list(&caller.database, &filter, paging).await?,
    ))
}

/// Takes problems off the list, until something new happens to their subjects.
#[utoipa::path(post, path = "/problems/dismiss", request_body = Dismissal, responses((status = 200, body = Changed)))]
async fn dismiss_problems(
    caller: Caller,
    Input(Dismissal { mut filter, note }): Input<Dismissal>,
) -> Result<Json<Changed>> {
    filter.tenant = caller.rights.narrow(filter.tenant);
    let actor = caller.actor(Some(note));
    Ok(Json(
        problems::dismiss(&caller.database, &filter, &actor).await?,
    ))
}
