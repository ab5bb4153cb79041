//! Why a gateway could not be asked, or its answer not recorded. No message holds a key.

use shiponce_postgres::DatabaseError;

#[derive(Debug, thiserror::Error)]
pub enum AskError {
    /// The gateway's own words are left out, because they may quote the key.
    #[error("the gateway refuses the key for {0}; check `api`, and what the key may read")]
    BadKey(String),
    #[error("cannot reach the gateway: {0}")]
    Unreachable(String),
    #[error("the gateway's rate limit did not let up")]
    RateLimited,
    #[error("{what}: the gateway answered {answer}")]
    Failed { what: String, answer: String },
    #[error("the gateway's answer is not as expected: {0}")]
    Unexpected(String),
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
            Self::Failed { .. } | Self::Unexpected(_) => true,
            Self::BadKey(_)
            | Self::Unreachable(_)
            | Self::RateLimited
            | Self::NotRecorded
            | Self::Store(_) => false,
        }
    }
}
