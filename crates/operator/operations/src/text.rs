//! Bodies, amounts and times as a person reads them, the same at the terminal and in the console.
//!
//! Nothing here escapes anything. That is for whoever shows the text.

use std::{io::Cursor, time::Duration};

use jsonformat::Indentation;
use shiponce_domain::{Money, Time};
use similar::TextDiff;

/// Indenting may make a body this many times as long, so that deep nesting cannot fill the memory.
const MAX_GROWTH: usize = 8;
const DIFF_DEADLINE: Duration = Duration::from_secs(1);

/// Writes an amount in major units, such as `499.00 INR`.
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

pub fn day(time: Time) -> String {
    time.format("%Y-%m-%d").to_string()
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

/// Lays a body out with a field to a line. The body is not parsed, so `170.00` stays as the gateway
/// wrote it.
pub fn in_lines(body: &str) -> String {
    if !body.trim_start().starts_with(['{', '[']) {
        return body.replace('&', "\n") + "\n";
    }
    let mut buffer = Cursor::new(vec![0; (body.len() + 1) * MAX_GROWTH].into_boxed_slice());
    match jsonformat::format_reader_writer(body.as_bytes(), &mut buffer, Indentation::TwoSpace) {
        Ok(()) => {
            String::from_utf8_lossy(&buffer.get_ref()[..buffer.position() as usize]).into_owned()
        }
        Err(_) => format!("{body}\n"),
    }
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
        let deep = "[".repeat(100);
        assert_eq!(in_lines(&deep), format!("{deep}\n"));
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
