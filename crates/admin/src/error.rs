//! Why an operation did not happen.

use axum::http::StatusCode;
use shiponce_store::{Fault, StoreError};

#[derive(Debug, thiserror::Error)]
pub enum OperationError {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// The request is sound, but not in the present state.
    #[error("{0}")]
    Conflict(String),
    #[error(transparent)]
    Store(StoreError),
}

pub type Result<T> = std::result::Result<T, OperationError>;

impl From<StoreError> for OperationError {
    fn from(error: StoreError) -> Self {
        let message = error
            .to_string()
            .trim_start_matches("shiponce: ")
            .to_owned();
        match error.code().as_deref() {
            Some("P0002") => Self::NotFound(message),
            Some("23505") => Self::Conflict(message),
            // Postgres's class for bad data, which includes a NUL in text.
            Some(code) if code.starts_with("22") || code == "54001" => Self::Invalid(message),
            _ => Self::Store(error),
        }
    }
}

impl OperationError {
    pub(crate) fn status(&self) -> StatusCode {
        match self {
            Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Conflict(_) => StatusCode::CONFLICT,
            Self::Store(error) => match error.fault() {
                Fault::Unavailable | Fault::Contended => StatusCode::SERVICE_UNAVAILABLE,
                Fault::Refused => StatusCode::INTERNAL_SERVER_ERROR,
            },
        }
    }
}
