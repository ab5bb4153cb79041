//! The endpoints that are kept in the database, with their secrets encrypted.
//!
//! `vault` seals bytes, `sealed` turns an endpoint's settings into a row and back, and `follow` keeps up
//! with changes. No stored field is ever looked up as `env:` or `file:`.

mod follow;
mod rows;
mod sealed;
mod vault;

pub(crate) use self::follow::follow;
pub use self::{
    follow::read_all,
    rows::{Row, changed_since, get, latest_version, lock, put},
    sealed::{open, seal},
    vault::{KEY_VARIABLE, Vault, VaultError},
};
