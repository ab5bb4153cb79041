//! The frame of every page.

use axum::response::Html;
use maud::{DOCTYPE, Markup, html};

use super::parts::time;
use crate::console::{params::Params, session::Session};

const SECTIONS: [(&str, &str); 9] = [
    ("Overview", "/"),
    ("Problems", "/attention"),
    ("Orders", "/orders"),
    ("Reviews", "/reviews"),
    ("Receipts", "/receipts"),
    ("Messages", "/messages"),
    ("Queues", "/queues"),
    ("Endpoints", "/endpoints"),
    ("Actions", "/actions"),
];

const ADMINS_SECTION: (&str, &str) = ("Tokens", "/tokens");

pub fn bare(title: &str, body: Markup) -> Html<String> {
    document(title, None, body)
}

pub fn without_session(title: &str, content: Markup) -> Html<String> {
    bare(
        title,
        html! { (header(None, title)) main #main tabindex="-1" { (content) } },
    )
}

pub fn page(session: &Session, title: &str, content: Markup) -> Html<String> {
    refreshing(session, title, None, content)
}

/// A page that loads itself again after so many seconds.
pub fn refreshing(
    session: &Session,
    title: &str,
    seconds: Option<u32>,
    content: Markup,
) -> Html<String> {
    let body = html! {
        (header(Some(session), title))
        main #main tabindex="-1" { (what_was_done(session)) (content) }
    };
    document(title, seconds, body)
}

/// Says how often the page at `path` loads itself again, with a link that stops or resumes that.
pub fn refresh_switch(params: &Params, path: &str, seconds: u32) -> Markup {
    let is_paused = params.text("paused").is_some();
    let toggled = params
        .clone()
        .with("paused", if is_paused { "" } else { "yes" });
    html! {
        @if !is_paused { "It refreshes every " (seconds) " s. " }
        a href=(toggled.href(path)) { @if is_paused { "Resume" } @else { "Pause" } }
    }
}

fn document(title: &str, refresh_seconds: Option<u32>, body: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if let Some(seconds) = refresh_seconds { meta http-equiv="refresh" content=(seconds); }
                title { (title) " · shiponce" }
                link rel="stylesheet" href="/console.css";
                link rel="icon" href="/icon.svg";
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

fn header(session: Option<&Session>, title: &str) -> Markup {
    let is_admin = session.is_some_and(|session| session.rights().is_admin());
    let sections = SECTIONS
        .into_iter()
        .chain(is_admin.then_some(ADMINS_SECTION));
    html! {
        a.skip href="#main" { "Skip to the content" }
        header {
            a.brand href="/" { img src="/icon.svg" alt=""; "shiponce" }
            form.search action="/search" role="search" {
                input name="q" type="search" required aria-label="Search" placeholder="Search by any id";
            }
            @if let Some(session) = session {
                form.who method="post" action="/logout" {
                    input type="hidden" name="csrf" value=(session.csrf);
                    span.muted { (session.name) " · " (session.rights().role) " " }
                    button.plain { "Sign out" }
                }
            }
            nav {
                @for (name, href) in sections {
                    a href=(href) aria-current=[(name == title).then_some("page")] { (name) }
                }
            }
        }
    }
}

fn what_was_done(session: &Session) -> Markup {
    html! {
        @if let Some(form) = &session.done {
            p.notice.(if form.is_trouble { "bad" } else { "good" }) role="status" {
                (form.outcome.as_deref().unwrap_or_default())
                " Done by " (form.actor) " at " (time(form.at)) " UTC."
                @if form.is_repeated { " The form was sent twice, and it was done once." }
            }
        }
    }
}
