//! Lists, a page at a time.
//!
//! A query asks for one row more than the page holds. If that row comes, there is a next page.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

const DEFAULT_PAGE: i64 = 50;
pub(crate) const MAX_PAGE: i64 = 1000;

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

/// The rows that one query takes, by id.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    /// The last id of the previous window.
    pub past: Option<i64>,
    pub is_oldest_first: bool,
    pub limit: i64,
}

impl Paging {
    pub fn first(limit: i64) -> Self {
        Self {
            after: None,
            limit: Some(limit),
        }
    }

    pub(crate) fn size(self) -> i64 {
        self.limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE)
    }

    /// The page's rows, newest first, and one row more to tell whether the page is the last.
    pub(crate) fn window(self) -> Window {
        Window {
            past: self.after,
            is_oldest_first: false,
            limit: self.size() + 1,
        }
    }

    /// For rows with no serial number, `after` is how many came before.
    pub(crate) fn skip(self) -> i64 {
        self.after.unwrap_or_default().max(0)
    }

    pub(crate) fn page_by_count<T>(self, items: Vec<T>) -> Page<T> {
        self.page(items, |_| self.skip().saturating_add(self.size()))
    }

    pub(crate) fn page<T>(self, mut items: Vec<T>, position: impl Fn(&T) -> i64) -> Page<T> {
        let has_more = items.len() as i64 > self.size();
        items.truncate(self.size() as usize);
        let next = if has_more {
            items.last().map(position)
        } else {
            None
        };
        Page { items, next }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_extra_row_is_dropped_and_tells_of_a_next_page() {
        let paging = Paging::first(2);
        assert_eq!(paging.window().limit, 3);
        let page = paging.page(vec![9, 7, 4], |id| *id);
        assert_eq!(page.items, [9, 7]);
        assert_eq!(page.next, Some(7));
    }

    #[test]
    fn a_page_that_is_exactly_full_is_the_last() {
        assert_eq!(Paging::first(2).page(vec![9, 7], |id| *id).next, None);
    }

    #[test]
    fn a_size_out_of_range_is_brought_into_it() {
        assert_eq!(Paging::default().size(), 50);
        assert_eq!(Paging::first(-1).size(), 1);
        assert_eq!(Paging::first(i64::MAX).size(), 1000);
    }
}
