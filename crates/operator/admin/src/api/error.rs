//! An operation's error as an answer.

use axum::response::{IntoResponse, Response};
use shiponce_operations::OperationError;

use crate::error::status_of;

#[derive(Debug)]
pub(super) struct ApiError(OperationError);

pub(super) type Result<T, E = ApiError> = std::result::Result<T, E>;

impl ApiError {
    pub fn invalid(problem: impl ToString) -> Self {
        Self(OperationError::Invalid(problem.to_string()))
    }
}

impl From<OperationError> for ApiError {
    fn from(error: OperationError) -> Self {
        Self(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        if let OperationError::Store(error) = &self.0 {
            tracing::warn!(%error, "an operation failed");
        }
        (status_of(&self.0), self.0.to_string()).into_response()
    }
}
