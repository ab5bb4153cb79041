//! Why a gateway could not be asked, or its answer not recorded. No message holds a key.

use shiponce_gateways::api::ApiError;
use shiponce_postgres::DatabaseError;

#[derive(Debug, thiserror::Error)]
pub enum AskError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("what was found could not be recorded in time")]
    NotRecorded,
    #[error(transparent)]
    Store(#[from] DatabaseError),
}

pub type Result<T, E = AskError> = std::result::Result<T, E>;

impl AskError {
    /// Whether other payments may still be read.
    pub(crate) fn may_concern_one_payment(&self) -> bool {
        match self {
            Self::Api(error) => error.may_concern_one_payment(),
            Self::NotRecorded | Self::Store(_) => false,
        }
    }
}

/// Lets an error of ours pass through a gateway's paging code.
impl From<AskError> for ApiError {
    fn from(error: AskError) -> Self {
        match error {
            AskError::Api(error) => error,
            AskError::NotRecorded | AskError::Store(_) => Self::Local(error.into()),
        }
    }
}
