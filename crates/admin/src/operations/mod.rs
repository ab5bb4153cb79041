//! Each thing that an operator can do. Every change is recorded in its own transaction.

pub mod modes;
pub mod orders;
pub mod outbox;
pub mod receipts;
pub mod reports;
pub mod shadow;
pub mod timeline;

use serde::{Deserialize, Serialize};
use shiponce_store::operator::Window;
use utoipa::{IntoParams, ToSchema};

/// How many rows a bulk change takes in one transaction.
const BULK_STEP: i64 = 1000;
const MAX_PAGE: i64 = 1000;

#[derive(Clone, Copy, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next` of the previous page.
    pub after: Option<i64>,
    /// From 1 to 1000; 50 by default.
    pub limit: Option<i64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass as `after` for the next page. Null on the last.
    pub next: Option<i64>,
}

/// What a bulk change did, or would do.
#[derive(Debug, Serialize, ToSchema)]
pub struct Changed {
    pub changed: u64,
    pub dry_run: bool,
}

impl Paging {
    pub fn first(limit: i64) -> Self {
        Self {
            after: None,
            limit: Some(limit),
        }
    }

    fn size(self) -> i64 {
        self.limit.unwrap_or(50).clamp(1, MAX_PAGE)
    }

    /// Newest first, with one row more than a page to tell whether it is the last.
    pub(crate) fn window(self) -> Window {
        Window {
            past: self.after,
            is_oldest_first: false,
            limit: self.size() + 1,
        }
    }

    pub(crate) fn page<T>(self, mut items: Vec<T>, position: impl Fn(&T) -> i64) -> Page<T> {
        let has_more = items.len() as i64 > self.size();
        items.truncate(self.size() as usize);
        Page {
            next: items.last().filter(|_| has_more).map(position),
            items,
        }
    }
}

fn bulk_window(past: Option<i64>) -> Window {
    Window {
        past,
        is_oldest_first: true,
        limit: BULK_STEP,
    }
}
