//! The HTTP status of an operation that failed.

use axum::http::StatusCode;
use shiponce_operations::OperationError;
use shiponce_store::Fault;

pub(crate) fn status_of(error: &OperationError) -> StatusCode {
    match error {
        OperationError::Invalid(_) => StatusCode::BAD_REQUEST,
        OperationError::NotFound(_) => StatusCode::NOT_FOUND,
        OperationError::Conflict(_) => StatusCode::CONFLICT,
        OperationError::Store(error) => match error.fault() {
            Fault::Unavailable | Fault::Contended => StatusCode::SERVICE_UNAVAILABLE,
            Fault::Refused => StatusCode::INTERNAL_SERVER_ERROR,
        },
    }
}
