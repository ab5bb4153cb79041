//! The JSON API under `/v1`.
//!
//! Each handler's `utoipa::path` gives both its route and its entry in `/v1/openapi.json`. Handlers
//! and extractors refuse in plain text, and [`guard`] turns every refusal into a [`Problem`].

mod endpoints;
mod erase;
mod error;
mod extract;
mod order_list;
mod orders;
mod outbox;
mod problems;
mod queues;
mod receipts;
mod reports;
mod reviews;
mod status;
mod tokens;

use axum::{
    Json, Router,
    body::to_bytes,
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use serde::Serialize;
use utoipa::{
    OpenApi, ToSchema,
    openapi::{
        self, Components, Content, ContentBuilder, Ref, RefOr, Required, ResponseBuilder, Schema,
        request_body::RequestBody,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::router::OpenApiRouter;

use self::{
    error::{ApiError, Result},
    extract::Identity,
};
use crate::{access::Authenticator, state::AppState};

const MAX_BODY_BYTES: usize = 1 << 20;

/// The body of every answer that is not 200.
#[derive(Serialize, ToSchema)]
struct Problem {
    error: String,
}

#[derive(OpenApi)]
#[openapi(
    info(title = "shiponce", version = "1", description = "Orders and operations. With the admin token, `Shiponce-Actor` names who is acting."),
    servers((url = "/v1")),
    security(("token" = [])),
    components(schemas(Problem))
)]
struct Document;

pub(crate) fn router(app: &AppState) -> Router<AppState> {
    let (routes, document) = OpenApiRouter::with_openapi(Document::openapi())
        .merge(endpoints::router())
        .merge(erase::router())
        .merge(order_list::router())
        .merge(orders::router())
        .merge(outbox::router())
        .merge(problems::router())
        .merge(queues::router())
        .merge(receipts::router())
        .merge(reports::router())
        .merge(reviews::router())
        .merge(status::router())
        .merge(tokens::router())
        .split_for_parts();
    let document = Json(with_common_parts(document));
    routes
        .route("/openapi.json", get(|| async { document }))
        .fallback(|| async { (StatusCode::NOT_FOUND, "no such route; see /v1/openapi.json") })
        .method_not_allowed_fallback(|| async {
            (
                StatusCode::METHOD_NOT_ALLOWED,
                "this route takes no such method",
            )
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(app.clone(), guard))
}

/// Adds what holds for every route.
fn with_common_parts(mut document: openapi::OpenApi) -> openapi::OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document
        .components
        .get_or_insert_default()
        .add_security_scheme("token", bearer);
    let problem = ContentBuilder::new()
        .schema(Some(Ref::from_schema_name("Problem")))
        .build();
    let problem = ResponseBuilder::new()
        .description("400, 401, 403, 404, 409, or 503 to try again")
        .content("application/json", problem)
        .build();
    let schemas = document.components.clone().unwrap_or_default();
    for path in document.paths.paths.values_mut() {
        for operation in [
            &mut path.get,
            &mut path.put,
            &mut path.post,
            &mut path.delete,
        ]
        .into_iter()
        .flatten()
        {
            // The member is part of the document even where it is empty.
            operation.tags.get_or_insert_default();
            if let Some(RefOr::T(body)) = &mut operation.request_body
                && may_be_empty(body, &schemas)
            {
                body.required = Some(Required::False);
            }
            operation
                .responses
                .responses
                .insert("default".to_owned(), problem.clone().into());
        }
    }
    document
}

/// No body reads as `{}`, which is enough for a schema that requires no member.
fn may_be_empty(body: &RequestBody, components: &Components) -> bool {
    body.content.values().all(|content| {
        let RefOr::T(Content { schema: Some(RefOr::Ref(reference)), .. }) = content else {
            return false;
        };
        let name = reference.ref_location.rsplit('/').next().unwrap_or_default();
        matches!(components.schemas.get(name), Some(RefOr::T(Schema::Object(object))) if object.required.is_empty())
    })
}

/// Checks the token, and puts every refusal, axum's own included, in one shape.
async fn guard(State(app): State<AppState>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let response = match identify(&app.authenticator, &head.headers).await {
        Ok(identity) => {
            head.extensions.insert(identity);
            next.run(Request::from_parts(head, body)).await
        }
        Err(refusal) => refusal,
    };
    if response.status().is_success() {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let text = to_bytes(body, MAX_BODY_BYTES).await.unwrap_or_default();
    let error = if text.is_empty() {
        head.status.to_string()
    } else {
        String::from_utf8_lossy(&text).into_owned()
    };
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    );
    (head, Json(Problem { error })).into_response()
}

async fn identify(
    authenticator: &Authenticator,
    headers: &HeaderMap,
) -> Result<Identity, Response> {
    let bearer = match offered_token(headers) {
        Some(offered) => authenticator
            .identify(offered)
            .await
            .map_err(|error| ApiError::from(error).into_response())?,
        None => None,
    };
    let Some(bearer) = bearer else {
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
        let problem =
            "send a token that has not expired or been revoked, as `Authorization: Bearer`";
        return Err((StatusCode::UNAUTHORIZED, challenge, problem).into_response());
    };
    let claimed_name = extract::claimed_name(headers).map_err(IntoResponse::into_response)?;
    Ok(Identity {
        bearer,
        claimed_name,
    })
}

fn offered_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_must_come_as_a_bearer() {
        let is_taken = |value| {
            let header = (header::AUTHORIZATION, HeaderValue::from_static(value));
            offered_token(&HeaderMap::from_iter([header])) == Some("sesame")
        };
        assert!(is_taken("Bearer sesame"));
        assert!(is_taken("bearer sesame"));
        assert!(!is_taken("Basic sesame"));
        assert!(!is_taken("sesame"));
        assert_eq!(offered_token(&HeaderMap::new()), None);
    }
}
