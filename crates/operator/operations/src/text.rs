//! Bodies, amounts and times as a person reads them, the same at the terminal and in the console.
//!
//! Nothing here escapes anything. That is for whoever shows the text.

use std::time::Duration;

use shiponce_domain::{Money, Time};
use similar::TextDiff;

/// Deeper levels are not indented further, so that nesting cannot multiply a body's size.
const MAX_INDENT: usize = 16;
const DIFF_DEADLINE: Duration = Duration::from_secs(1);

/// In major units, such as `499.00 INR`.
pub fn amount(minor: i64, currency: &str) -> String {
    if let Ok(minor) = minor.try_into()
        && let Ok(currency) = currency.parse()
    {
        return Money { currency, minor }.to_string();
    }
    format!("{minor} {currency}")
}

pub fn clock(time: Time) -> String {
    time.format("%Y-%m-%d %H:%M:%S%.3f").to_string()
}

pub(crate) fn diff(first: &[u8], other: &[u8]) -> String {
    let first = in_lines(&String::from_utf8_lossy(first));
    let other = in_lines(&String::from_utf8_lossy(other));
    let diff = TextDiff::configure()
        .timeout(DIFF_DEADLINE)
        .diff_lines(&first, &other);
    diff.unified_diff()
        .context_radius(2)
        .header("first delivery", "conflicting delivery")
        .to_string()
}

/// A field to a line, for reading. It does not parse, so `170.00` stays as the gateway wrote it.
pub fn in_lines(body: &str) -> String {
    if !body.trim_start().starts_with(['{', '[']) {
        return body.replace('&', "\n") + "\n";
    }
    let mut text = String::new();
    let mut depth = 0;
    let mut chars = body.chars();
    while let Some(c) = chars.next() {
        match c {
            '"' => {
                text.push(c);
                copy_rest_of_string(&mut chars, &mut text);
            }
            '{' | '[' => {
                depth += 1;
                text.push(c);
                new_line(&mut text, depth);
            }
            ',' => {
                text.push(c);
                new_line(&mut text, depth);
            }
            '}' | ']' => {
                depth = depth.saturating_sub(1);
                text.truncate(text.trim_end().len());
                if !text.ends_with(['{', '[']) {
                    new_line(&mut text, depth);
                }
                text.push(c);
            }
            ':' => text.push_str(": "),
            _ if c.is_whitespace() => {}
            _ => text.push(c),
        }
    }
    text + "\n"
}

fn copy_rest_of_string(chars: &mut impl Iterator<Item = char>, text: &mut String) {
    while let Some(c) = chars.next() {
        text.push(c);
        match c {
            '"' => return,
            '\\' => text.extend(chars.next()),
            _ => {}
        }
    }
}

fn new_line(text: &mut String, depth: usize) {
    text.push('\n');
    text.push_str(&"  ".repeat(depth.min(MAX_INDENT)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_gets_a_line_for_each_field_and_keeps_its_numbers() {
        assert_eq!(
            in_lines(r#"{"a":170.00, "b":[ ]}"#),
            "{\n  \"a\": 170.00,\n  \"b\": []\n}\n"
        );
    }

    #[test]
    fn punctuation_inside_a_string_is_left_alone() {
        let string = r#""x\", {y}: \\""#;
        assert_eq!(
            in_lines(&format!("[{string},1]")),
            format!("[\n  {string},\n  1\n]\n")
        );
    }

    #[test]
    fn a_form_gets_a_line_for_each_field() {
        assert_eq!(in_lines("a=1&b=2"), "a=1\nb=2\n");
    }

    #[test]
    fn broken_nesting_neither_panics_nor_indents_without_end() {
        assert_eq!(in_lines("[]]"), "[]\n]\n");
        let longest = in_lines(&"[".repeat(100)).lines().map(str::len).max();
        assert_eq!(longest, Some(2 * MAX_INDENT + 1));
    }

    #[test]
    fn a_diff_shows_the_field_that_changed() {
        let diff = diff(b"id=1&amount=5", b"id=1&amount=6");
        assert!(diff.ends_with(" id=1\n-amount=5\n+amount=6\n"), "{diff}");
    }

    #[test]
    fn an_amount_that_is_not_money_is_shown_as_stored() {
        assert_eq!(amount(49900, "INR"), "499.00 INR");
        assert_eq!(amount(-5, "INR"), "-5 INR");
    }
}
