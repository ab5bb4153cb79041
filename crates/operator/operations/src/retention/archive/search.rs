//! Finding rows in an archive by an id.

use std::{collections::HashSet, path::Path};

use sha2::{Digest, Sha256};
use shiponce_domain::Tenant;

use super::{
    ArchiveError, Row,
    files::{Reader, whole_files},
};

/// The columns that name a row itself.
const OWN_IDS: &[&str] = &["event_id", "dedupe_key"];
/// The columns that name a row itself, or what it is about.
const ALL_IDS: &[&str] = &[
    "event_id",
    "dedupe_key",
    "reference",
    "payment_id",
    "ordering_key",
];

/// A search. Each method tells `progress` how many files it has read.
pub struct Search<'a> {
    pub folder: &'a Path,
    pub tenant: Option<&'a Tenant>,
    /// An id of any kind.
    pub id: &'a str,
}

impl Search<'_> {
    /// Hands over the rows that have this reference, payment id, event id or message id.
    pub fn rows<E: From<ArchiveError>>(
        &self,
        progress: impl Fn(u64),
        each: impl FnMut(&Row) -> Result<(), E>,
    ) -> Result<(), E> {
        self.find(ALL_IDS, progress, each)
    }

    /// The exact bytes of the one receipt or message that has this id.
    pub fn body(&self, progress: impl Fn(u64)) -> Result<Vec<u8>, ArchiveError> {
        let mut digests = HashSet::new();
        let mut body = Vec::new();
        self.find(OWN_IDS, progress, |row| {
            if row.is_erased() {
                return Err(ArchiveError::Erased);
            }
            body = row.body()?;
            digests.insert(Sha256::digest(&body));
            Ok(())
        })?;
        if digests.len() != 1 {
            return Err(ArchiveError::NotOneBody(digests.len()));
        }
        Ok(body)
    }

    fn find<E: From<ArchiveError>>(
        &self,
        columns: &[&str],
        progress: impl Fn(u64),
        mut each: impl FnMut(&Row) -> Result<(), E>,
    ) -> Result<(), E> {
        // An interrupted prune archives a row twice.
        let mut seen = HashSet::new();
        for (files_read, path) in (1..).zip(whole_files(self.folder)?) {
            let mut reader = Reader::open(&path)?;
            while let Some((row, line)) = reader.row()? {
                if self.matches(&row, columns) && seen.insert(Sha256::digest(line)) {
                    each(&row)?;
                }
            }
            progress(files_read);
        }
        Ok(())
    }

    fn matches(&self, row: &Row, columns: &[&str]) -> bool {
        if self
            .tenant
            .is_some_and(|tenant| row.text("tenant") != tenant.as_str())
        {
            return false;
        }
        // A message names its order only in its ordering key.
        columns
            .iter()
            .filter_map(|column| row.get::<String>(column))
            .any(|id| id == self.id || id.strip_prefix("order:") == Some(self.id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::retention::archive::{Kind, files::Folder};

    const BYTES: &[u8] = b"\xff\x00 not text";

    fn archive_a_message(folder: &Path) {
        let mut row =
            Row::parse(r#"{"tenant": "shop", "dedupe_key": "m1", "ordering_key": "order:ord_1"}"#)
                .unwrap();
        row.set_body(BYTES.to_vec());
        Folder::for_adding(folder)
            .unwrap()
            .add(Kind::Message, |file| file.push(&row))
            .unwrap();
    }

    fn count(search: &Search) -> usize {
        let mut count = 0;
        let each = |_: &Row| {
            count += 1;
            Ok::<_, ArchiveError>(())
        };
        search.rows(drop, each).unwrap();
        count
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
        assert_eq!(count(&search("ord_1")), 1);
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
        assert_eq!(count(&search), 0);
    }
}
