//! How long a transaction's statements may take, and the settings that tell the server so.

use std::time::Duration;

/// A frozen process loses its locks after this long.
const IDLE_LIMIT: Duration = Duration::from_secs(20);
/// How much longer than a statement's limit to wait, so that the server's own error comes first.
const ANSWER_MARGIN: Duration = Duration::from_secs(3);

/// Dropping a future cancels no statement, so the server is told each limit too.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub statement: Duration,
    pub lock: Duration,
    /// Allows only index scans, for a table whose statistics lag behind a sudden backlog.
    pub pins_plans: bool,
}

impl Limits {
    /// For a step of a loop that will come round again.
    pub const BRIEF: Self = Self {
        statement: Duration::from_secs(5),
        lock: Duration::from_secs(1),
        pins_plans: false,
    };
    /// For what a person asked for and waits on, and for a statement whose work grows with a table.
    pub const PATIENT: Self = Self {
        statement: Duration::from_secs(120),
        lock: Duration::from_secs(5),
        ..Self::BRIEF
    };

    /// How long to wait for the server before giving up on the connection.
    pub(crate) fn answer(self) -> Duration {
        self.statement + ANSWER_MARGIN
    }

    /// The statements that follow `begin`. Each setting ends with the transaction.
    pub(super) fn settings(self) -> String {
        let statement = self.statement.as_millis();
        let lock = self.lock.as_millis();
        let idle = IDLE_LIMIT.as_millis();
        let pins =
            "set local enable_seqscan = off; set local enable_bitmapscan = off; set local enable_sort = off;
                    set local enable_hashjoin = off; set local enable_mergejoin = off";
        format!(
            "set local statement_timeout = {statement};
             set local lock_timeout = {lock}; set local idle_in_transaction_session_timeout = {idle};
             set local tcp_user_timeout = {idle}; set local jit = off; {}",
            if self.pins_plans { pins } else { "" }
        )
    }
}
