//! What operators read and change. These rows are also the API's JSON, so words stay plain text.

pub mod actions;
pub mod capture;
pub mod drill;
pub mod health;
pub mod history;
pub mod messages;
pub mod orders;
pub mod prune;
pub mod receipts;
pub mod reports;

/// A stretch of a table, by id.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The last id of the previous window.
    pub past: Option<i64>,
    pub is_oldest_first: bool,
    pub limit: i64,
}
