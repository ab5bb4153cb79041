//! Every answer that a gateway can get.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{
    HeaderValue, StatusCode,
    header::{ALLOW, CONNECTION, RETRY_AFTER},
};
use serde_json::json;
use shiponce_domain::Outcome;

pub(crate) enum Answer {
    Committed(Outcome),
    /// The old handler's own answer.
    Forwarded(Response),
    /// A gateway's dashboard or a monitor has asked whether the URL is there.
    Probed,
    Unauthentic,
    NotFound,
    NotPost,
    TooSlow,
    TooLarge,
    Truncated,
    Overloaded,
    NotCommitted,
    /// Its endpoint's secrets cannot be had, so nothing is known of its signature.
    Unusable,
    /// The certificate that it names cannot be had, so nothing is known of its signature.
    NoCertificate,
    /// Another copy of the event is with the old handler.
    BeingForwarded,
    OldHandlerUnreachable,
}

impl Answer {
    /// The `outcome` label of a request that left no delivery.
    pub fn refusal(&self) -> &'static str {
        match self {
            Self::Unauthentic => "rejected",
            Self::NotFound | Self::NotPost | Self::TooSlow | Self::TooLarge | Self::Truncated => {
                "bad_request"
            }
            Self::Overloaded => "overloaded",
            Self::Committed(_)
            | Self::Forwarded(_)
            | Self::Probed
            | Self::NotCommitted
            | Self::Unusable
            | Self::NoCertificate
            | Self::BeingForwarded
            | Self::OldHandlerUnreachable => "unavailable",
        }
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let close = Some((CONNECTION, "close"));
        let retry = Some((RETRY_AFTER, "5"));
        let (status, error, header) = match self {
            Self::Committed(outcome) => return Json(json!({ "outcome": outcome })).into_response(),
            Self::Forwarded(response) => return response,
            Self::Probed => return Json(json!({ "status": "ready for webhooks" })).into_response(),
            // The same words for every cause, so that a forger learns nothing.
            Self::Unauthentic => (
                StatusCode::UNAUTHORIZED,
                "the request could not be verified",
                None,
            ),
            Self::NotFound => (StatusCode::NOT_FOUND, "no such endpoint", None),
            Self::NotPost => (
                StatusCode::METHOD_NOT_ALLOWED,
                "a webhook is a POST",
                Some((ALLOW, "GET, HEAD, POST")),
            ),
            Self::TooSlow => (
                StatusCode::REQUEST_TIMEOUT,
                "the body took over 10 seconds",
                close,
            ),
            Self::TooLarge => (
                StatusCode::PAYLOAD_TOO_LARGE,
                "the body is over 1 MiB",
                close,
            ),
            Self::Truncated => (StatusCode::BAD_REQUEST, "the body was cut short", close),
            Self::Overloaded => (
                StatusCode::SERVICE_UNAVAILABLE,
                "overloaded; send it again",
                retry,
            ),
            Self::NotCommitted => (
                StatusCode::SERVICE_UNAVAILABLE,
                "could not be recorded; send it again",
                retry,
            ),
            Self::Unusable => (
                StatusCode::SERVICE_UNAVAILABLE,
                "this endpoint cannot be used just now; send it again",
                retry,
            ),
            Self::NoCertificate => (
                StatusCode::SERVICE_UNAVAILABLE,
                "its certificate cannot be fetched just now; send it again",
                retry,
            ),
            Self::BeingForwarded => (
                StatusCode::SERVICE_UNAVAILABLE,
                "another copy is being handled",
                retry,
            ),
            Self::OldHandlerUnreachable => (
                StatusCode::BAD_GATEWAY,
                "the shop's handler did not answer",
                retry,
            ),
        };
        let mut response = (status, Json(json!({ "error": error }))).into_response();
        response
            .headers_mut()
            .extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn what_was_not_recorded_asks_the_gateway_to_send_it_again() {
        for answer in [Answer::Overloaded, Answer::NotCommitted] {
            let response = answer.into_response();
            assert_eq!(response.status(), StatusCode::SERVICE_UNAVAILABLE);
            assert!(response.headers().contains_key(RETRY_AFTER));
        }
    }

    #[test]
    fn every_committed_outcome_is_a_200() {
        for outcome in Outcome::VARIANTS {
            assert_eq!(
                Answer::Committed(*outcome).into_response().status(),
                StatusCode::OK
            );
        }
    }
}
