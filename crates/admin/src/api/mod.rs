//! The JSON API under `/v1`.
//!
//! Each handler's `utoipa::path` gives both its route and its entry in `/v1/openapi.json`. Handlers
//! and extractors refuse in plain text, and [`guard`] turns every refusal into a [`Problem`].

mod extract;
mod operator;
mod order_list;
mod orders;
mod queues;
mod reconciling;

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
use shiponce_operations::OperationError;
use utoipa::{
    OpenApi, ToSchema,
    openapi::{
        self, ContentBuilder, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::router::OpenApiRouter;

use crate::{Admin, error::status_of, token::Token};

const MAX_BODY_BYTES: usize = 1 << 20;

/// The body of every answer that is not 200.
#[derive(Serialize, ToSchema)]
struct Problem {
    error: String,
}

#[derive(OpenApi)]
#[openapi(
    info(title = "shiponce", version = "1", description = "Orders and operations. `Shiponce-Actor` names who is acting."),
    servers((url = "/v1")),
    security(("token" = [])),
    components(schemas(Problem))
)]
struct Document;

pub(crate) fn router(admin: &Admin) -> Router<Admin> {
    let (routes, document) = OpenApiRouter::with_openapi(Document::openapi())
        .merge(orders::router())
        .merge(order_list::router())
        .merge(queues::router())
        .merge(reconciling::router())
        .merge(operator::router())
        .split_for_parts();
    let document = Json(with_common_parts(document));
    routes
        .route("/openapi.json", get(|| async { document }))
        .fallback(|| async { (StatusCode::NOT_FOUND, "no such route; see /v1/openapi.json") })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(admin.clone(), guard))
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
        .description("400, 401, 404, 409, or 503 to try again")
        .content("application/json", problem)
        .build();
    for path in document.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.put, &mut path.post]
            .into_iter()
            .flatten()
        {
            // The member is part of the document even where it is empty.
            operation.tags.get_or_insert_default();
            operation
                .responses
                .responses
                .insert("default".to_owned(), problem.clone().into());
        }
    }
    document
}

/// Checks the token, and puts every refusal, axum's own included, in one shape.
async fn guard(State(admin): State<Admin>, request: Request, next: Next) -> Response {
    let response = if bears_token(request.headers(), &admin.token) {
        next.run(request).await
    } else {
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
        (
            StatusCode::UNAUTHORIZED,
            challenge,
            "send the admin token as `Authorization: Bearer`",
        )
            .into_response()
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

fn bears_token(headers: &HeaderMap, token: &Token) -> bool {
    let offered = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    offered
        .is_some_and(|(scheme, offered)| scheme.eq_ignore_ascii_case("bearer") && token.is(offered))
}

/// An operation's error as an answer.
#[derive(Debug)]
struct Refusal(OperationError);

type Result<T, E = Refusal> = std::result::Result<T, E>;

impl Refusal {
    fn invalid(problem: impl ToString) -> Self {
        Self(OperationError::Invalid(problem.to_string()))
    }
}

impl From<OperationError> for Refusal {
    fn from(error: OperationError) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        if let OperationError::Store(error) = &self.0 {
            tracing::warn!(%error, "an operation failed");
        }
        (status_of(&self.0), self.0.to_string()).into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_must_come_as_a_bearer() {
        let token = Token::new(&"sesame".into());
        let is_taken = |value| {
            let header = (header::AUTHORIZATION, HeaderValue::from_static(value));
            bears_token(&HeaderMap::from_iter([header]), &token)
        };
        assert!(is_taken("Bearer sesame"));
        assert!(is_taken("bearer sesame"));
        assert!(!is_taken("Basic sesame"));
        assert!(!is_taken("sesame"));
        assert!(!bears_token(&HeaderMap::new(), &token));
    }
}
