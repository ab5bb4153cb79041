//! Changing every row that a filter matches.
//!
//! A bulk change walks the rows oldest first, a step to a transaction, so that it holds few locks and
//! can be interrupted. It stops at the rows that existed when it began.

use std::collections::BTreeMap;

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
    /// Filled in by the actions on a queue, which may hold every tenant's messages.
    #[serde(skip)]
    pub by_tenant: BTreeMap<String, u64>,
}

impl Changed {
    pub(crate) fn new(changed: u64, dry_run: bool) -> Self {
        Self {
            changed,
            dry_run,
            skipped: Vec::new(),
            by_tenant: BTreeMap::new(),
        }
    }

    /// Counts one change for each of these tenants.
    pub(crate) fn add(&mut self, tenants: impl IntoIterator<Item = String>) {
        for tenant in tenants {
            self.changed += 1;
            *self.by_tenant.entry(tenant).or_default() += 1;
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
