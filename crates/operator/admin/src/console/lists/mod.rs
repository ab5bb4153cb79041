//! The lists. Each has filters and pages, and its first rows can stand on another page.

mod audit_log;
pub(super) mod endpoints;
pub(super) mod messages;
pub(super) mod orders;
pub(super) mod queues;
pub(super) mod receipts;
pub(super) mod reviews;
pub(super) mod rows;
mod stalled;

use axum::{Router, routing::get};
use maud::html;
use shiponce_operations::Result;
use strum::{IntoStaticStr, VariantArray};

use self::rows::{PAGE_ROWS, Rows};
use super::{
    actions,
    error_page::PageResult,
    html::{fields::Field, layout},
    params::Params,
    session::Session,
};
use crate::{
    access::{Allow, READERS},
    state::AppState,
};

/// Each list is spelled as its path.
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

    /// The list's filters, besides the tenant.
    fn filters(self) -> Vec<Field> {
        match self {
            Self::Orders => orders::filters(),
            Self::Reviews => reviews::filters(),
            Self::Receipts => receipts::filters(),
            Self::Messages => messages::filters(),
            Self::Actions => audit_log::filters(),
            Self::Unaccepted | Self::Unjudged | Self::Queues | Self::Endpoints => Vec::new(),
        }
    }

    pub async fn rows(self, session: &Session, params: &Params, count: i64) -> Result<Rows> {
        match self {
            Self::Orders => orders::rows(session, params, count).await,
            Self::Reviews => reviews::rows(session, params, count).await,
            Self::Receipts => receipts::rows(session, params, count).await,
            Self::Messages => messages::rows(session, params, count).await,
            Self::Actions => audit_log::rows(session, params, count).await,
            Self::Unaccepted => stalled::unaccepted(session, params, count).await,
            Self::Unjudged => stalled::unjudged(session, params, count).await,
            Self::Queues => queues::rows(session, params).await,
            Self::Endpoints => endpoints::rows(session, params, count).await,
        }
    }
}

/// Whether the page at this path lists things with buttons, so that an action leads back to it.
pub(super) fn is_list(path: &str) -> bool {
    ["/", "/attention", "/queue"].contains(&path)
        || List::VARIANTS.iter().any(|list| list.into_str() == path)
}

pub(super) fn router() -> Router<AppState> {
    let mut router = Router::new();
    for list in List::VARIANTS {
        let handler = |session, params| page(*list, session, params);
        router = router.route(list.into_str(), get(handler).allow(READERS));
    }
    router
}

async fn page(list: List, session: Session, params: Params) -> PageResult {
    let params = params.without("done");

    let rows = list.rows(&session, &params, PAGE_ROWS).await?;
    let mut filters = list.filters();
    if session.tenant().is_none() {
        filters.insert(0, Field::text("tenant", "Tenant"));
    }
    let content = html! {
        .title {
            h1 { (list.title()) }
            @if list == List::Endpoints { (actions::endpoint::add_button(&session)) }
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
            (rows.pager.render(list.into_str(), &params))
        }
    };
    Ok(layout::page(&session, list.title(), content))
}
