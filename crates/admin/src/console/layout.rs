//! The frame of every page, and the small parts that pages share. maud escapes all text.

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use maud::{DOCTYPE, Markup, html};
use shiponce_domain::{Reference, Tenant, Time};
use shiponce_operations::OperationError;

use super::session::{ForeignForm, Session};
use crate::{access::Denial, error::status_of};

pub(super) type PageResult = Result<Html<String>, Failure>;

/// The page that says what went wrong.
pub(super) struct Failure {
    status: StatusCode,
    problem: String,
}

impl From<OperationError> for Failure {
    fn from(error: OperationError) -> Self {
        Self {
            status: status_of(&error),
            problem: error.to_string(),
        }
    }
}

impl From<Denial> for Failure {
    fn from(Denial { status, problem }: Denial) -> Self {
        Self { status, problem }
    }
}

impl From<ForeignForm> for Failure {
    fn from(_: ForeignForm) -> Self {
        Self {
            status: StatusCode::FORBIDDEN,
            problem: "the form is not from this session; reload the page".to_owned(),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let body = html! {
            .card.login {
                h1 { "That did not work" }
                p.notice.bad { (self.problem) }
                a href="/" { "Back to the overview" }
            }
        };
        (self.status, bare("Error", body)).into_response()
    }
}

pub(super) fn bare(title: &str, body: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · shiponce" }
                link rel="stylesheet" href="/console.css";
                link rel="icon" href="/icon.svg";
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

pub(super) fn page(session: &Session, title: &str, content: Markup) -> PageResult {
    Ok(bare(
        title,
        html! {
            header {
                a.brand href="/" { img src="/icon.svg" alt=""; "shiponce" }
                nav {
                    @for (name, href) in [("Overview", "/"), ("Needs attention", "/attention")] {
                        a href=(href) aria-current=[(name == title).then_some("page")] { (name) }
                    }
                }
                form.search action="/search" role="search" {
                    input name="q" type="search" required aria-label="Search"
                        placeholder="Order reference, or payment, refund or event id";
                }
                form method="post" action="/logout" {
                    input type="hidden" name="csrf" value=(session.csrf);
                    span.muted { (session.name) " " } button.plain { "Sign out" }
                }
            }
            main { (content) }
        },
    ))
}

/// A link with its values escaped, because a reference may hold any character.
pub(super) fn href(path: &str, pairs: &[(&str, &str)]) -> String {
    format!(
        "{path}?{}",
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs)
            .finish()
    )
}

pub(super) fn order_href(tenant: &Tenant, reference: &Reference) -> String {
    href(
        "/order",
        &[
            ("tenant", tenant.as_str()),
            ("reference", reference.as_str()),
        ],
    )
}

pub(super) fn receipt_href(id: i64) -> String {
    href("/receipt", &[("id", &id.to_string())])
}

pub(super) fn message_href(dedupe_key: &str) -> String {
    href("/message", &[("id", dedupe_key)])
}

pub(super) fn time(at: Time) -> Markup {
    html! { time datetime=(at.to_rfc3339()) { (at.format("%Y-%m-%d %H:%M:%S")) } }
}

pub(super) fn table(title: &str, headings: &[&str], rows: Vec<Markup>) -> Markup {
    html! {
        @if !rows.is_empty() {
            section.card {
                h2 { (title) }
                .scrolls { table {
                    thead { tr { @for heading in headings { th { (heading) } } } }
                    tbody { @for row in rows { tr { (row) } } }
                } }
            }
        }
    }
}

pub(super) fn facts(facts: &[(&str, Markup)]) -> Markup {
    html! { dl.card.facts { @for (name, value) in facts { div { dt { (name) } dd { (value) } } } } }
}
