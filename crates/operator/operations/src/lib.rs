//! What an operator can do, written once for the API, the console and the command line.
//!
//! An operation takes the database and plain values and returns plain values. It knows no HTTP and
//! prints nothing. A change is recorded, with its [`Actor`], in the transaction that makes it.
//!
//! The types here are the public JSON of both the API and `--json`, and their doc comments are the
//! text of the OpenAPI document. Each is filled field by field from a row of the store, so that a
//! change to a table cannot change the JSON by accident.

pub mod acknowledgements;
pub mod actions;
pub mod amounts;
pub mod archive;
mod bulk;
pub mod check;
pub mod doctor;
pub mod endpoints;
pub mod erase;
mod error;
pub mod liveness;
pub mod modes;
pub mod order_list;
pub mod orders;
pub mod outbox;
mod packed;
mod paging;
pub mod prune;
pub mod queries;
pub mod queues;
pub mod readings;
pub mod receipts;
pub mod redact;
pub mod reports;
pub mod reviews;
mod rights;
pub mod search;
pub mod shadow;
pub mod shipments;
pub mod shop;
pub mod signature_failures;
pub mod spreadsheet;
pub mod status;
pub mod tail;
pub mod text;
pub mod timeline;
pub mod tokens;
pub mod unaccepted;
pub mod unjudged;
pub mod wording;

pub use shiponce_postgres::audit::Actor;

pub use crate::{
    bulk::{Bulk, Changed},
    error::{OperationError, Result, exists},
    packed::Packed,
    paging::{Page, Paging},
    rights::{Rights, Role},
};

/// Turns the store's rows into their public types.
fn convert<Row, T: From<Row>>(rows: Vec<Row>) -> Vec<T> {
    rows.into_iter().map(T::from).collect()
}
