//! What every list has: a table, filters by time, and pages.

use maud::{Markup, html};

use crate::console::{html::fields::Field, params::Params};

pub const PAGE_ROWS: i64 = 50;

pub struct Rows {
    /// Empty where nothing matches.
    pub table: Markup,
    /// The `after` of the next page.
    pub next: Option<String>,
}

impl Rows {
    pub fn new(table: Markup, next: Option<impl ToString>) -> Self {
        Self {
            table,
            next: next.map(|next| next.to_string()),
        }
    }
}

pub fn pager(path: &str, params: &Params, next: Option<String>) -> Markup {
    let page_after = |after: &str| params.clone().with("after", after).href(path);
    html! {
        .buttons.pager {
            @if params.text("after").is_some() { a.button href=(page_after("")) { "First page" } }
            @if let Some(next) = next { a.button rel="next" href=(page_after(&next)) { "Next page" } }
        }
    }
}

pub fn period() -> [Field; 2] {
    [
        Field::time("since", "From (UTC)"),
        Field::time("until", "Before (UTC)"),
    ]
}
