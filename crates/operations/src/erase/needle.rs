//! Finding a text however a body spells it.
//!
//! A body may hold JSON in a form in JSON. So its layers are peeled one at a time, and the text is
//! looked for under each. Letter case is ignored, and `+` is taken for a space.

use percent_encoding::percent_decode_str;

use crate::{OperationError, Result};

/// A shorter text would be found in nearly everything.
const MIN_CHARS: usize = 3;
const MAX_LAYERS: usize = 4;

pub struct Needle(String);

impl Needle {
    pub fn new(text: &str) -> Result<Self> {
        let folded = fold(text.trim());
        if folded.trim().chars().count() < MIN_CHARS {
            return Err(OperationError::Invalid(
                "the text to erase must have at least three characters".to_owned(),
            ));
        }
        Ok(Self(folded))
    }

    pub fn is_in(&self, bytes: &[u8]) -> bool {
        let mut text = String::from_utf8_lossy(bytes).into_owned();
        let holds = |text: &str| fold(text).contains(&self.0);
        if holds(&text) {
            return true;
        }
        for _ in 0..MAX_LAYERS {
            let length = text.len();
            for peel in [without_json_escapes, without_percent_escapes] {
                let inner = peel(&text);
                if inner != text && holds(&inner) {
                    return true;
                }
                text = inner;
            }
            if text.len() == length {
                break;
            }
        }
        false
    }
}

fn fold(text: &str) -> String {
    text.replace('+', " ").to_lowercase().replace('ς', "σ")
}

fn without_percent_escapes(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// It works on any text, because a body that is not valid JSON is stored too.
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
    fn a_text_that_would_match_everything_is_refused() {
        for text in ["", "ab", "   a  ", "+++"] {
            assert!(Needle::new(text).is_err(), "{text}");
        }
    }
}
