//! The lists. Each has filters and pages, and its first rows can stand on another page.

mod actions;
pub(super) mod endpoints;
pub(super) mod messages;
pub(super) mod orders;
pub(super) mod queues;
pub(super) mod receipts;
pub(super) mod reviews;
mod stalled;

use axum::{Router, extract::State, routing::get};
use maud::{Markup, html};
use shiponce_operations::Result;
use strum::{IntoStaticStr, VariantArray};

use super::{
    failure::PageResult, fields::Field, layout, params::Params, remedies, session::Session,
};
use crate::Admin;

pub(super) const PAGE_ROWS: i64 = 50;

/// Each is spelled as its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub(super) enum List {
    #[strum(serialize = "/orders")]
    Orders,
    #[strum(serialize = "/reviews")]
    Reviews,
    #[strum(serialize = "/receipts")]
    Receipts,
    #[strum(serialize = "/messages")]
    Messages,
    #[strum(serialize = "/actions")]
    Actions,
    #[strum(serialize = "/unaccepted")]
    Unaccepted,
    #[strum(serialize = "/unjudged")]
    Unjudged,
    #[strum(serialize = "/queues")]
    Queues,
    #[strum(serialize = "/endpoints")]
    Endpoints,
}

/// Which rows are wanted.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub admin: &'a Admin,
    pub session: &'a Session,
    pub params: &'a Params,
    pub count: i64,
}

pub(super) struct Rows {
    /// Empty where nothing matches.
    pub table: Markup,
    /// The `after` of the next page.
    pub next: Option<String>,
}

impl Rows {
    fn new(table: Markup, next: Option<impl ToString>) -> Self {
        Self {
            table,
            next: next.map(|next| next.to_string()),
        }
    }
}

impl List {
    fn title(self) -> &'static str {
        match self {
            Self::Orders => "Orders",
            Self::Reviews => "Reviews",
            Self::Receipts => "Receipts",
            Self::Messages => "Messages",
            Self::Actions => "Actions",
            Self::Unaccepted => "Orders that the old handler has not accepted",
            Self::Unjudged => "Orders that have not been judged",
            Self::Queues => "Queues",
            Self::Endpoints => "Endpoints",
        }
    }

    /// Besides the tenant.
    fn filters(self) -> Vec<Field> {
        match self {
            Self::Orders => orders::filters(),
            Self::Reviews => reviews::filters(),
            Self::Receipts => receipts::filters(),
            Self::Messages => messages::filters(),
            Self::Actions => actions::filters(),
            Self::Unaccepted | Self::Unjudged | Self::Queues | Self::Endpoints => Vec::new(),
        }
    }

    pub async fn rows(self, wanted: Wanted<'_>) -> Result<Rows> {
        match self {
            Self::Orders => orders::rows(wanted).await,
            Self::Reviews => reviews::rows(wanted).await,
            Self::Receipts => receipts::rows(wanted).await,
            Self::Messages => messages::rows(wanted).await,
            Self::Actions => actions::rows(wanted).await,
            Self::Unaccepted => stalled::unaccepted(wanted).await,
            Self::Unjudged => stalled::unjudged(wanted).await,
            Self::Queues => queues::rows(wanted).await,
            Self::Endpoints => endpoints::rows(wanted).await,
        }
    }
}

pub(super) fn router() -> Router<Admin> {
    let mut router = Router::new();
    for list in List::VARIANTS {
        let handler = |admin, session, params| page(*list, admin, session, params);
        router = router.route(list.into_str(), get(handler));
    }
    router
}

async fn page(list: List, admin: State<Admin>, session: Session, params: Params) -> PageResult {
    let params = params.without("done");
    let wanted = Wanted {
        admin: &admin,
        session: &session,
        params: &params,
        count: PAGE_ROWS,
    };
    let rows = list.rows(wanted).await?;
    let mut filters = list.filters();
    if session.tenant().is_none() {
        filters.insert(0, Field::text("tenant", "Tenant"));
    }
    let content = html! {
        .title {
            h1 { (list.title()) }
            @if list == List::Endpoints { (remedies::endpoint::add_button(&session)) }
        }
        @if !filters.is_empty() {
            form.card.filters action=(list) {
                @for field in &filters { (field.render(Some(&params))) }
                .buttons { button.primary { "Filter" } a.button href=(list) { "Clear" } }
            }
        }
        section.card {
            @if rows.table.0.is_empty() { p.muted { "Nothing matches." } }
            (rows.table)
            (pager(list.into_str(), &params, rows.next))
        }
    };
    Ok(layout::page(&session, list.title(), content))
}

pub(super) fn pager(path: &str, params: &Params, next: Option<String>) -> Markup {
    let page_after = |after: &str| params.clone().with("after", after).href(path);
    html! {
        .buttons.pager {
            @if params.text("after").is_some() { a.button href=(page_after("")) { "First page" } }
            @if let Some(next) = next { a.button rel="next" href=(page_after(&next)) { "Next page" } }
        }
    }
}

fn period() -> [Field; 2] {
    [
        Field::time("since", "From (UTC)"),
        Field::time("until", "Before (UTC)"),
    ]
}
