//! The endpoints: those in the settings file, those in the database, their secrets and their modes.
//!
//! An endpoint is written as an `EndpointSettings`, and built into an `Endpoint`. The [`Catalog`] holds every
//! endpoint that a process has, and is replaced when the `file` or a `stored` endpoint changes. The `listing`
//! tells the database of them, without their secrets, for commands that have no settings file.

mod catalog;
pub mod file;
pub mod listing;
pub mod modes;
pub mod processes;
pub mod redact;
pub mod stored;

pub use crate::catalog::{Catalog, Catalogs, Entry, Secrets};
