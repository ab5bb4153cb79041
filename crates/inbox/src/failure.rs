//! Why a message was not applied.
//!
//! An error is classified once, by its type or its SQLSTATE, as it becomes a [`Failure`]. The
//! retry rule sees only the resulting `Remedy`.

use std::{error::Error, fmt};

use crate::message::UNREADABLE;

type Cause = Box<dyn Error + Send + Sync>;

/// How the SQLSTATEs of an outage start.
const OUTAGE_CODES: [&str; 4] = [
    "08",    // a lost connection
    "53",    // a lack of resources
    "57P",   // a shutdown
    "25006", // a primary that has become a standby
];

/// What a handler returns when it cannot apply a message. `?` makes one from any error.
#[derive(Debug)]
pub struct Failure {
    cause: Cause,
    pub(crate) remedy: Remedy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remedy {
    /// The database is away, which is no fault of the message.
    WaitOut,
    Retry,
    DeadLetter,
}

/// The AMQP URL could not be read.
#[derive(Debug, thiserror::Error)]
#[error("the AMQP URL is not amqp://user:password@host:port/vhost, or the same with amqps://")]
pub struct InvalidUrl;

impl Failure {
    /// Try the message again after a wait.
    pub fn retry(cause: impl Into<Cause>) -> Self {
        Self {
            cause: cause.into(),
            remedy: Remedy::Retry,
        }
    }

    /// The message can never be applied. Send it to the dead-letter queue now.
    pub fn poison(cause: impl Into<Cause>) -> Self {
        Self {
            cause: cause.into(),
            remedy: Remedy::DeadLetter,
        }
    }

    pub(crate) fn outage(cause: impl Into<Cause>) -> Self {
        Self {
            cause: cause.into(),
            remedy: Remedy::WaitOut,
        }
    }
}

impl<E: Error + Send + Sync + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        let cause: Cause = Box::new(error);
        match cause.downcast_ref::<sqlx::Error>() {
            Some(error) if is_outage(error) => Self::outage(cause),
            None if cause.is::<serde_json::Error>()
                && cause.to_string().starts_with(UNREADABLE) =>
            {
                Self::poison(cause)
            }
            _ => Self::retry(cause),
        }
    }
}

fn is_outage(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Database(error) => error
            .code()
            .is_some_and(|code| OUTAGE_CODES.iter().any(|class| code.starts_with(class))),
        sqlx::Error::Io(_)
        | sqlx::Error::Tls(_)
        | sqlx::Error::PoolTimedOut
        | sqlx::Error::PoolClosed => true,
        _ => false,
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_classified_by_its_type() {
        let body = r#"{"id":"a","source":"b","type":"order.paid","time":"2026-01-05T10:00:00Z","data":{}}"#;
        let unreadable = crate::Message::parse(body.as_bytes())
            .unwrap()
            .event()
            .unwrap_err();
        assert_eq!(Failure::from(unreadable).remedy, Remedy::DeadLetter);
        let couriers_answer = serde_json::from_str::<u8>("{").unwrap_err();
        assert_eq!(Failure::from(couriers_answer).remedy, Remedy::Retry);
        let away = Failure::from(sqlx::Error::PoolTimedOut);
        assert_eq!(away.remedy, Remedy::WaitOut);
        let no_row = Failure::from(sqlx::Error::RowNotFound);
        assert_eq!(no_row.remedy, Remedy::Retry);
        // Only the database's own I/O is an outage.
        let other_io = Failure::from(std::io::Error::other("no mail server"));
        assert_eq!(other_io.remedy, Remedy::Retry);
    }
}
