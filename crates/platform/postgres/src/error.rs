//! What went wrong in the database, classified once.

use shiponce_domain::{InvalidName, UnknownWord};
use sqlx::{
    migrate::MigrateError,
    postgres::{PgDatabaseError, PgSeverity},
};

const LOCK_NOT_AVAILABLE: &str = "55P03";
const QUERY_CANCELED: &str = "57014";
/// As a rule, a write on a server that has become a standby.
const READ_ONLY_TRANSACTION: &str = "25006";
const NO_SUCH_SCHEMA: &str = "3F000";
const NO_SUCH_TABLE: &str = "42P01";
const NO_SUCH_FUNCTION: &str = "42883";
// These two are raised by `shiponce.require_schema`.
const NEWER_SCHEMA: &str = "SO001";
const OLDER_SCHEMA: &str = "SO002";

// A code's class is its first two characters.
/// A deadlock or a serialization failure.
const ROLLBACK_CLASS: &str = "40";
const PASSING_CLASSES: [&str; 4] = [
    "08", // The connection failed.
    "53", // The server is short of disk, memory or connections.
    "57", // An operator stepped in.
    "58", // The server's own system failed.
];

#[derive(Debug, thiserror::Error)]
pub enum DatabaseError {
    #[error("{}", describe(.0))]
    Sql(sqlx::Error),
    #[error("the schema is missing or older than this program: run `shiponce migrate`")]
    NotMigrated,
    #[error("the schema is newer than this program, so it takes no work: upgrade shiponce")]
    NewerSchema,
    /// It never quotes the URL, which holds a password.
    #[error("{0}")]
    InvalidUrl(String),
    #[error("a row was pruned while it was in use")]
    Pruned,
    #[error("these rows are too large to be loaded together")]
    TooLarge,
    #[error("Postgres is read-only: it is a standby, or `default_transaction_read_only` is on")]
    ReadOnly,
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
    /// The connection is lost, or none can be had.
    Unavailable,
    /// Another transaction was in the way. The same work will succeed later.
    Contended,
    /// The database objects to this work, say through the shop's trigger.
    Refused,
}

impl DatabaseError {
    pub fn fault(&self) -> Fault {
        match self {
            Self::Sql(error) => fault_of(error),
            Self::NotMigrated | Self::NewerSchema | Self::ReadOnly => Fault::Unavailable,
            Self::Migration(
                MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _),
            ) => fault_of(error),
            Self::Pruned => Fault::Contended,
            Self::InvalidUrl(_)
            | Self::TooLarge
            | Self::Unreadable(_)
            | Self::Migration(_)
            | Self::GaveUp(_) => Fault::Refused,
        }
    }

    /// Whether it is worth a caller's while to ask again. A refusal's code may say so: that of a
    /// standby, a connection, resources, an operator or the system.
    pub fn may_pass(&self) -> bool {
        if matches!(self, Self::NewerSchema) {
            return false;
        }
        let is_passing = |code: String| {
            code == READ_ONLY_TRANSACTION
                || PASSING_CLASSES.iter().any(|class| code.starts_with(class))
        };
        self.fault() != Fault::Refused || self.code().is_some_and(is_passing)
    }

    pub fn is_lock_timeout(&self) -> bool {
        self.code().as_deref() == Some(LOCK_NOT_AVAILABLE)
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

/// A shop's trigger can raise any code, so none is taken to mean that Postgres is away.
fn fault_of(error: &sqlx::Error) -> Fault {
    let answer = match error {
        sqlx::Error::Database(answer) => answer.downcast_ref::<PgDatabaseError>(),
        sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) | sqlx::Error::Encode(_) => {
            return Fault::Refused;
        }
        _ => return Fault::Unavailable,
    };
    let ends_connection = matches!(answer.severity(), PgSeverity::Fatal | PgSeverity::Panic);
    // Postgres names the routine that raised each error.
    let is_from_pooler = answer.routine().is_none();
    match answer.code() {
        _ if ends_connection || is_from_pooler => Fault::Unavailable,
        LOCK_NOT_AVAILABLE | QUERY_CANCELED => Fault::Contended,
        code if code.starts_with(ROLLBACK_CLASS) => Fault::Contended,
        _ => Fault::Refused,
    }
}

/// Whether a new connection may do better. After a failover, the name may lead to another server.
pub(crate) fn calls_for_new_connection(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|answer| answer.code());
    fault_of(error) == Fault::Unavailable || code.as_deref() == Some(READ_ONLY_TRANSACTION)
}

fn describe(error: &sqlx::Error) -> String {
    match error {
        // Without the detail, which may quote a row.
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::Io(error) => format!("cannot reach Postgres: {error}"),
        other => other.to_string(),
    }
}

impl From<sqlx::Error> for DatabaseError {
    fn from(error: sqlx::Error) -> Self {
        let Some(answer) = error.as_database_error() else {
            return Self::Sql(error);
        };
        match answer.code().as_deref() {
            Some(NEWER_SCHEMA) => Self::NewerSchema,
            Some(OLDER_SCHEMA) => Self::NotMigrated,
            _ if lacks_our_schema(answer) => Self::NotMigrated,
            _ => Self::Sql(error),
        }
    }
}

/// Postgres names what is missing only in the text. The shop's trigger can misspell one of our names,
/// and its error then says in which function.
fn lacks_our_schema(error: &(dyn sqlx::error::DatabaseError + 'static)) -> bool {
    let name = match error.code().as_deref() {
        Some(NO_SUCH_SCHEMA) => "\"shiponce\"",
        Some(NO_SUCH_TABLE) => "\"shiponce.",
        Some(NO_SUCH_FUNCTION) => " shiponce.",
        _ => return false,
    };
    let is_own_statement = error.downcast_ref::<PgDatabaseError>().r#where().is_none();
    is_own_statement && error.message().contains(name)
}

impl From<UnknownWord> for DatabaseError {
    fn from(error: UnknownWord) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl From<InvalidName> for DatabaseError {
    fn from(error: InvalidName) -> Self {
        Self::Unreadable(format!("a name that {error}"))
    }
}
