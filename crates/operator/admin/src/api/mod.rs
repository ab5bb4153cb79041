//! The JSON API under `/v1`.
//!
//! Each handler's `utoipa::path` gives both its route and its entry in `/v1/openapi.json`. Handlers
//! and extractors refuse in plain text, and [`guard`] turns every refusal into a [`Problem`].

mod endpoints;
mod erase;
mod extract;
mod operator;
mod order_list;
mod orders;
mod queues;
mod reconciling;
mod reports;
mod tokens;

use axum::{
    Json, Router,
    body::to_bytes,
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header, request::Parts},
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

use crate::{
    Admin,
    access::{Caller, Gate},
    error::status_of,
};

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

pub(crate) fn router(admin: &Admin) -> Router<Admin> {
    let (routes, document) = OpenApiRouter::with_openapi(Document::openapi())
        .merge(orders::router())
        .merge(order_list::router())
        .merge(queues::router())
        .merge(reconciling::router())
        .merge(operator::router())
        .merge(reports::router())
        .merge(endpoints::router())
        .merge(tokens::router())
        .merge(erase::router())
        .split_for_parts();
    let document = Json(with_common_parts(document));
    routes
        .route("/openapi.json", get(|| async { document }))
        .fallback(|| async { StatusCode::NOT_FOUND })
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
        .description("400, 401, 403, 404, 409, or 503 to try again")
        .content("application/json", problem)
        .build();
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
    let (mut head, body) = request.into_parts();
    let response = match admit(&admin.gate, &mut head).await {
        Ok(caller) => {
            head.extensions.insert(caller);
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

async fn admit(gate: &Gate, head: &mut Parts) -> Result<Caller, Response> {
    let bearer = match offered_token(&head.headers) {
        Some(offered) => gate
            .identify(offered)
            .await
            .map_err(|error| Refusal(error).into_response())?,
        None => None,
    };
    let Some(bearer) = bearer else {
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
        let problem =
            "send a token that has not expired or been revoked, as `Authorization: Bearer`";
        return Err((StatusCode::UNAUTHORIZED, challenge, problem).into_response());
    };
    let name = extract::claimed_name(&head.headers).map_err(IntoResponse::into_response)?;
    let admitted = gate.admit(head, bearer, name).await;
    admitted.map_err(|denial| (denial.status, denial.problem).into_response())
}

fn offered_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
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
