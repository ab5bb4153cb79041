//! The JSON API under `/v1`.

mod extract;
mod operator;
mod orders;

use axum::{
    Json, Router,
    body::to_bytes,
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use serde::Serialize;
use utoipa::{
    OpenApi, ToSchema,
    openapi::{
        self, ContentBuilder, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};

use crate::{Admin, OperationError};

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
    Router::new()
        .merge(orders::router())
        .merge(operator::router())
        .route("/openapi.json", get(|| async { Json(document()) }))
        .fallback(|| async { (StatusCode::NOT_FOUND, "no such route; see /v1/openapi.json") })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(admin.clone(), guard))
}

fn document() -> openapi::OpenApi {
    let mut document = Document::openapi()
        .merge_from(orders::Paths::openapi())
        .merge_from(operator::Paths::openapi());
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
    let offered = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let response = if offered.is_some_and(|(scheme, token)| {
        scheme.eq_ignore_ascii_case("bearer") && admin.token.is(token)
    }) {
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

impl IntoResponse for OperationError {
    fn into_response(self) -> Response {
        if let Self::Store(error) = &self {
            tracing::warn!(%error, "an operation failed");
        }
        (self.status(), self.to_string()).into_response()
    }
}
