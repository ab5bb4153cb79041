//! What every list has: a table, filters by time, and pages.
//!
//! A page begins after a cursor, which only leads forwards. So its address also holds the cursors of the pages
//! before it, and how many rows those had.

use maud::{Markup, html};
use shiponce_operations::{Page, Paging, Result};

use crate::console::{html::fields::Field, params::Params};

pub const PAGE_ROWS: i64 = 50;
/// A total counts at most so many rows from the page's first on.
pub const MAX_COUNTED: i64 = 1000;
const MAX_TRAIL: usize = 30;
/// Stands in the trail for the first page, which has no cursor.
const START: &str = "-";

pub struct Rows {
    /// Empty where nothing matches.
    pub table: Markup,
    pub pager: Pager,
}

#[derive(Default)]
pub struct Pager {
    pub shown: usize,
    /// The `after` of the next page.
    pub next: Option<String>,
    /// How many rows this page and the later ones have. Absent if that is over `MAX_COUNTED`.
    pub remaining: Option<usize>,
}

/// Reads the page that the address names.
pub async fn fetch<T, List>(
    params: &Params,
    count: i64,
    list: impl Fn(Paging) -> List,
) -> Result<(Vec<T>, Pager)>
where
    List: Future<Output = Result<Page<T>>>,
{
    let page = list(params.paging(count)?).await?;
    let mut remaining = Some(page.items.len());
    if page.next.is_some() && count == PAGE_ROWS {
        let all = list(params.paging(MAX_COUNTED)?).await?;
        remaining = all.next.is_none().then_some(all.items.len());
    }
    let pager = Pager {
        shown: page.items.len(),
        next: page.next.map(|next| next.to_string()),
        remaining,
    };
    Ok((page.items, pager))
}

pub fn first_page(params: &Params) -> Params {
    params
        .clone()
        .without("after")
        .without("trail")
        .without("skipped")
}

impl Pager {
    pub fn render(&self, path: &str, params: &Params) -> Markup {
        let after = params.text("after");
        let skipped: usize = params
            .text("skipped")
            .and_then(|count| count.parse::<u32>().ok())
            .unwrap_or_default() as usize;
        let trail: Vec<&str> = params
            .text("trail")
            .unwrap_or_default()
            .split_whitespace()
            .collect();
        let page = |after: &str, trail: &[&str], skipped: usize| {
            if after == START {
                return first_page(params).href(path);
            }
            let trail = trail[trail.len().saturating_sub(MAX_TRAIL)..].join(" ");
            params
                .clone()
                .with("after", after)
                .with("trail", &trail)
                .with("skipped", &skipped.to_string())
                .href(path)
        };
        let longer_trail = [&trail[..], &[after.unwrap_or(START)]].concat();
        html! {
            .buttons.pager {
                @if self.shown > 0 {
                    span.muted {
                        (skipped + 1) " to " (skipped + self.shown) " of "
                        @match self.remaining {
                            Some(remaining) => (skipped + remaining),
                            None => { "over " (skipped + MAX_COUNTED as usize) }
                        }
                    }
                }
                @if after.is_some() { a.button href=(page(START, &[], 0)) { "First page" } }
                @if let Some((previous, rest)) = trail.split_last() {
                    a.button rel="prev" href=(page(previous, rest, skipped.saturating_sub(PAGE_ROWS as usize))) { "Previous page" }
                }
                @if let Some(next) = &self.next {
                    a.button rel="next" href=(page(next, &longer_trail, skipped + self.shown)) { "Next page" }
                }
            }
        }
    }
}

pub fn period() -> [Field; 2] {
    [
        Field::time("since", "From (UTC)"),
        Field::time("until", "Before (UTC)"),
    ]
}
