//! The small parts that pages share.

use chrono::Utc;
use maud::{Markup, Render, html};
use shiponce_domain::Time;

pub(super) fn text(value: impl Render) -> Markup {
    value.render()
}

pub(super) fn id(value: impl Render) -> Markup {
    html! { span.id { (value) } }
}

/// An empty cell, for what is absent.
pub(super) fn maybe(value: Option<impl Render>) -> Markup {
    html! { @if let Some(value) = value { (value) } }
}

pub(super) fn time(at: Time) -> Markup {
    html! { time datetime=(at.to_rfc3339()) { span { (at.format("%Y-%m-%d")) } " " span { (at.format("%H:%M:%S")) } } }
}

/// Such as `5 min ago`.
pub(super) fn ago(at: Time) -> Markup {
    html! { time datetime=(at.to_rfc3339()) title=(at.format("%Y-%m-%d %H:%M:%S UTC")) {
        (span((Utc::now() - at).num_seconds())) " ago"
    } }
}

pub(super) fn span(seconds: i64) -> String {
    match seconds {
        ..120 => format!("{} s", seconds.max(0)),
        120..7200 => format!("{} min", seconds / 60),
        7200..172_800 => format!("{} h", seconds / 3600),
        _ => format!("{} days", seconds / 86_400),
    }
}

/// An error's text, with a capital and a full stop.
pub(super) fn sentence(text: &str) -> String {
    let mut characters = text.trim_end_matches('.').chars();
    let first = characters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(characters).chain(['.']).collect()
}

/// Nothing, where there are no rows. Each cell carries its heading, for a narrow screen.
pub(super) fn table<const N: usize>(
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

/// Nothing, where there is no content.
pub(super) fn card(title: &str, content: Markup) -> Markup {
    html! { @if !content.0.is_empty() { section.card { h2 { (title) } (content) } } }
}

/// Those with no value are left out.
pub(super) fn facts(facts: &[(&str, Markup)]) -> Markup {
    let known = facts.iter().filter(|(_, value)| !value.0.is_empty());
    html! { dl.facts { @for (name, value) in known { div { dt { (name) } dd { (value) } } } } }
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
