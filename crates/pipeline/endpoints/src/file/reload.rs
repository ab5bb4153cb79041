//! Reading the settings again when they change, or on SIGHUP.
//!
//! The file and its `file:` secrets are polled through their symbolic links, so the swap by which
//! Kubernetes updates a mounted Secret is seen too. What was read counts only once the files have then
//! lain still for a moment: half of a file that is being written may well be valid.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use anyhow::{Result, ensure};
use metrics::{counter, gauge};
use parking_lot::Mutex;
use shiponce_service::troubles::{self, Trouble};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::watch,
    task::spawn_blocking,
    time::timeout,
};

/// The kind of problem.
const REFUSED: &str = "settings_refused";
const POLL: Duration = Duration::from_secs(2);
const STILL_FOR: Duration = Duration::from_millis(300);

/// How many parts of this process refuse the settings. Each reads only what it needs, so they may differ.
static REFUSING: Mutex<usize> = Mutex::new(0);

/// `T` is the part of the settings that a process needs.
pub struct Reloading<T> {
    /// Empty where no file is named.
    path: PathBuf,
    load: Box<Load<T>>,
    files: Files,
    value: watch::Sender<T>,
    names: watch::Sender<Vec<String>>,
    hangups: Signal,
    is_refusing: bool,
}

/// Reads the file. It names each file that holds a secret to its argument, before it reads that file.
type Load<T> = dyn Fn(&mut dyn FnMut(PathBuf)) -> Result<Loaded<T>> + Send;

pub struct Loaded<T> {
    /// Each `tenant/name` in the file.
    pub names: Vec<String>,
    pub value: T,
}

/// How each file stood before it was read. Absent for one that was not there.
#[derive(Default)]
struct Files(BTreeMap<PathBuf, Option<Stamp>>);

#[derive(PartialEq, Eq)]
struct Stamp {
    inode: u64,
    bytes: u64,
    changed_at: (i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        Some(Self {
            inode: file.ino(),
            bytes: file.len(),
            changed_at: (file.ctime(), file.ctime_nsec()),
        })
    }
}

impl Files {
    fn note(&mut self, path: PathBuf) {
        self.0
            .entry(path)
            .or_insert_with_key(|path| Stamp::of(path));
    }

    fn have_changed(&self) -> bool {
        self.0.iter().any(|(path, stamp)| Stamp::of(path) != *stamp)
    }
}

impl<T: Send + Sync + 'static> Reloading<T> {
    /// At the start, a mistake is an error.
    pub fn read(
        path: PathBuf,
        load: impl Fn(&mut dyn FnMut(PathBuf)) -> Result<Loaded<T>> + Send + 'static,
    ) -> Result<Self> {
        let hangups = signal(SignalKind::hangup())?;
        let mut files = Files::default();
        files.note(path.clone());
        let Loaded { names, value } = load(&mut |file| files.note(file))?;
        Ok(Self {
            path,
            load: Box::new(load),
            files,
            names: watch::Sender::new(names),
            value: watch::Sender::new(value),
            hangups,
            is_refusing: false,
        })
    }

    /// Each `tenant/name` in the file.
    pub fn names(&self) -> watch::Receiver<Vec<String>> {
        self.names.subscribe()
    }

    /// From here on a mistake is logged and counted, and the last good settings stay.
    pub fn follow(self) -> watch::Receiver<T> {
        for result in ["applied", "refused"] {
            counter!("shiponce_settings_reloads_total", "result" => result).increment(0);
        }
        gauge!("shiponce_settings_refused").set(0);
        let values = self.value.subscribe();
        tokio::spawn(self.run());
        values
    }

    async fn run(mut self) {
        loop {
            let is_asked = timeout(POLL, self.hangups.recv()).await.is_ok();
            if self.path == PathBuf::new() {
                continue;
            }
            // Reading files blocks, so `self` goes to another thread and is handed back.
            let looking = spawn_blocking(move || {
                if is_asked || self.files.have_changed() {
                    self.read_again();
                }
                self
            });
            let Ok(same) = looking.await else { return };
            self = same;
        }
    }

    fn read_again(&mut self) {
        self.files = Files::default();
        let result = self.try_read();
        thread::sleep(STILL_FOR);
        if self.files.have_changed() {
            return;
        }
        self.note_refusing(result.is_err());
        let outcome = if result.is_ok() { "applied" } else { "refused" };
        match result {
            Ok(Loaded { names, value }) => {
                self.names.send_replace(names);
                self.value.send_replace(value);
                tracing::info!("read the settings again");
            }
            Err(error) => {
                let error = format!("{error:#}");
                tracing::error!(
                    error,
                    "cannot use the changed settings; the last good ones stay"
                );
                Trouble::new(REFUSED, self.path.display(), error).raise();
            }
        }
        counter!("shiponce_settings_reloads_total", "result" => outcome).increment(1);
    }

    fn note_refusing(&mut self, is_refusing: bool) {
        let mut refusing = REFUSING.lock();
        *refusing = *refusing + usize::from(is_refusing) - usize::from(self.is_refusing);
        self.is_refusing = is_refusing;
        gauge!("shiponce_settings_refused").set(u8::from(*refusing > 0));
        if *refusing == 0 {
            troubles::clear_all(REFUSED);
        }
    }

    fn try_read(&mut self) -> Result<Loaded<T>> {
        self.files.note(self.path.clone());
        ensure!(
            Stamp::of(&self.path).is_none_or(|file| file.bytes > 0),
            "{} is empty",
            self.path.display()
        );
        (self.load)(&mut |file| self.files.note(file))
    }
}
