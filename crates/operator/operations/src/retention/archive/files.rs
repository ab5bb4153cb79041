//! Reading and writing an archive's files, and keeping `prune` and `erase` apart.

use std::{
    fs::{self, File, TryLockError},
    io::{self, BufRead, BufReader, BufWriter, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use chrono::Utc;
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};

use super::{ArchiveError, Kind, Row};

const SUFFIX: &str = ".jsonl.gz";
const PARTIAL_SUFFIX: &str = ".jsonl.gz.partial";

/// A folder that is locked for as long as this lives.
pub struct Folder {
    pub path: PathBuf,
    _lock: File,
}

/// A file that takes its name only when it is whole and on disk. Dropped before then, it is removed.
pub struct Draft {
    lines: Option<BufWriter<GzEncoder<File>>>,
    partial: PathBuf,
    path: PathBuf,
}

pub struct Reader {
    path: PathBuf,
    lines: BufReader<MultiGzDecoder<File>>,
    line: String,
}

impl Folder {
    /// Creates the folder, durably. Several prunes may add to it at once.
    pub fn for_adding(path: &Path) -> Result<Self, ArchiveError> {
        let created = fs::create_dir_all(path)
            .and_then(|()| path.canonicalize())
            .map_err(|error| ArchiveError::Create(path.to_owned(), error))?;
        for ancestor in created.ancestors() {
            // A folder further up may be closed to us, and then we did not create it.
            let _ = File::open(ancestor).and_then(|ancestor| ancestor.sync_all());
        }
        Self::locked(&created, File::try_lock_shared)
    }

    pub fn for_rewriting(path: &Path) -> Result<Self, ArchiveError> {
        Self::locked(path, File::try_lock)
    }

    fn locked(
        path: &Path,
        lock: fn(&File) -> Result<(), TryLockError>,
    ) -> Result<Self, ArchiveError> {
        let folder =
            File::open(path).map_err(|error| ArchiveError::Read(path.to_owned(), error))?;
        match lock(&folder) {
            Err(TryLockError::WouldBlock) => Err(ArchiveError::InUse(path.to_owned())),
            // Some network file systems have no locks.
            Ok(()) | Err(TryLockError::Error(_)) => Ok(Self {
                path: path.to_owned(),
                _lock: folder,
            }),
        }
    }

    /// Returns the new file's name once the whole file is on disk under it.
    pub fn add(
        &self,
        kind: Kind,
        write: impl FnOnce(&mut Draft) -> io::Result<()>,
    ) -> io::Result<String> {
        let name = format!(
            "{kind}s-{}-{:08x}{SUFFIX}",
            Utc::now().format("%Y%m%dT%H%M%S"),
            rand::random::<u32>()
        );
        let mut draft = Draft::new(&self.path.join(&name))?;
        write(&mut draft)?;
        draft.finish()?;
        Ok(name)
    }

    /// Removes the drafts that a crash has left. Their rows are all in the database, or in a whole
    /// file.
    pub fn remove_partial_files(&self) -> Result<(), ArchiveError> {
        for path in ending_in(&self.path, PARTIAL_SUFFIX)? {
            fs::remove_file(&path).map_err(|error| ArchiveError::Rewrite(path, error))?;
        }
        Ok(())
    }
}

impl Draft {
    pub fn new(path: &Path) -> io::Result<Self> {
        let name = path.file_name().unwrap_or_default().display();
        let partial = path.with_file_name(format!(".{name}.partial"));
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o640)
            .open(&partial)?;
        if let Ok(replaced) = fs::metadata(path) {
            file.set_permissions(replaced.permissions())?;
        }
        Ok(Self {
            lines: Some(BufWriter::new(GzEncoder::new(file, Compression::default()))),
            partial,
            path: path.to_owned(),
        })
    }

    pub fn push(&mut self, row: &Row) -> io::Result<()> {
        let lines = self.lines.as_mut().expect("only `finish` takes them");
        serde_json::to_writer(&mut *lines, row)?;
        writeln!(lines)
    }

    pub fn finish(mut self) -> io::Result<()> {
        let lines = self.lines.take().expect("only `finish` takes them");
        lines.into_inner()?.finish()?.sync_all()?;
        fs::rename(&self.partial, &self.path)?;
        File::open(self.path.parent().unwrap_or(&self.path))?.sync_all()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.partial);
    }
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, ArchiveError> {
        let file = File::open(path).map_err(|error| ArchiveError::Read(path.to_owned(), error))?;
        Ok(Self {
            path: path.to_owned(),
            lines: BufReader::new(MultiGzDecoder::new(file)),
            line: String::new(),
        })
    }

    /// The next row, with the line that it is in.
    pub fn row(&mut self) -> Result<Option<(Row<'_>, &str)>, ArchiveError> {
        let damaged = |error| ArchiveError::Damaged(self.path.clone(), error);
        self.line.clear();
        if self.lines.read_line(&mut self.line).map_err(damaged)? == 0 {
            return Ok(None);
        }
        let row = Row::parse(&self.line).map_err(|error| damaged(error.into()))?;
        Ok(Some((row, &self.line)))
    }
}

/// Lists the archive's files by name, which is by kind and then by time.
pub fn whole_files(folder: &Path) -> Result<Vec<PathBuf>, ArchiveError> {
    ending_in(folder, SUFFIX)
}

fn ending_in(folder: &Path, suffix: &str) -> Result<Vec<PathBuf>, ArchiveError> {
    let unreadable = |error| ArchiveError::Read(folder.to_owned(), error);
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        if path.to_string_lossy().ends_with(suffix) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}
