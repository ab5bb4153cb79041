//! The HTTP status of an operation that failed.

use axum::http::StatusCode;
use shiponce_operations::OperationError;
use shiponce_postgres::DatabaseError;

pub(crate) fn status_of(error: &OperationError) -> StatusCode {
    match error {
        OperationError::Invalid(_) => StatusCode::BAD_REQUEST,
        OperationError::Forbidden(_) => StatusCode::FORBIDDEN,
        OperationError::NotFound(_) => StatusCode::NOT_FOUND,
        OperationError::Conflict(_) => StatusCode::CONFLICT,
        OperationError::Store(error) if error.may_pass() => StatusCode::SERVICE_UNAVAILABLE,
        OperationError::Store(DatabaseError::NewerSchema | DatabaseError::NotMigrated)
        | OperationError::Broker(_) => StatusCode::SERVICE_UNAVAILABLE,
        OperationError::Store(_) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
