//! Reading a small text file, however an editor saved it.
//!
//! A byte order mark picks UTF-8 or UTF-16, and every kind of line ending becomes `\n`.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs::{Encoding, UTF_8};

use crate::redact;

pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let file = File::open(path).with_context(|| format!("cannot read {}", shown(path)))?;
    read_text_from(file, &path.display().to_string(), max_bytes)
}

pub fn read_text_from(source: impl Read, name: &str, max_bytes: u64) -> Result<String> {
    let mut bytes = Vec::new();
    source
        .take(max_bytes + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(
        bytes.len() as u64 <= max_bytes,
        "{name} is over the limit of {}",
        in_units(max_bytes)
    );
    decode(&bytes).ok_or_else(|| anyhow!("{name} is not text in UTF-8; save it as UTF-8"))
}

fn in_units(bytes: u64) -> String {
    match bytes >> 20 {
        0 => format!("{} KiB", bytes >> 10),
        mebibytes => format!("{mebibytes} MiB"),
    }
}

/// A path that cannot be opened may be what the file should hold, given in its place.
fn shown(path: &Path) -> &str {
    let text = path.to_str().unwrap_or(redact::NOT_SHOWN);
    let unknown_part = path
        .ancestors()
        .find(|folder| folder.is_dir())
        .and_then(|folder| path.strip_prefix(folder).ok()?.to_str());
    let has_known_suffix = text.ends_with(".toml") || text.ends_with(".json");
    if has_known_suffix || redact::is_name(unknown_part.unwrap_or(text)) {
        text
    } else {
        redact::NOT_SHOWN
    }
}

fn decode(bytes: &[u8]) -> Option<String> {
    let (encoding, mark_length) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let text =
        encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark_length..])?;
    Some(text.replace("\r\n", "\n").replace('\r', "\n"))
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
    fn a_missing_file_is_named_unless_its_name_may_be_a_secret() {
        for path in ["Shop2026.toml", "/no/such/folder/salt"] {
            assert_eq!(shown(Path::new(path)), path);
        }
        for path in ["/eCwWELxi/salt", "secrets = ['salt']"] {
            assert_eq!(shown(Path::new(path)), redact::NOT_SHOWN);
        }
    }
}
