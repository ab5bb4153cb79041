//! Why a gateway could not be asked. No message holds a key.

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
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
    #[error("the gateway's list repeats a page, or is too long; ask for a shorter time")]
    EndlessList,
    #[error(
        "the gateway lists nothing, and knows this order by another id; link that id to the order"
    )]
    Unfindable,
    /// The caller's transport or page handler failed on our side, as when the database is down.
    #[error(transparent)]
    Local(Box<dyn std::error::Error + Send + Sync>),
}

pub(crate) type Result<T, E = ApiError> = std::result::Result<T, E>;

impl ApiError {
    /// Whether other payments may still be read.
    pub fn may_concern_one_payment(&self) -> bool {
        match self {
            Self::Failed { .. } | Self::Unexpected(_) | Self::EndlessList | Self::Unfindable => {
                true
            }
            Self::BadKey(_) | Self::Unreachable(_) | Self::RateLimited | Self::Local(_) => false,
        }
    }

    /// The payment is left for a later pass, because without its refund it would ship.
    pub fn unlisted_refund(payment_id: &str) -> Self {
        Self::Unexpected(format!(
            "{payment_id:?} has a refund that is not listed yet"
        ))
    }
}
