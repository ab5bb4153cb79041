//! The parts of a request that several routes read.

use std::time::Duration;

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Query, Request},
    http::{HeaderMap, StatusCode, Uri, request::Parts},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, de::DeserializeOwned};
use shiponce_domain::{OrderKey, Reference, Tenant};
use shiponce_operations::{Paging, redact};
use utoipa::{IntoParams, ToSchema};

use super::error::{ApiError, Result};
use crate::{
    access::{Bearer, Caller},
    state::AppState,
};

const MAX_ACTOR_BYTES: usize = 128;
const BODY_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct OrderPath {
    #[param(value_type = String)]
    pub tenant: Tenant,
    #[param(value_type = String)]
    pub reference: Reference,
}

impl From<OrderPath> for OrderKey {
    fn from(OrderPath { tenant, reference }: OrderPath) -> Self {
        Self { tenant, reference }
    }
}

/// The bearer of the request's token, before the route's roles are checked.
#[derive(Clone)]
pub(super) struct Identity {
    pub bearer: Bearer,
    pub claimed_name: String,
}

impl FromRequestParts<AppState> for Caller {
    type Rejection = (StatusCode, String);

    async fn from_request_parts(head: &mut Parts, app: &AppState) -> Result<Self, Self::Rejection> {
        let identity = head.extensions.remove::<Identity>();
        let Identity {
            bearer,
            claimed_name,
        } = identity.ok_or((StatusCode::UNAUTHORIZED, String::new()))?;
        let admitted = Self::admit(head, &app.pools, bearer, claimed_name).await;
        admitted.map_err(|denial| (denial.status, denial.problem))
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Scope {
    pub tenant: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Noted {
    pub note: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Bulk<Filter> {
    pub filter: Filter,
    #[serde(default)]
    dry_run: bool,
    pub note: Option<String>,
}

impl<Filter: Clone> Bulk<Filter> {
    pub fn of<Change>(&self, change: Change) -> shiponce_operations::Bulk<Change, Filter> {
        shiponce_operations::Bulk {
            change,
            filter: self.filter.clone(),
            dry_run: self.dry_run,
        }
    }
}

/// Who the request says is acting, in `Shiponce-Actor`.
pub(super) fn claimed_name(headers: &HeaderMap) -> Result<String> {
    let Some(name) = headers.get("shiponce-actor") else {
        return Ok("api".to_owned());
    };
    let name = String::from_utf8_lossy(name.as_bytes());
    // A header cannot hold a NUL, so only the length needs a check.
    if !(1..=MAX_ACTOR_BYTES).contains(&name.len()) {
        return Err(ApiError::invalid(format!(
            "Shiponce-Actor must be 1 to {MAX_ACTOR_BYTES} bytes with no NUL"
        )));
    }
    Ok(format!("api:{name}"))
}

/// A filter and the paging, from one query string. A misspelt filter is refused and not ignored.
pub(super) struct Paged<Filter>(pub Filter, pub Paging);

impl<S: Sync, Filter: DeserializeOwned> FromRequestParts<S> for Paged<Filter> {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self> {
        Self::read(&head.uri)
    }
}

impl<Filter: DeserializeOwned> Paged<Filter> {
    fn read(uri: &Uri) -> Result<Self> {
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let rest = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs.filter(|(name, _)| name != "after" && name != "limit"))
            .finish();
        let rest: Uri = format!("/?{rest}").parse().map_err(ApiError::invalid)?;
        let Query(filter) = Query::try_from_uri(&rest).map_err(ApiError::invalid)?;
        let Query(paging) = Query::try_from_uri(uri).map_err(ApiError::invalid)?;
        Ok(Self(filter, paging))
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
        parsed.map(Self).map_err(|error| {
            ApiError::invalid(format!("the body: {}", redact::parse_error(error))).into_response()
        })
    }
}

#[cfg(test)]
mod tests {
    use shiponce_operations::outbox::MessageFilter;

    use super::*;

    fn read(uri: &'static str) -> Result<Paged<MessageFilter>> {
        Paged::read(&Uri::from_static(uri))
    }

    #[test]
    fn the_paging_is_taken_out_of_the_filter() {
        let Paged(filter, paging) = read("/?limit=5&tenant=A%26B&after=9").unwrap();
        assert_eq!(filter.tenant.as_deref(), Some("A&B"));
        assert_eq!(paging.limit, Some(5));
        assert_eq!(paging.after, Some(9));
    }

    #[test]
    fn a_misspelt_filter_or_a_bad_limit_is_refused() {
        assert!(read("/?stat=dead").is_err());
        assert!(read("/?limit=many").is_err());
    }
}
