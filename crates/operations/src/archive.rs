//! The files that [`prune`](crate::prune) writes: gzipped JSON Lines, one row to a line.
//!
//! A file is written under a hidden name, synced and then renamed, so a file with the archive's suffix
//! is always whole. There is no index: a search reads every file.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use chrono::Utc;
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shiponce_domain::{DamagedBody, StoredBody, Tenant, words};

const SUFFIX: &str = ".jsonl.gz";
/// The columns that name a row itself.
const OWN_IDS: &[&str] = &["event_id", "dedupe_key"];
/// Those, and the columns that name what it is about.
const ALL_IDS: &[&str] = &[
    "event_id",
    "dedupe_key",
    "reference",
    "payment_id",
    "ordering_key",
];

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("cannot create {}", .0.display())]
    Create(PathBuf, #[source] io::Error),
    #[error("cannot write the archive, so these rows were kept")]
    Write(#[source] io::Error),
    #[error("cannot read {}", .0.display())]
    Read(PathBuf, #[source] io::Error),
    #[error("{} is damaged", .0.display())]
    Damaged(PathBuf, #[source] io::Error),
    #[error(transparent)]
    Body(#[from] DamagedBody),
    #[error("{0} archived bodies have this id; `archive search --json` prints each")]
    NotOneBody(usize),
}

words! {
    Kind {
        Receipt = "receipt",
        Message = "message",
    }
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub kind: Kind,
    #[serde(flatten)]
    pub body: StoredBody,
    #[serde(flatten)]
    pub columns: Map<String, Value>,
}

/// Creates the folder, durably.
pub(crate) fn prepare(folder: &Path) -> Result<PathBuf, ArchiveError> {
    let created = fs::create_dir_all(folder)
        .and_then(|()| folder.canonicalize())
        .map_err(|error| ArchiveError::Create(folder.to_owned(), error))?;
    for ancestor in created.ancestors() {
        // A folder further up may be closed to us, and then we did not create it.
        let _ = File::open(ancestor).and_then(|ancestor| ancestor.sync_all());
    }
    Ok(created)
}

/// Returns the file's name once the whole file is on disk under it.
pub(crate) fn write(folder: &Path, kind: Kind, rows: &[Row]) -> io::Result<String> {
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
    for row in rows {
        serde_json::to_writer(&mut lines, row)?;
        writeln!(lines)?;
    }
    lines.into_inner()?.finish()?.sync_all()?;
    fs::rename(partial, folder.join(&name))?;
    File::open(folder)?.sync_all()?;
    Ok(name)
}

/// A search. Each method tells `progress` how many files it has read.
pub struct Search<'a> {
    pub folder: &'a Path,
    pub tenant: Option<&'a Tenant>,
    /// An id of any kind.
    pub id: &'a str,
}

impl Search<'_> {
    /// The rows that have this reference, payment id, event id or message id.
    pub fn rows(&self, progress: impl Fn(u64)) -> Result<Vec<Row>, ArchiveError> {
        self.find(ALL_IDS, progress)
    }

    /// The exact bytes of the one receipt or message that has this id.
    pub fn body(&self, progress: impl Fn(u64)) -> Result<Vec<u8>, ArchiveError> {
        let mut bodies = Vec::new();
        for row in self.find(OWN_IDS, progress)? {
            bodies.push(row.body.bytes()?);
        }
        bodies.sort();
        bodies.dedup();
        if bodies.len() != 1 {
            return Err(ArchiveError::NotOneBody(bodies.len()));
        }
        Ok(bodies.remove(0))
    }

    fn find(&self, columns: &[&str], progress: impl Fn(u64)) -> Result<Vec<Row>, ArchiveError> {
        let paths = files_in(self.folder)
            .map_err(|error| ArchiveError::Read(self.folder.to_owned(), error))?;
        let mut found = Vec::new();
        // An interrupted prune archives a row twice.
        let mut seen = HashSet::new();
        for (files_read, path) in (1..).zip(&paths) {
            let file = File::open(path).map_err(|error| ArchiveError::Read(path.clone(), error))?;
            let damaged = |error| ArchiveError::Damaged(path.clone(), error);
            for line in BufReader::new(MultiGzDecoder::new(file)).lines() {
                let line = line.map_err(damaged)?;
                let row = serde_json::from_str(&line).map_err(|error| damaged(error.into()))?;
                if self.matches(&row, columns) && seen.insert(line) {
                    found.push(row);
                }
            }
            progress(files_read);
        }
        Ok(found)
    }

    fn matches(&self, row: &Row, columns: &[&str]) -> bool {
        let text_in = |column: &str| row.columns.get(column).and_then(Value::as_str);
        if let Some(tenant) = self.tenant
            && text_in("tenant") != Some(tenant.as_str())
        {
            return false;
        }
        // A message names its order only in its ordering key.
        columns
            .iter()
            .filter_map(|column| text_in(column))
            .any(|id| id == self.id || id.strip_prefix("order:") == Some(self.id))
    }
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.to_string_lossy().ends_with(SUFFIX) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const BYTES: &[u8] = b"\xff\x00 not text";

    fn archive_a_message(folder: &Path) {
        let columns =
            json!({ "tenant": "shop", "dedupe_key": "m1", "ordering_key": "order:ord_1" });
        let row = Row {
            kind: Kind::Message,
            body: BYTES.to_vec().into(),
            columns: serde_json::from_value(columns).unwrap(),
        };
        write(folder, Kind::Message, &[row]).unwrap();
    }

    #[test]
    fn a_row_that_was_archived_twice_is_found_once_with_its_exact_bytes() {
        let folder = tempfile::tempdir().unwrap();
        archive_a_message(folder.path());
        archive_a_message(folder.path());
        let search = |id| Search {
            folder: folder.path(),
            tenant: None,
            id,
        };
        assert_eq!(search("ord_1").rows(drop).unwrap().len(), 1);
        assert_eq!(search("m1").body(drop).unwrap(), BYTES);
        assert!(matches!(
            search("ord_1").body(drop),
            Err(ArchiveError::NotOneBody(0))
        ));
    }

    #[test]
    fn another_tenant_finds_nothing() {
        let folder = tempfile::tempdir().unwrap();
        archive_a_message(folder.path());
        let other = "other".parse().unwrap();
        let search = Search {
            folder: folder.path(),
            tenant: Some(&other),
            id: "m1",
        };
        assert!(search.rows(drop).unwrap().is_empty());
    }
}
