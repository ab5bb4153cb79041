//! The Postgres client: connecting, transactions with deadlines, and migrating.
//!
//! A feature's SQL is in that feature's crate. There, a function that takes a [`Tx`] is one step of
//! its caller's transaction. One that takes the [`Database`] is a transaction of its own, unless it
//! returns the `Tx`.

pub mod audit;
pub mod columns;
mod database;
mod error;
mod functions;
pub mod indexes;
pub mod readiness;
mod rehearsal;
pub mod schema;
mod transaction;

pub use database::Database;
pub use error::{DatabaseError, Fault};
pub use transaction::{Limits, Prepared, Tx};

pub type Result<T, E = DatabaseError> = std::result::Result<T, E>;
pub use crate::rehearsal::Rehearsal;
