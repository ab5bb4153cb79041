//! The small parts that pages share.

use chrono::Utc;
use maud::{Markup, Render, html};
use shiponce_domain::Time;
use shiponce_operations::text::in_lines;

use super::badge::{Tone, labelled};

pub fn text(value: impl Render) -> Markup {
    value.render()
}

pub fn id(value: impl Render) -> Markup {
    html! { span.id { (value) } }
}

/// An empty cell, for what is absent.
pub fn maybe(value: Option<impl Render>) -> Markup {
    html! { @if let Some(value) = value { (value) } }
}

pub fn time(at: Time) -> Markup {
    html! { time datetime=(at.to_rfc3339()) { span { (at.format("%Y-%m-%d")) } " " span { (at.format("%H:%M:%S")) } } }
}

/// A time as its age, such as `5 min ago`.
pub fn ago(at: Time) -> Markup {
    html! { time datetime=(at.to_rfc3339()) title=(at.format("%Y-%m-%d %H:%M:%S UTC")) {
        (span((Utc::now() - at).num_seconds())) " ago"
    } }
}

/// When something expires, marked if it has.
pub fn expiry(at: Option<Time>) -> Markup {
    let Some(at) = at else {
        return text("never");
    };
    html! { @if at <= Utc::now() { (labelled(Tone::Bad, "expired")) " " } (time(at)) }
}

pub fn span(seconds: i64) -> String {
    match seconds {
        ..120 => format!("{} s", seconds.max(0)),
        120..7200 => format!("{} min", seconds / 60),
        7200..172_800 => format!("{} h", seconds / 3600),
        _ => format!("{} days", seconds / 86_400),
    }
}

/// An error's text, with a capital and a full stop.
pub fn sentence(text: &str) -> String {
    let mut characters = text.trim_end_matches('.').chars();
    let first = characters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(characters).chain(['.']).collect()
}

/// A table, or nothing if there are no rows. Each cell carries its heading, for a narrow screen.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [Markup; N]>,
) -> Markup {
    let rows: Vec<_> = rows.into_iter().collect();
    html! {
        @if !rows.is_empty() {
            table {
                thead { tr { @for heading in headings { th { (heading) } } } }
                tbody { @for row in rows { tr {
                    @for (heading, cell) in headings.iter().zip(row) { td data-label=(heading) { div { (cell) } } }
                } } }
            }
        }
    }
}

/// A titled card, or nothing if there is no content.
pub fn card(title: &str, content: Markup) -> Markup {
    html! { @if !content.0.is_empty() { section.card { h2 { (title) } (content) } } }
}

/// A list of names and values. A name with no value is left out.
pub fn facts(facts: &[(&str, Markup)]) -> Markup {
    let known = facts.iter().filter(|(_, value)| !value.0.is_empty());
    html! { dl.facts { @for (name, value) in known { div { dt { (name) } dd { (value) } } } } }
}

pub fn body_card(title: &str, body: Option<&str>, erased_at: Option<Time>) -> Markup {
    let content = match (body, erased_at) {
        (_, Some(at)) => html! { p.muted { "Erased at " (time(at)) " UTC." } },
        (Some(body), None) => html! { pre { (in_lines(body)) } },
        (None, None) => html! { p.muted { "Your role may not see a gateway's bodies." } },
    };
    card(title, content)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_takes_the_unit_that_reads_best() {
        assert_eq!(
            [-1, 119, 120, 7200, 172_800].map(span),
            ["0 s", "119 s", "2 min", "2 h", "2 days"]
        );
    }
}
