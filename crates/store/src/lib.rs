//! Every line of shiponce's SQL, a file per subject.
//!
//! A function that takes a [`Tx`] is one step of its caller's transaction. One that takes the
//! [`Database`] is a transaction of its own, unless it returns the `Tx`.

pub mod backfill;
mod columns;
mod database;
mod dialer;
pub mod duties;
pub mod endpoints;
mod error;
pub mod forwards;
mod functions;
pub mod indexes;
pub mod ledger;
pub mod modes;
pub mod operator;
pub mod outbox;
pub mod posts;
pub mod processes;
pub mod queues;
pub mod readiness;
pub mod receipts;
pub mod reconciling;
pub mod retry;
pub mod schema;
pub mod sent_forms;
pub mod tokens;
pub mod trace;
mod transaction;
pub mod unaccepted;
pub mod watches;
mod wire;

pub use database::Database;
pub use error::{Fault, StoreError};
pub use transaction::{Limits, Tx};

pub type Result<T, E = StoreError> = std::result::Result<T, E>;
