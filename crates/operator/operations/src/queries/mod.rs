//! What operators read and change.
//!
//! Postgres gives ids and states as text. Each query parses them into the domain's types before it
//! returns, so a value that this version does not know is an error here and nowhere later. Filters
//! stay text: one that names no possible id simply matches nothing.

pub mod actions;
pub mod amounts;
pub mod erase;
pub mod health;
pub mod history;
pub mod installation;
pub mod liveness;
pub mod messages;
pub mod orders;
pub mod prune;
pub mod receipts;
pub mod reports;
pub mod reviews;
pub mod search;
pub mod shipments;
pub mod shop;
pub mod unjudged;

/// A stretch of a table, by id.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The last id of the previous window.
    pub past: Option<i64>,
    pub is_oldest_first: bool,
    pub limit: i64,
}

pub mod backfill;
pub mod checks;
pub mod posts;
pub mod tokens;
pub mod unaccepted;
pub mod watches;
