//! The list of problems, and the banner that sums it up.

use maud::{Markup, html};
use shiponce_operations::problems::{
    self, Counts, Problem, ProblemFilter, Severity, count_in_words,
};

use super::{
    error_page::PageResult,
    html::{
        badge::{Tone, Toned, badge},
        layout,
        parts::{self, ago},
    },
    lists::rows::{PAGE_ROWS, fetch},
    params::Params,
    problem_buttons,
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
    let (listed, pager) = fetch(&params, PAGE_ROWS, |paging| {
        problems::list(session.database(), &filter, paging)
    })
    .await?;
    let content = html! {
        h1 { "Problems" }
        (banner(&counts, &params))
        @if !listed.is_empty() { section.card { (table(&session, &listed)) (pager.render(PATH, &params)) } }
    };
    Ok(layout::page(&session, "Problems", content))
}

/// Each problem with its buttons, or nothing if there are none.
pub(super) fn table(session: &Session, problems: &[Problem]) -> Markup {
    let rows = problems.iter().map(|problem| {
        [
            badge(&problem.severity),
            html! { (problem.summary) small { code { (problem.remedy) } } },
            html! { (problem.tenant.as_deref().unwrap_or("all")) },
            ago(problem.since),
            problem_buttons::of(session, problem),
        ]
    });
    html! { @if !problems.is_empty() { .problems { (parts::table(["Severity", "Problem", "Tenant", "Since", ""], rows)) } } }
}

impl Toned for Severity {
    fn tone(&self) -> Tone {
        match self {
            Self::Urgent => Tone::Bad,
            Self::Routine => Tone::Warn,
        }
    }
}
