//! Writing for people and for scripts. Text from outside never reaches a terminal as anything but text.
//!
//! A table is made from the same JSON that `--json` prints, and every line and cell passes through
//! [`plain`].

use std::{
    io::{self, BufWriter, Write},
    time::Duration,
};

use comfy_table::{ContentArrangement, Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::Value;
use shiponce_domain::Time;

const PROGRESS_LINE_EVERY: Duration = Duration::from_secs(5);

/// Spells out control characters, and those that reorder a line.
pub fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders {
            plain.extend(c.escape_default());
        } else {
            plain.push(c);
        }
    }
    plain
}

/// An error and its causes, on one line.
pub fn in_words(error: anyhow::Error) -> String {
    format!("{error:#}")
}

/// Prints one line. Unlike `println!`, this does not panic when the reader has gone.
pub fn line(text: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", plain(text.as_ref()))
}

pub fn lines(text: &str) -> io::Result<()> {
    for each in text.lines() {
        line(each)?;
    }
    Ok(())
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    let mut output = BufWriter::new(io::stdout().lock());
    serde_json::to_writer_pretty(&mut output, value)?;
    writeln!(output)?;
    output.flush()
}

/// Prints a table. With no headings, it prints the rows alone.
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
    for row in rows {
        table.add_row(row.iter().map(|cell| plain(cell)));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    writeln!(io::stdout(), "{}", table.trim_fmt())
}

/// A table of the named JSON fields of each row, so that `--json` and the table use the same words.
pub fn records<T: Serialize>(fields: &[&str], rows: &[T]) -> io::Result<()> {
    if rows.is_empty() {
        return line("none");
    }
    let mut cells = Vec::new();
    for row in rows {
        let row = serde_json::to_value(row)?;
        let row = fields.iter().map(|field| cell(field, &row[field]));
        cells.push(row.collect());
    }
    table(fields, cells)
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

/// The field's name says whether its value is a time or a rate.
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

/// A running count on standard error. Where that is no terminal, long work writes a line now and then.
pub fn progress(what: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg}: {human_pos} ({elapsed})")
        .expect("the template is valid");
    let bar = ProgressBar::no_length()
        .with_style(style)
        .with_message(what.to_owned())
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    if bar.is_hidden() {
        let watched = bar.downgrade();
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(PROGRESS_LINE_EVERY);
                let Some(bar) = watched.upgrade() else { return };
                let seconds = bar.elapsed().as_secs();
                let _ = writeln!(
                    io::stderr(),
                    "{}: {} ({seconds} s)",
                    plain(&bar.message()),
                    bar.position()
                );
            }
        });
    }
    bar
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_could_steer_a_terminal_is_spelled_out() {
        assert_eq!(plain("a\x1b[2J\r\nb"), r"a\u{1b}[2J\r\nb");
        assert_eq!(plain("\u{202e}1\u{2066}"), r"\u{202e}1\u{2066}");
    }

    #[test]
    fn ordinary_text_of_any_script_stays() {
        let text = r#"₹499 "ऑर्डर" a\b"#;
        assert_eq!(plain(text), text);
    }

    #[test]
    fn only_a_field_named_as_a_time_is_shown_as_one() {
        let time = "2026-03-04T05:06:07.890Z";
        assert_eq!(cell("received_at", &json!(time)), "2026-03-04 05:06:07");
        assert_eq!(cell("gateway_time", &json!(time)), "2026-03-04 05:06:07");
        assert_eq!(cell("reference", &json!(time)), time);
    }

    #[test]
    fn rates_are_percentages_and_whole_numbers_keep_every_digit() {
        assert_eq!(cell("duplicate_rate", &json!(0.125)), "12.50%");
        assert_eq!(cell("seconds", &json!(1.26)), "1.3");
        assert_eq!(cell("amount_minor", &json!(i64::MAX)), i64::MAX.to_string());
    }

    #[test]
    fn nothing_is_a_dash_and_a_list_has_commas() {
        assert_eq!(cell("note", &Value::Null), "-");
        assert_eq!(cell("failures", &json!(["a", 2, null])), "a, 2, -");
    }
}
