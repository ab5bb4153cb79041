//! Finding a whole value however a body spells it.
//!
//! A body may hold JSON in a form in JSON, so all its escapes are decoded first. The value is then looked
//! for in any letter case. It counts only where it is not part of a longer word, number or address:
//! `asha@example.com` is in `Asha <asha@example.com>`, and not in `n.asha@example.com`.

use percent_encoding::percent_decode_str;

use crate::{OperationError, Result};

/// A shorter text would be found in nearly everything.
const MIN_CHARS: usize = 3;
const MAX_LAYERS: usize = 4;
/// These join the parts of one address, name or number, where more of it lies beyond them.
const JOINERS: [char; 4] = ['.', '-', '+', '@'];
/// An apostrophe joins what is before it too, as in `o'neil`. After a name it does not, as in `Asha's`.
const LEADING_JOINERS: [char; 5] = ['.', '-', '+', '@', '\''];

pub struct Needle(String);

impl Needle {
    pub fn new(text: &str) -> Result<Self> {
        let value = without_pluses(&normalised(text)).trim().to_owned();
        if value.chars().count() < MIN_CHARS {
            return Err(OperationError::Invalid(
                "the text to erase must have at least three characters".to_owned(),
            ));
        }
        Ok(Self(value))
    }

    pub fn is_in(&self, bytes: &[u8]) -> bool {
        let text = normalised(&String::from_utf8_lossy(bytes));
        without_pluses(&text)
            .match_indices(&self.0)
            .any(|(start, value)| {
                let before = text[..start].trim_end_matches(LEADING_JOINERS);
                let after = text[start + value.len()..].trim_start_matches(JOINERS);
                !before.ends_with(is_word_character) && !after.starts_with(is_word_character)
            })
    }
}

/// A word's characters include combining accents, and the stand-in for a letter of another encoding.
fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '\u{300}'..='\u{36f}' | char::REPLACEMENT_CHARACTER)
}

/// Within a value `+` and a space are alike, because senders confuse them. No offset changes.
fn without_pluses(text: &str) -> String {
    text.replace('+', " ")
}

/// Returns the text with all its escapes decoded, in lower case.
fn normalised(text: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..MAX_LAYERS {
        let inner = without_form_escapes(&without_json_escapes(&text));
        if inner == text {
            break;
        }
        text = inner;
    }
    text.to_lowercase().replace('ς', "σ")
}

/// A `+` is a space only in a form's field. One with a bare `@` has not been encoded, and keeps its `+`.
fn without_form_escapes(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for part in text.split_inclusive(|c: char| c.is_whitespace() || c == '"' || c == '&') {
        if part.contains('=') && !part.contains('@') {
            spaced.push_str(&without_pluses(part));
        } else {
            spaced.push_str(part);
        }
    }
    percent_decode_str(&spaced).decode_utf8_lossy().into_owned()
}

/// Decodes JSON's escapes in any text, because a body that is not valid JSON is stored too.
fn without_json_escapes(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.find('\\') {
        plain.push_str(&rest[..start]);
        rest = &rest[start..];
        let (decoded, length) = first_escape(rest).unwrap_or(('\\', 1));
        plain.push(decoded);
        rest = &rest[length..];
    }
    plain + rest
}

/// The character that the text's first escape stands for, and that escape's length.
fn first_escape(text: &str) -> Option<(char, usize)> {
    // Such as `\n`, `\u00e9`, and a surrogate pair.
    [2, 6, 12].into_iter().find_map(|length| {
        let decoded = serde_json::from_str(&format!("\"{}\"", text.get(..length)?)).ok()?;
        Some((decoded, length))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_is_found() {
        let needle = Needle::new("Zoë O/😀+x@Mail.test").unwrap();
        for body in [
            "ZOË o/😀+X@mail.test",
            r#"{"a": "Zo\u00EB O\/\ud83d\ude00+x\u0040mail.test"}"#,
            r#"{"a": "{\"b\": \"Zo\\u00eb O\\/😀+x@mail.test\"}"}"#,
            "a=Zo%C3%AB+O%2F%F0%9F%98%80%2Bx%40mail.test&b=%",
            "a=%22Zo%5Cu00eb%20O%2F%F0%9F%98%80%2Bx%2540mail.test%22",
        ] {
            assert!(needle.is_in(body.as_bytes()), "{body}");
        }
        assert!(!needle.is_in(b"\xff Zoe O x@mail.test \\ \\u12 \\ud83d"));
    }

    #[test]
    fn a_value_is_found_among_other_words() {
        let needle = Needle::new("asha@example.com").unwrap();
        for body in [
            "asha@example.com",
            "Asha <asha@example.com>",
            "Write to 'asha@example.com'.",
            "natasha@example.com,asha@example.com.",
            r#"{"note": "Mail:\nasha@example.com\nThanks"}"#,
            "note=write+to+asha%40example.com+today&a=1",
            "url=https%3A%2F%2Fshop%2F%3Fto%3Dasha%2540example.com",
        ] {
            assert!(needle.is_in(body.as_bytes()), "{body}");
        }
    }

    #[test]
    fn a_part_of_a_longer_value_is_not_found_in_any_spelling() {
        let needle = Needle::new("asha@example.com").unwrap();
        for body in [
            "natasha@example.com",
            "n.asha@example.com",
            "_asha@example.com",
            "d'asha@example.com",
            "asha@example.com.au",
            "asha@example.community",
            "asha@example.com-mail.net",
            r#"{"a": "shop+asha@example.com"}"#,
            r#"{"a": "n\u00e9asha@example.com", "b": "asha@example.com\u002eau"}"#,
            "a=shop%2Basha%40example.com&b=asha%40example.com%2Eau&c=n%E9asha%40example.com",
            "a=shop+asha@example.com",
        ] {
            assert!(!needle.is_in(body.as_bytes()), "{body}");
        }
        for part in ["example.com", "asha", "98765"] {
            let needle = Needle::new(part).unwrap();
            assert!(!needle.is_in(b"asha@example.com 9876543210"), "{part}");
        }
    }

    #[test]
    fn a_phone_number_is_found_with_or_without_its_plus() {
        let needle = Needle::new("+919876543210").unwrap();
        for body in ["\"+919876543210\"", "a=%2B919876543210", "a=919876543210"] {
            assert!(needle.is_in(body.as_bytes()), "{body}");
        }
        assert!(!needle.is_in(b"+9198765432101"));
    }

    #[test]
    fn a_text_that_would_match_everything_is_refused() {
        for text in ["", "ab", "   a  ", "+++"] {
            assert!(Needle::new(text).is_err(), "{text}");
        }
    }
}
