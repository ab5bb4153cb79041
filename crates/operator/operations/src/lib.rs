//! What an operator can do, written once for the API, the console and the command line.
//!
//! An operation takes the database and plain values and returns plain values. It knows no HTTP and
//! prints nothing. A change is recorded, with its [`Actor`], in the transaction that makes it.
//!
//! Each subject holds its own SQL, and queries straight into the type that it returns. Those types
//! are the public JSON of both the API and `--json`, and their doc comments are the text of the
//! OpenAPI document, which a snapshot keeps steady. A column that is read as one of the domain's types
//! is checked there, so a value that this version does not know is an error at once. A filter stays
//! text: one that names no possible id matches nothing.

pub mod audit_log;
pub mod backfill;
mod bulk;
pub mod doctor;
pub mod endpoints;
mod error;
pub mod health;
pub mod orders;
pub mod outbox;
mod paging;
pub mod problems;
pub mod queues;
pub mod receipts;
pub mod recovery;
pub mod reports;
pub mod retention;
pub mod search;
pub mod text;
pub mod tokens;

pub use shiponce_endpoints::redact;
pub use shiponce_postgres::audit::Actor;

pub use crate::{
    bulk::{Bulk, Changed},
    error::{OperationError, Result, exists},
    paging::{Page, Paging},
    tokens::rights::{Rights, Role},
};
