//! Parsing a TOML file. An error gives the line and the key, and never a value.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::text::read_text;
use crate::redact;

const MAX_BYTES: u64 = 4 << 20;
/// The parser can spend 500 times a file's size on it, so its items are limited too.
const MAX_ITEMS: usize = 250_000;
/// Each item has one of these. They are counted in strings and comments too, which needs no parser.
const ITEM_MARKS: [char; 5] = ['=', ',', '.', '[', '{'];
/// The keys whose values are never shown.
const SECRET_KEYS: [&str; 5] = ["secrets", "url_token", "key", "secret", "deliver_to"];

pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = read_bounded(path)?;
    toml::from_str(&text)
        .map_err(|error| anyhow!("{}, {}", path.display(), describe(&error, &text)))
}

/// Also refuses a secret in a setting that is shown, such as a queue's name.
pub fn read_settings<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = read_bounded(path)?;
    parse_settings(&text).map_err(|problem| anyhow!("{}, {problem}", path.display()))
}

fn read_bounded(path: &Path) -> Result<String> {
    let text = read_text(path, MAX_BYTES)?;
    ensure!(
        text.matches(ITEM_MARKS).count() <= MAX_ITEMS,
        "{} has over {MAX_ITEMS} keys and values; keep so many endpoints in the database, \
         with `shiponce endpoints put`",
        path.display()
    );
    Ok(text)
}

fn parse_settings<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let table = DeTable::parse(text).map_err(|error| describe(&error, text))?;
    let misplaced = misplaced_secret(table.get_ref());
    // A misspelt `secrets` is better reported as an unknown key, so this comes first.
    let settings = T::deserialize(toml::de::Deserializer::from(table))
        .map_err(|error| describe(&error, text))?;
    match misplaced {
        Some(offset) => Err(format!(
            "{}: {}",
            locate(text, offset),
            redact::MISPLACED_SECRET
        )),
        None => Ok(settings),
    }
}

/// The offset of a secret in a setting that is shown.
fn misplaced_secret(table: &DeTable) -> Option<usize> {
    table
        .iter()
        .filter(|(key, _)| !SECRET_KEYS.contains(&key.get_ref().as_ref()))
        .find_map(|(_, value)| secret_in(value))
}

fn secret_in(value: &Spanned<DeValue>) -> Option<usize> {
    match value.get_ref() {
        DeValue::Table(table) => misplaced_secret(table),
        DeValue::Array(items) => items.iter().find_map(secret_in),
        // A URL is shown without its query.
        DeValue::String(text) => {
            redact::holds_secret(text.split('?').next()?).then(|| value.span().start)
        }
        DeValue::Integer(_) | DeValue::Float(_) | DeValue::Boolean(_) | DeValue::Datetime(_) => {
            None
        }
    }
}

/// toml's own text would quote the line, and its message the value.
fn describe(error: &toml::de::Error, text: &str) -> String {
    let offset = error.span().map_or(0, |span| span.start);
    let problem = redact::parse_error(error.message());
    format!("{}: {problem}", locate(text, offset))
}

/// Such as "line 3, `secrets`". In a list of several lines, the key is on an earlier one.
fn locate(text: &str, offset: usize) -> String {
    let before = text.get(..offset).unwrap_or_default();
    let number = before.matches('\n').count() + 1;
    let mut lines = before.rsplit('\n').map(str::trim_start);
    let own = lines.next().unwrap_or_default();
    let key = key_of(own).or_else(|| {
        let opening = lines
            .take_while(|line| !line.contains(']'))
            .find(|line| line.contains('['));
        key_of(opening?)
    });
    match key {
        Some(key) => format!("line {number}, `{key}`"),
        None => format!("line {number}"),
    }
}

fn key_of(line: &str) -> Option<&str> {
    let key = line.split_once('=')?.0.trim();
    (!key.is_empty() && redact::is_name(key)).then_some(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(text: &str) -> String {
        parse_settings::<toml::Table>(text).expect_err(text)
    }

    #[test]
    fn a_mistake_is_placed_and_not_quoted() {
        for (text, place) in [
            ("a = 1\ntoken = 'Hu5h", "line 2, `token`: "),
            ("secrets = [\n'Hu5h=='\n'Hu5h==' 1]", "line 3, `secrets`: "),
            ("secrets = [\nHu5h=',\n]", "line 2, `secrets`: "),
            ("a = [1]\nHu5h==", "line 2: "),
        ] {
            let problem = problem(text);
            assert!(problem.starts_with(place), "{problem}");
            assert!(!problem.contains("Hu5h"), "{problem}");
        }
    }

    #[test]
    fn a_secret_is_refused_only_where_it_would_be_shown() {
        let problem = problem("[[queue]]\nbind = ['#', 'whsec_1']");
        assert!(problem.starts_with("line 2, `bind`: looks like a secret"));
        let hidden = "secrets = ['whsec_1']\napi.secret = 'rk_live_1'\nforward_to = '/?t=whsec_1'";
        assert!(parse_settings::<toml::Table>(hidden).is_ok());
    }
}
