//! The files that [`prune`](super::prune) writes: gzipped JSON Lines, one row to a line.
//!
//! A file is written under a hidden name, synced and then renamed, so a file with the archive's suffix
//! is always whole. There is no index: a search reads every file, and holds one line at a time.

pub(crate) mod files;
mod row;
mod search;

use std::{io, path::PathBuf};

use serde::{Deserialize, Serialize};
use shiponce_domain::DamagedBody;

pub use self::{row::Row, search::Search};

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("cannot create {}", .0.display())]
    Create(PathBuf, #[source] io::Error),
    #[error("cannot write the archive, so these rows were kept")]
    Write(#[source] io::Error),
    #[error("cannot read {}", .0.display())]
    Read(PathBuf, #[source] io::Error),
    #[error("{} is damaged", .0.display())]
    Damaged(PathBuf, #[source] io::Error),
    #[error("cannot write {} again, so it is as it was", .0.display())]
    Rewrite(PathBuf, #[source] io::Error),
    #[error("{} is in use by `prune` or `erase`; try again when that has ended", .0.display())]
    InUse(PathBuf),
    #[error("that body has been erased")]
    Erased,
    #[error(transparent)]
    Body(#[from] DamagedBody),
    #[error("{0} archived bodies have this id; `archive search --json` prints each")]
    NotOneBody(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Receipt,
    Message,
}
