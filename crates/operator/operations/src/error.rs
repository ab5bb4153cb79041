//! Why an operation did not happen.
//!
//! The shop's SQL functions refuse bad input with an SQLSTATE, which decides the variant here.

use shiponce_broker::BrokerError;
use shiponce_postgres::DatabaseError;

const NO_DATA_FOUND: &str = "P0002";
const UNIQUE_VIOLATION: &str = "23505";
/// Bad data of any kind, which includes a NUL in text.
const DATA_EXCEPTION_CLASS: &str = "22";
const NESTED_TOO_DEEPLY: &str = "54001";

#[derive(Debug, thiserror::Error)]
pub enum OperationError {
    #[error("{0}")]
    Invalid(String),
    /// The caller's rights do not reach this far.
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    /// The request is sound, but not in the present state.
    #[error("{0}")]
    Conflict(String),
    #[error(transparent)]
    Store(DatabaseError),
    #[error(transparent)]
    Broker(#[from] BrokerError),
}

pub type Result<T> = std::result::Result<T, OperationError>;

/// Whether a look-up found what it asked for. A failure to look is not a no.
pub fn exists<T>(found: Result<T>) -> Result<bool> {
    match found {
        Ok(_) => Ok(true),
        Err(OperationError::NotFound(_)) => Ok(false),
        Err(error) => Err(error),
    }
}

impl From<DatabaseError> for OperationError {
    fn from(error: DatabaseError) -> Self {
        let message = error
            .to_string()
            .trim_start_matches("shiponce: ")
            .to_owned();
        match error.code().as_deref() {
            Some(NO_DATA_FOUND) => Self::NotFound(message),
            Some(UNIQUE_VIOLATION) => Self::Conflict(message),
            Some(code) if code.starts_with(DATA_EXCEPTION_CLASS) || code == NESTED_TOO_DEEPLY => {
                Self::Invalid(message)
            }
            _ => Self::Store(error),
        }
    }
}

impl From<sqlx::Error> for OperationError {
    fn from(error: sqlx::Error) -> Self {
        DatabaseError::from(error).into()
    }
}
