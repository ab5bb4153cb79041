//! The list of problems, and the banner that sums it up.

use maud::{Markup, html};
use shiponce_operations::problems::{
    self, Counts, Problem, ProblemFilter, Severity, count_in_words,
};

use super::{
    actions::problem::dismiss_button,
    error_page::PageResult,
    html::{
        badge::{Tone, Toned, badge},
        layout, links,
        parts::{ago, table},
    },
    lists::{
        List,
        rows::{PAGE_ROWS, pager},
    },
    params::Params,
    session::Session,
};

pub(super) const PATH: &str = "/attention";

/// The verdict, which is green only when the list is empty, and a tile for each kind that is on it.
pub(super) fn banner(counts: &Counts, params: &Params) -> Markup {
    let tone = counts
        .listed()
        .next()
        .map_or(Tone::Good, |gravest| gravest.severity.tone());
    html! {
        p.notice.(tone) role=(if counts.urgent() > 0 { "alert" } else { "status" }) { (counts.verdict()) }
        .tiles {
            @for kind in counts.listed() {
                a.card.tile.(kind.severity.tone()) href=(params.only_tenant().with("kind", &kind.kind).href(PATH)) {
                    span { (kind.title) } strong { (count_in_words(kind.count.unwrap_or_default())) }
                }
            }
        }
    }
}

pub(super) async fn page(session: Session, params: Params) -> PageResult {
    let params = params.without("done");
    let filter = ProblemFilter {
        tenant: session.tenant_in(&params),
        kind: params.optional("kind")?,
        subject: None,
    };
    let counts = problems::count(session.database(), filter.tenant.as_deref()).await?;
    let page = problems::list(session.database(), &filter, params.paging(PAGE_ROWS)?).await?;
    let rows = page.items.iter().map(|problem| {
        [
            badge(&problem.severity),
            html! { (problem.summary) small { code { (problem.remedy) } } },
            html! { (problem.tenant.as_deref().unwrap_or("all")) },
            ago(problem.since),
            html! { .buttons {
                @if let Some(page) = page_of(problem) { a.button href=(page) { "Open" } }
                (dismiss_button(&session, problem))
            } },
        ]
    });
    let content = html! {
        h1 { "Problems" }
        (banner(&counts, &params))
        @if !page.items.is_empty() {
            section.card {
                (table(["Severity", "Problem", "Tenant", "Since", ""], rows))
                (pager(PATH, &params, page.next.map(|next| next.to_string())))
            }
        }
    };
    Ok(layout::page(&session, "Problems", content))
}

/// The page that has the buttons for it.
fn page_of(problem: &Problem) -> Option<String> {
    let list = match problem.kind.as_str() {
        "unjudged_order" => Some(List::Unjudged),
        "unaccepted_order" => Some(List::Unaccepted),
        _ => None,
    };
    let order = problem.tenant.as_deref().zip(problem.reference.as_deref());
    let order = order.map(|(tenant, reference)| {
        links::href("/order", &[("tenant", tenant), ("reference", reference)])
    });
    list.map(|list| list.to_string())
        .or(problem.queue.as_deref().map(links::queue))
        .or(problem.receipt_id.map(links::receipt))
        .or(order)
        .or(problem.message_id.as_deref().map(links::message))
        .or(problem.payment_id.as_deref().map(links::search))
}

impl Toned for Severity {
    fn tone(&self) -> Tone {
        match self {
            Self::Urgent => Tone::Bad,
            Self::Routine => Tone::Warn,
        }
    }
}
