//! What to tell of the problems, given what has been told. No I/O, and the time is an argument.
//!
//! The text holds each kind's title and some subjects, which are ids. It never holds a summary, because
//! that can quote a buyer's data.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use shiponce_domain::Time;

use super::{Severity, count_in_words};

const REMIND_AFTER: TimeDelta = TimeDelta::days(1);
const NAMED_SUBJECTS: usize = 5;
const MAX_SUBJECT_CHARS: usize = 120;

/// The problems of one kind.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Listed {
    pub title: String,
    pub severity: Severity,
    pub count: i64,
    /// Of the oldest.
    pub subjects: BTreeSet<String>,
}

/// By kind. A kind with no problem is absent.
pub type Listing = BTreeMap<String, Listed>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Told {
    pub listing: Listing,
    /// When the urgent problems were last all named.
    reminded_at: Time,
}

impl Told {
    /// Returns a line for each kind of which there is news, and takes that as told.
    pub fn update(&mut self, listing: Listing, now: Time) -> Vec<String> {
        let had_urgent = self
            .listing
            .values()
            .any(|told| told.severity == Severity::Urgent);
        let is_reminder_due = had_urgent && (now - self.reminded_at).abs() >= REMIND_AFTER;
        let mut lines = Vec::new();
        for (kind, listed) in &listing {
            let is_still_urgent = is_reminder_due && listed.severity == Severity::Urgent;
            lines.extend(line(kind, self.listing.get(kind), listed, is_still_urgent));
        }
        for (kind, told) in &self.listing {
            if !listing.contains_key(kind) {
                lines.push(format!(
                    "Ended: {} ({kind}): {}.",
                    told.title,
                    names(&told.subjects)
                ));
            }
        }
        if listing.is_empty() && !lines.is_empty() {
            lines.push("No problems.".to_owned());
        }
        if is_reminder_due || !had_urgent {
            self.reminded_at = now;
        }
        self.listing = listing;
        lines
    }
}

fn line(
    kind: &str,
    told: Option<&Listed>,
    listed: &Listed,
    is_still_urgent: bool,
) -> Option<String> {
    let nothing = BTreeSet::new();
    let (told_count, told_subjects) =
        told.map_or((0, &nothing), |told| (told.count, &told.subjects));
    // In a long list, a subject that comes into view need not be new.
    let was_whole = told_count <= told_subjects.len() as i64;
    let begun = &listed.subjects - told_subjects;
    let ended = told_subjects - &listed.subjects;
    let mut news = Vec::new();
    if was_whole && !begun.is_empty() {
        news.push(format!("New: {}.", names(&begun)));
    }
    if !ended.is_empty() {
        news.push(format!("Ended: {}.", names(&ended)));
    }
    if news.is_empty() && is_still_urgent {
        news.push(format!("Still open: {}.", names(&listed.subjects)));
    }
    if news.is_empty() && listed.count == told_count {
        return None;
    }
    news.push(format!(
        "{} in all: `shiponce problems --kind {kind}`",
        count_in_words(listed.count)
    ));
    Some(format!(
        "[{}] {}. {}",
        listed.severity,
        listed.title,
        news.join(" ")
    ))
}

fn names(subjects: &BTreeSet<String>) -> String {
    let mut names: Vec<String> = subjects
        .iter()
        .take(NAMED_SUBJECTS)
        .map(|subject| as_code(subject))
        .collect();
    if subjects.len() > NAMED_SUBJECTS {
        names.push("and more".to_owned());
    }
    names.join(", ")
}

/// Text that Slack and Mattermost show as it is: with no mention, link or markup.
fn as_code(text: &str) -> String {
    let mut code = String::from("`");
    for character in text.chars().take(MAX_SUBJECT_CHARS) {
        match character {
            '&' => code.push_str("&amp;"),
            '<' => code.push_str("&lt;"),
            '>' => code.push_str("&gt;"),
            '`' => code.push('\''),
            '@' => code.push_str("@\u{200b}"),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => code.push(' '),
            _ if character.is_control() => code.push(' '),
            _ => code.push(character),
        }
    }
    code.replace("://", ":\u{200b}//") + "`"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(severity: Severity, subjects: &[&str]) -> Listing {
        let listed = Listed {
            title: "Trouble".to_owned(),
            severity,
            count: subjects.len() as i64,
            subjects: subjects.iter().map(ToString::to_string).collect(),
        };
        Listing::from([("k".to_owned(), listed)])
    }

    fn hour(number: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::hours(1000 + number)
    }

    #[test]
    fn a_problem_is_told_when_it_begins_and_when_it_ends() {
        let mut told = Told::default();
        assert_eq!(told.update(Listing::new(), hour(0)), [""; 0]);
        assert_eq!(
            told.update(listing(Severity::Routine, &["a"]), hour(0)),
            ["[routine] Trouble. New: `a`. 1 in all: `shiponce problems --kind k`"]
        );
        assert_eq!(
            told.update(listing(Severity::Routine, &["a"]), hour(99)),
            [""; 0]
        );
        assert!(
            told.update(listing(Severity::Routine, &["b"]), hour(99))[0]
                .contains("New: `b`. Ended: `a`.")
        );
        assert_eq!(
            told.update(Listing::new(), hour(99)),
            ["Ended: Trouble (k): `b`.", "No problems."]
        );
    }

    #[test]
    fn an_urgent_problem_is_told_again_daily() {
        let mut told = Told::default();
        let mut lines_at = |number| {
            told.update(listing(Severity::Urgent, &["a"]), hour(number))
                .len()
        };
        assert_eq!([0, 23, 24, 25, 48].map(&mut lines_at), [1, 0, 1, 0, 1]);
    }

    #[test]
    fn a_subject_stays_text() {
        assert_eq!(
            as_code("<!channel> `@all`\nhttps://x"),
            "`&lt;!channel&gt; '@\u{200b}all' https:\u{200b}//x`"
        );
    }
}
