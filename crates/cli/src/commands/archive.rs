//! `shiponce archive`, and the files that `prune` writes: gzipped JSON Lines, one row to a line.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::Utc;
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shiponce_store::operator::prune::{Kind, Removed};

use crate::{arguments::Scope, output};

const SUFFIX: &str = ".jsonl.gz";

/// Text where it can be, so that `zgrep` finds it.
#[derive(Serialize, Deserialize)]
pub enum Body {
    #[serde(rename = "body")]
    Text(String),
    #[serde(rename = "body_base64")]
    Base64(String),
}

#[derive(Serialize, Deserialize)]
struct Row {
    kind: Kind,
    #[serde(flatten)]
    body: Body,
    #[serde(flatten)]
    columns: Map<String, Value>,
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(
            |error| Self::Base64(BASE64_STANDARD.encode(error.as_bytes())),
            Self::Text,
        )
    }
}

impl Body {
    pub fn bytes(&self) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Text(text) => text.clone().into_bytes(),
            Self::Base64(text) => BASE64_STANDARD.decode(text).context("body_base64")?,
        })
    }
}

/// Creates the folder, durably.
pub fn prepare(folder: &Path) -> Result<PathBuf> {
    let folder = fs::create_dir_all(folder)
        .and_then(|()| folder.canonicalize())
        .with_context(|| format!("cannot create {}", folder.display()))?;
    // A folder further up may be closed to us, and then we did not create it.
    folder
        .ancestors()
        .filter_map(|ancestor| File::open(ancestor).ok())
        .for_each(|ancestor| _ = ancestor.sync_all());
    Ok(folder)
}

/// Returns the file's name once the whole file is on disk under it.
pub fn write(folder: &Path, kind: Kind, rows: Vec<Removed>) -> io::Result<String> {
    let name = format!(
        "{kind}s-{}-{:08x}{SUFFIX}",
        Utc::now().format("%Y%m%dT%H%M%S"),
        rand::random::<u32>()
    );
    let partial = folder.join(format!(".{name}.partial"));
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o640)
        .open(&partial)?;
    let mut lines = BufWriter::new(GzEncoder::new(file, Compression::default()));
    for Removed { columns, body } in rows {
        serde_json::to_writer(
            &mut lines,
            &Row {
                kind,
                body: body.into(),
                columns: columns.0,
            },
        )?;
        writeln!(lines)?;
    }
    lines.into_inner()?.finish()?.sync_all()?;
    fs::rename(partial, folder.join(&name))?;
    File::open(folder)?.sync_all().map(|()| name)
}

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
        match &self.command {
            Command::Search(query) => {
                let rows = query.find(
                    &self.scope,
                    &[
                        "reference",
                        "payment_id",
                        "event_id",
                        "dedupe_key",
                        "ordering_key",
                    ],
                )?;
                self.scope.print(&rows, |rows| {
                    let of = |kind| {
                        rows.iter()
                            .filter(|row| row.kind == kind)
                            .collect::<Vec<_>>()
                    };
                    let receipts = [
                        "received_at",
                        "tenant",
                        "gateway",
                        "event_id",
                        "event_type",
                        "reference",
                        "outcome",
                    ];
                    output::section("Receipts", &receipts, &of(Kind::Receipt))?;
                    output::section(
                        "Messages",
                        &["created_at", "dedupe_key", "state", "published_at"],
                        &of(Kind::Message),
                    )
                })
            }
            Command::Body(query) => {
                let rows = query.find(&self.scope, &["event_id", "dedupe_key"])?;
                let bodies = rows
                    .iter()
                    .map(|row| row.body.bytes())
                    .collect::<Result<HashSet<_>>>()?;
                ensure!(
                    bodies.len() == 1,
                    "{} archived bodies have this id; `archive search --json` prints each",
                    bodies.len()
                );
                for body in bodies {
                    if io::IsTerminal::is_terminal(&io::stdout()) {
                        output::lines(&String::from_utf8_lossy(&body))?;
                    } else {
                        io::stdout().write_all(&body)?;
                    }
                }
                Ok(io::stdout().flush()?)
            }
        }
    }
}

impl Query {
    fn find(&self, scope: &Scope, columns: &[&str]) -> Result<Vec<Row>> {
        let entries = fs::read_dir(&self.archive)
            .with_context(|| format!("cannot read {}", self.archive.display()))?;
        let mut paths = entries
            .map(|entry| Ok(entry?.path()))
            .collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| path.to_string_lossy().ends_with(SUFFIX));
        paths.sort();
        let (bar, as_key) = (output::progress("files read"), format!("order:{}", self.id));
        let has_id = |row: &Row| {
            columns
                .iter()
                .filter_map(|c| row.columns.get(*c))
                .any(|id| *id == self.id || *id == as_key)
        };
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        for path in bar.wrap_iter(paths.iter()) {
            for line in BufReader::new(MultiGzDecoder::new(File::open(path)?)).lines() {
                let row: Row = line
                    .and_then(|line| Ok(serde_json::from_str(&line)?))
                    .with_context(|| format!("{} is damaged", path.display()))?;
                let is_in_scope = scope.tenant().is_none_or(|tenant| {
                    row.columns.get("tenant").is_some_and(|own| own == tenant)
                });
                // An interrupted run archives a row twice.
                if has_id(&row) && is_in_scope && seen.insert(serde_json::to_string(&row)?) {
                    found.push(row);
                }
            }
        }
        Ok(found)
    }
}
