//! The endpoints that are kept in the database, with their secrets encrypted.
//!
//! `vault` seals bytes, `sealed` turns an endpoint's table into a row and back, and `follow` keeps a
//! process's endpoints up to date. No stored field is ever looked up as `env:` or `file:`.

mod follow;
mod listing;
pub mod modes;
pub mod queries;
mod sealed;
mod vault;

pub use crate::{
    follow::{Catalog, Entry, Name, follow, read_all},
    listing::{secrets_of, served},
    sealed::{Keys, open, seal},
    vault::{KEY_VARIABLE, Vault, VaultError},
};
