//! The outbox, as the relay works through it. The SQL is in `migrations/functions/relay.sql`.
//!
//! `claim` locks rows with `SKIP LOCKED`, and they stay locked until `settle` commits what became of
//! them. That needs no lease, and frees a killed relay's rows at once.

mod claim;
mod row;
mod settle;
mod waiting;

use std::{fmt::Write, time::Duration};

use shiponce_postgres::Limits;

pub use self::{
    claim::{Peek, claim, peek},
    row::Row,
    settle::{RowUpdate, settle, settle_again},
    waiting::{release_due, release_held, set_aside},
};

const LIMITS: Limits = Limits {
    statement: Duration::from_secs(10),
    ..Limits::BRIEF
};

/// An array for a statement that has no parameters.
fn array_literal(numbers: impl IntoIterator<Item = i64>) -> String {
    let mut items = String::new();
    for number in numbers {
        let _ = write!(items, "{number},");
    }
    format!("{{{}}}", items.trim_end_matches(','))
}
