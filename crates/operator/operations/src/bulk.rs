//! Changing every row that a filter matches.
//!
//! A bulk change walks the rows oldest first, a step to a transaction, so that it holds few locks and
//! can be interrupted. It stops at the rows that existed when it began.

use serde::Serialize;
use utoipa::ToSchema;

use crate::paging::Window;

/// How many rows one transaction takes.
const STEP: i64 = 1000;
const MAX_SKIPPED: usize = 1000;

pub struct Bulk<Change, Filter> {
    pub change: Change,
    pub filter: Filter,
    /// Only count the rows.
    pub dry_run: bool,
}

/// What a bulk change did, or would do.
#[derive(Debug, Serialize, ToSchema)]
pub struct Changed {
    pub changed: u64,
    pub dry_run: bool,
    /// The first thousand messages that were not sent again, because their orders have been revoked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
}

impl Changed {
    pub(crate) fn new(changed: u64, dry_run: bool) -> Self {
        Self {
            changed,
            dry_run,
            skipped: Vec::new(),
        }
    }

    pub(crate) fn skip(&mut self, message_ids: Vec<String>) {
        self.skipped.extend(message_ids);
        self.skipped.truncate(MAX_SKIPPED);
    }
}

pub(crate) fn step_after(past: Option<i64>) -> Window {
    Window {
        past,
        is_oldest_first: true,
        limit: STEP,
    }
}
