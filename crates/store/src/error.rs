//! What went wrong in the database, classified once.

use shiponce_domain::{InvalidName, UnknownWord};
use sqlx::migrate::MigrateError;

const LOCK_NOT_AVAILABLE: &str = "55P03";
const QUERY_CANCELED: &str = "57014";
/// A write on a server that has become a standby.
const READ_ONLY_TRANSACTION: &str = "25006";
const IDLE_IN_TRANSACTION_TIMEOUT: &str = "25P03";
const NO_SUCH_SCHEMA: &str = "3F000";
const NO_SUCH_TABLE: &str = "42P01";
const NO_SUCH_FUNCTION: &str = "42883";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{}", describe(.0))]
    Sql(sqlx::Error),
    #[error("the schema is missing or older than this program: run `shiponce migrate`")]
    NotMigrated,
    #[error("a row was pruned while it was in use")]
    Pruned,
    #[error("the database holds a value that this version cannot read: {0}")]
    Unreadable(String),
    #[error("{0}")]
    Migration(MigrateError),
    /// A wait of `migrate` reached its deadline.
    #[error("{0}")]
    GaveUp(String),
}

/// What may help after an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Nothing can be written for now. A new connection may do better.
    Unavailable,
    /// Another transaction was in the way. The same work will succeed later.
    Contended,
    /// The database objects to this work, say through the shop's trigger.
    Refused,
}

impl StoreError {
    pub fn fault(&self) -> Fault {
        match self {
            Self::Sql(error) => fault_of(error),
            Self::NotMigrated => Fault::Unavailable,
            Self::Migration(
                MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _),
            ) => fault_of(error),
            Self::Pruned => Fault::Contended,
            Self::Unreadable(_) | Self::Migration(_) | Self::GaveUp(_) => Fault::Refused,
        }
    }

    pub fn is_statement_timeout(&self) -> bool {
        self.code().as_deref() == Some(QUERY_CANCELED)
    }

    /// The SQLSTATE, where Postgres itself answered.
    pub fn code(&self) -> Option<String> {
        let Self::Sql(sqlx::Error::Database(error)) = self else {
            return None;
        };
        error.code().map(String::from)
    }
}

pub(crate) fn fault_of(error: &sqlx::Error) -> Fault {
    let code = match error {
        sqlx::Error::Database(error) => error.code().unwrap_or_default(),
        sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) | sqlx::Error::Encode(_) => {
            return Fault::Refused;
        }
        _ => return Fault::Unavailable,
    };
    let class = code.get(..2).unwrap_or_default();
    match (class, code.as_ref()) {
        (_, LOCK_NOT_AVAILABLE | QUERY_CANCELED) => Fault::Contended,
        (_, READ_ONLY_TRANSACTION | IDLE_IN_TRANSACTION_TIMEOUT) => Fault::Unavailable,
        // A deadlock or a serialization failure.
        ("40", _) => Fault::Contended,
        // The connection, the login, the database's name, resources, an operator, or the system.
        ("08" | "28" | "3D" | "53" | "57" | "58", _) => Fault::Unavailable,
        _ => Fault::Refused,
    }
}

fn describe(error: &sqlx::Error) -> String {
    match error {
        // Without the detail, which may quote a row.
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::Io(error) => format!("cannot reach Postgres: {error}"),
        other => other.to_string(),
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        if error.as_database_error().is_some_and(lacks_our_schema) {
            Self::NotMigrated
        } else {
            Self::Sql(error)
        }
    }
}

/// The shop's trigger can raise the same codes, and Postgres names what is missing only in the text.
fn lacks_our_schema(error: &dyn sqlx::error::DatabaseError) -> bool {
    let name = match error.code().as_deref() {
        Some(NO_SUCH_SCHEMA) => "\"shiponce\"",
        Some(NO_SUCH_TABLE) => "\"shiponce.",
        Some(NO_SUCH_FUNCTION) => " shiponce.",
        _ => return false,
    };
    error.message().contains(name)
}

impl From<UnknownWord> for StoreError {
    fn from(error: UnknownWord) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl From<InvalidName> for StoreError {
    fn from(error: InvalidName) -> Self {
        Self::Unreadable(format!("a name that {error}"))
    }
}
