//! Why a step that needs both the broker and Postgres failed.

use shiponce_broker::BrokerError;
use shiponce_postgres::DatabaseError;

#[derive(Debug, thiserror::Error)]
pub enum RelayError {
    #[error(transparent)]
    Broker(#[from] BrokerError),
    #[error(transparent)]
    Database(#[from] DatabaseError),
    #[error("the broker is no longer the one that this database publishes to")]
    LostDestination,
    #[error(
        "this database publishes to another of AMQP_URL's addresses, and this one is not of that cluster"
    )]
    StrayNode,
}

impl From<sqlx::Error> for RelayError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error.into())
    }
}
