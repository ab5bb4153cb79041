//! `shiponce archive`

use std::{
    io::{self, BufWriter, IsTerminal, Write},
    path::PathBuf,
};

use anyhow::Result;
use serde_json::{Map, Value};
use shiponce_operations::retention::archive::{Kind, Row, Search};

use crate::{arguments::Scope, output};

const RECEIPT_FIELDS: [&str; 7] = [
    "received_at",
    "tenant",
    "gateway",
    "event_id",
    "event_type",
    "reference",
    "outcome",
];
const MESSAGE_FIELDS: [&str; 4] = ["created_at", "dedupe_key", "state", "published_at"];
const MAX_ROWS_IN_TABLES: usize = 5000;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shiponce archive search ord_1 --archive /var/lib/shiponce/archive
  shiponce archive body evt_1 --archive /var/lib/shiponce/archive > evidence.json")]
pub struct Archive {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the rows that have this reference, payment id, event id or message id
    Search(Query),
    /// Print the exact bytes of the receipt or message that has this id
    Body(Query),
}

#[derive(clap::Args)]
struct Query {
    id: String,
    /// The folder that `prune` wrote to
    #[arg(long, value_name = "DIR")]
    archive: PathBuf,
}

impl Archive {
    pub fn run(self) -> Result<()> {
        if let Command::Search(query) = &self.command
            && self.scope.json
        {
            return print_json(&query.within(&self.scope));
        }
        let bar = output::progress("files read");
        // The search drops this, and with it the bar, before anything is printed.
        let progress = move |count| bar.set_position(count);
        match &self.command {
            Command::Search(query) => print_rows(&query.within(&self.scope), progress),
            Command::Body(query) => {
                let body = query.within(&self.scope).body(progress)?;
                Ok(print_body(&body)?)
            }
        }
    }
}

impl Query {
    fn within<'a>(&'a self, scope: &'a Scope) -> Search<'a> {
        Search {
            folder: &self.archive,
            tenant: scope.tenant.as_ref(),
            id: &self.id,
        }
    }
}

/// Each row is printed as it is found.
fn print_json(search: &Search) -> Result<()> {
    let mut output = BufWriter::new(io::stdout().lock());
    let mut is_first = true;
    search.rows(drop, |row| {
        output.write_all(if is_first { b"[\n" } else { b",\n" })?;
        is_first = false;
        anyhow::Ok(serde_json::to_writer_pretty(&mut output, row).map_err(io::Error::from)?)
    })?;
    output.write_all(if is_first { b"[]\n" } else { b"\n]\n" })?;
    Ok(output.flush()?)
}

fn print_rows(search: &Search, progress: impl Fn(u64)) -> Result<()> {
    let cells = |row: &Row, fields: &[&str]| -> Map<String, Value> {
        fields
            .iter()
            .map(|field| ((*field).to_owned(), row.get(field).unwrap_or_default()))
            .collect()
    };
    let mut receipts = Vec::new();
    let mut messages = Vec::new();
    let mut left_out = 0;
    search.rows(progress, |row| {
        if receipts.len() + messages.len() == MAX_ROWS_IN_TABLES {
            left_out += 1;
        } else if row.kind() == Some(Kind::Receipt) {
            receipts.push(cells(row, &RECEIPT_FIELDS));
        } else {
            messages.push(cells(row, &MESSAGE_FIELDS));
        }
        anyhow::Ok(())
    })?;
    output::section("Receipts", &RECEIPT_FIELDS, &receipts)?;
    output::section("Messages", &MESSAGE_FIELDS, &messages)?;
    if left_out > 0 {
        eprintln!("There are {left_out} more; --json has all");
    }
    Ok(())
}

/// A file or a pipe gets the exact bytes. A terminal gets them escaped.
fn print_body(body: &[u8]) -> io::Result<()> {
    if io::stdout().is_terminal() {
        output::lines(&String::from_utf8_lossy(body))?;
    } else {
        io::stdout().write_all(body)?;
    }
    io::stdout().flush()
}
