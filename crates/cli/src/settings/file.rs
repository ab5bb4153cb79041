//! Reading a small text file, however an editor saved it.
//!
//! A byte order mark picks UTF-8 or UTF-16, and every kind of line ending becomes `\n`.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;

const MAX_FILE_BYTES: u64 = 16 << 20;

pub fn read_text(path: &Path) -> Result<String> {
    let name = path.display().to_string();
    read_text_from(
        File::open(path).with_context(|| format!("cannot read {name}"))?,
        &name,
    )
}

pub fn read_text_from(source: impl Read, name: &str) -> Result<String> {
    let mut bytes = Vec::new();
    source
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "{name} is over 16 MiB"
    );
    decode(&bytes).ok_or_else(|| anyhow!("{name} is not text in UTF-8; save it as UTF-8"))
}

pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = read_text(path)?;
    toml::from_str(&text)
        .map_err(|error| anyhow!("{}, {}", path.display(), describe(&error, &text)))
}

fn decode(bytes: &[u8]) -> Option<String> {
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => str::from_utf8(rest).ok()?.to_owned(),
    };
    Some(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, odd_byte) = bytes.as_chunks();
    if !odd_byte.is_empty() {
        return None;
    }
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    String::from_utf16(&units).ok()
}

/// Gives the line's number and key. toml's own text would quote the line, which may hold a secret.
fn describe(error: &toml::de::Error, text: &str) -> String {
    let start = error.span().map_or(0, |span| span.start);
    let before = text.get(..start).unwrap_or_default();
    let number = before.matches('\n').count() + 1;
    let line = before.rsplit('\n').next().unwrap_or_default();
    match line.split_once('=') {
        Some((key, _)) => format!("line {number}, `{}`: {}", key.trim(), error.message()),
        None => format!("line {number}: {}", error.message()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_order_mark_gives_the_same_text() {
        let marked = "\u{feff}price = '₹1'\r\nnext\r";
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let plain = "price = '₹1'\nnext\n";
        for bytes in [plain.as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes).as_deref(), Some(plain));
        }
    }

    #[test]
    fn other_encodings_and_cut_text_are_refused() {
        assert_eq!(decode(b"caf\xE9"), None);
        assert_eq!(decode(b"\xFF\xFEa\0b"), None);
        assert_eq!(decode(b"\xFF\xFE\x00\xD8"), None);
    }

    #[test]
    fn a_mistake_is_placed_and_not_quoted() {
        let text = "a = 1\ntoken = 'hidden";
        let error = toml::from_str::<toml::Table>(text).expect_err("the quote is open");
        let described = describe(&error, text);
        assert!(described.starts_with("line 2, `token`: "), "{described}");
        assert!(!described.contains("hidden"));
    }
}
