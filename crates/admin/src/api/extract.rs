//! The parts of a request that several routes read.

use std::time::Duration;

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Query, Request},
    http::{StatusCode, Uri, request::Parts},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, de::DeserializeOwned};
use shiponce_domain::{Key, Name};
use shiponce_store::operator::actions::Actor;
use utoipa::IntoParams;

use crate::{OperationError, operations::Paging};

const BODY_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct OrderPath {
    #[param(value_type = String)]
    pub tenant: Name,
    #[param(value_type = String)]
    pub reference: Key,
}

/// The name in `Shiponce-Actor`.
pub(super) struct Caller(String);

impl Caller {
    pub fn noting(self, note: Option<String>) -> Actor {
        Actor { name: self.0, note }
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = OperationError;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, OperationError> {
        let name = head
            .headers
            .get("shiponce-actor")
            .map(|name| String::from_utf8_lossy(name.as_bytes()).parse::<Key>());
        let name = name
            .transpose()
            .map_err(|invalid| OperationError::Invalid(format!("Shiponce-Actor {invalid}")))?;
        Ok(Self(
            name.map_or("api".to_owned(), |name| format!("api:{name}")),
        ))
    }
}

/// A filter and the paging, from one query string. A misspelt filter is refused and not ignored.
pub(super) struct Paged<Filter>(pub Filter, pub Paging);

impl<S: Sync, Filter: DeserializeOwned> FromRequestParts<S> for Paged<Filter> {
    type Rejection = OperationError;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, OperationError> {
        let invalid = |error: &dyn std::fmt::Display| OperationError::Invalid(error.to_string());
        let pairs = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let mut rest = form_urlencoded::Serializer::new(String::new());
        let rest = rest
            .extend_pairs(pairs.filter(|(name, _)| name != "after" && name != "limit"))
            .finish();
        let rest: Uri = format!("/?{rest}")
            .parse()
            .map_err(|error| invalid(&error))?;
        let filter = Query::try_from_uri(&rest)
            .map_err(|error| invalid(&error))?
            .0;
        Ok(Self(
            filter,
            Query::try_from_uri(&head.uri)
                .map_err(|error| invalid(&error))?
                .0,
        ))
    }
}

/// A JSON body under any content type. No body reads as `{}`.
pub(super) struct Input<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Input<T> {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        let body = tokio::time::timeout(BODY_DEADLINE, Bytes::from_request(request, state)).await;
        let body = body
            .map_err(|_| StatusCode::REQUEST_TIMEOUT.into_response())?
            .map_err(IntoResponse::into_response)?;
        let parsed = serde_json::from_slice(if body.is_empty() { b"{}" } else { &body });
        parsed
            .map(Self)
            .map_err(|error| OperationError::Invalid(format!("the body: {error}")).into_response())
    }
}
