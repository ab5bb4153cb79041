//! What an erasure tells its caller.

use std::collections::BTreeSet;

use serde::Serialize;
use shiponce_postgres::DatabaseError;
use utoipa::ToSchema;

use super::rows::RowKind;
use crate::{OperationError, retention::archive::ArchiveError};

/// What was erased, or would be.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Erased {
    pub orders: u64,
    pub receipts: u64,
    pub messages: u64,
    pub archived: u64,
    /// Operators' notes, and the texts of errors.
    pub notes: u64,
    pub dry_run: bool,
    /// Each order that loses its metadata, a receipt or a message.
    #[schema(value_type = Vec<AffectedOrder>)]
    pub affected_orders: BTreeSet<AffectedOrder>,
    /// The first thousand rows that are still needed. Finish them, and erase again.
    pub skipped: Vec<Skipped>,
    pub skipped_count: u64,
    /// Where the data may still be.
    pub out_of_reach: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
pub struct AffectedOrder {
    pub tenant: String,
    pub reference: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Skipped {
    /// `order`, `receipt` or `message`.
    #[schema(value_type = String)]
    pub kind: RowKind,
    pub tenant: String,
    pub id: String,
    pub reason: String,
}

#[derive(Debug, thiserror::Error)]
pub enum EraseError {
    #[error(transparent)]
    Operation(#[from] OperationError),
    #[error(transparent)]
    Archive(#[from] ArchiveError),
}

impl From<DatabaseError> for EraseError {
    fn from(error: DatabaseError) -> Self {
        Self::Operation(error.into())
    }
}
