//! Printing a file's compared rows. JSON and CSV are written as they come; text keeps only a few.

use std::{
    collections::BTreeMap,
    io::{self, BufWriter, Stdout, Write},
};

use serde_json::json;
use shiponce_operations::reports::spreadsheet::inert;
use shiponce_reconciler::export::{ComparedRow, Standing};
use strum::VariantArray;

use crate::output;

/// How many rows of each standing the text shows.
const SHOWN: usize = 20;
const FIELDS: [&str; 9] = [
    "row",
    "standing",
    "id",
    "reference",
    "amount_minor",
    "currency",
    "made_at",
    "is_applied",
    "note",
];
const SHOWN_FIELDS: [&str; 7] = [
    "row",
    "id",
    "reference",
    "amount_minor",
    "currency",
    "made_at",
    "note",
];

#[derive(Clone, Copy)]
pub(super) enum Style {
    Text,
    Json,
    Csv,
}

pub(super) struct Printer {
    sink: Sink,
    counts: BTreeMap<Standing, u64>,
    applied: u64,
}

enum Sink {
    Text(BTreeMap<Standing, Vec<ComparedRow>>),
    Json(BufWriter<Stdout>),
    Csv(Box<csv::Writer<Stdout>>),
}

impl Printer {
    pub fn start(style: Style) -> io::Result<Self> {
        let sink = match style {
            Style::Text => Sink::Text(BTreeMap::new()),
            Style::Json => {
                let mut out = BufWriter::new(io::stdout());
                out.write_all(b"{\"rows\": [")?;
                Sink::Json(out)
            }
            Style::Csv => {
                let mut out = csv::WriterBuilder::new()
                    .has_headers(false)
                    .from_writer(io::stdout());
                out.write_record(FIELDS)?;
                Sink::Csv(Box::new(out))
            }
        };
        Ok(Self {
            sink,
            counts: Standing::VARIANTS
                .iter()
                .map(|standing| (*standing, 0))
                .collect(),
            applied: 0,
        })
    }

    pub fn add(&mut self, compared: &ComparedRow) -> io::Result<()> {
        let is_first = self.counts.values().all(|count| *count == 0);
        *self.counts.entry(compared.standing).or_default() += 1;
        self.applied += u64::from(compared.is_applied);
        match &mut self.sink {
            Sink::Text(kept) => {
                let kept = kept.entry(compared.standing).or_default();
                if kept.len() < SHOWN {
                    kept.push(compared.clone());
                }
            }
            Sink::Json(out) => {
                out.write_all(if is_first { b"\n" } else { b",\n" })?;
                serde_json::to_writer(out, compared)?;
            }
            Sink::Csv(out) => {
                let cell = |text: &String| inert(text, output::plain);
                let compared = ComparedRow {
                    id: cell(&compared.id),
                    reference: compared.reference.as_ref().map(cell),
                    note: compared.note.as_ref().map(cell),
                    ..compared.clone()
                };
                out.serialize(compared)
                    .map_err(|error| match error.into_kind() {
                        csv::ErrorKind::Io(error) => error,
                        other => io::Error::other(format!("{other:?}")),
                    })?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> io::Result<()> {
        match self.sink {
            Sink::Text(kept) => print_text(&self.counts, self.applied, &kept),
            Sink::Json(mut out) => {
                writeln!(
                    out,
                    "\n], \"counts\": {}, \"applied\": {}}}",
                    json!(self.counts),
                    self.applied
                )?;
                out.flush()
            }
            Sink::Csv(mut out) => out.flush(),
        }
    }
}

fn print_text(
    counts: &BTreeMap<Standing, u64>,
    applied: u64,
    kept: &BTreeMap<Standing, Vec<ComparedRow>>,
) -> io::Result<()> {
    let name = |standing: &Standing| standing.into_str().replace('_', " ");
    let mut rows: Vec<Vec<String>> = counts
        .iter()
        .map(|(standing, count)| vec![name(standing), count.to_string()])
        .collect();
    if applied > 0 {
        rows.push(vec!["applied".to_owned(), applied.to_string()]);
    }
    output::table(&[], rows)?;
    for (standing, rows) in kept {
        if matches!(standing, Standing::Agrees | Standing::Skipped) {
            continue;
        }
        let mut title = name(standing);
        if counts[standing] > SHOWN as u64 {
            title += &format!(" ({SHOWN} of {}; --csv has all)", counts[standing]);
        }
        output::section(&title, &SHOWN_FIELDS, rows)?;
    }
    Ok(())
}
