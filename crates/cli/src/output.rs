//! Writing for people and for scripts. Text from outside never reaches a terminal as anything but text.

use std::{
    io::{self, Write},
    time::Duration,
};

use comfy_table::{ContentArrangement, Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::Value;
use shiponce_domain::Time;

/// Spells out control characters, and those that reorder a line.
pub fn plain(text: &str) -> String {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| {
            if is_unsafe(c) {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}

/// One line. Unlike `println!`, it does not panic when the reader has gone.
pub fn line(text: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", plain(text.as_ref()))
}

pub fn lines(text: &str) -> io::Result<()> {
    text.lines().try_for_each(line)
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)
}

/// With no headings, the rows alone.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Disabled);
    if !headings.is_empty() {
        table.set_header(
            headings
                .iter()
                .map(|heading| heading.replace('_', " ").to_uppercase()),
        );
    }
    table.add_rows(
        rows.into_iter()
            .map(|row| row.iter().map(|cell| plain(cell)).collect::<Vec<_>>()),
    );
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    writeln!(io::stdout(), "{}", table.trim_fmt())
}

/// A table of the named JSON fields of each row, so that `--json` and the table use the same words.
pub fn records<T: Serialize>(fields: &[&str], rows: &[T]) -> io::Result<()> {
    if rows.is_empty() {
        return line("none");
    }
    let rows = rows
        .iter()
        .map(serde_json::to_value)
        .collect::<Result<Vec<_>, _>>()?;
    table(
        fields,
        rows.iter().map(|row| {
            fields
                .iter()
                .map(|field| cell(field, &row[field]))
                .collect()
        }),
    )
}

/// The named JSON fields of one value, a line each.
pub fn record(fields: &[&str], value: &impl Serialize) -> io::Result<()> {
    let value = serde_json::to_value(value)?;
    table(
        &[],
        fields
            .iter()
            .map(|field| vec![field.replace('_', " "), cell(field, &value[field])]),
    )
}

pub fn section<T: Serialize>(title: &str, fields: &[&str], rows: &[T]) -> io::Result<()> {
    line("")?;
    line(title)?;
    records(fields, rows)
}

fn cell(field: &str, value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => match text.parse::<Time>() {
            Ok(time) if field.ends_with("at") || field.ends_with("_time") => {
                time.format("%Y-%m-%d %H:%M:%S").to_string()
            }
            _ => text.clone(),
        },
        Value::Number(rate) if field.ends_with("_rate") => {
            format!("{:.2}%", rate.as_f64().unwrap_or_default() * 100.0)
        }
        Value::Number(number) if number.is_f64() => {
            format!("{:.1}", number.as_f64().unwrap_or_default())
        }
        Value::Array(items) => items
            .iter()
            .map(|item| cell(field, item))
            .collect::<Vec<_>>()
            .join(", "),
        other => other.to_string(),
    }
}

/// A running count on standard error, where that is a terminal.
pub fn progress(what: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg}: {human_pos} ({elapsed})")
        .expect("the template is valid");
    let bar = ProgressBar::no_length()
        .with_style(style)
        .with_message(what.to_owned())
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}
