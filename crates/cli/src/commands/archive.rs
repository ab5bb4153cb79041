//! `shiponce archive`

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use anyhow::Result;
use shiponce_operations::archive::{Kind, Row, Search};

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
        let bar = output::progress("files read");
        // The search drops this, and with it the bar, before anything is printed.
        let progress = move |count| bar.set_position(count);
        match &self.command {
            Command::Search(query) => {
                let rows = query.within(&self.scope).rows(progress)?;
                self.scope.print(&rows, |rows| print_rows(rows))
            }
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

fn print_rows(rows: &[Row]) -> io::Result<()> {
    let of = |kind| -> Vec<&Row> { rows.iter().filter(|row| row.kind == kind).collect() };
    output::section("Receipts", &RECEIPT_FIELDS, &of(Kind::Receipt))?;
    output::section("Messages", &MESSAGE_FIELDS, &of(Kind::Message))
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
