//! Why a file, or one cell of it, cannot be used.

use shiponce_postgres::DatabaseError;

use crate::error::AskError;

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("{0}")]
    File(String),
    #[error("row {number}: {cause}")]
    Row { number: u64, cause: String },
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Output(std::io::Error),
    #[error(transparent)]
    Store(#[from] DatabaseError),
    #[error(transparent)]
    Recording(#[from] AskError),
}

/// Why a cell cannot be read.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum CellError {
    Wrong(String),
    /// The cell has two readings, and a later row may show which is meant.
    Unclear(String),
}
