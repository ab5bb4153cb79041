//! Keeps a process's endpoints up to date: those of its file, and those in the database.
//!
//! Twice a second it reads the latest version, and then only the rows that are newer than what it has.
//! While Postgres is away, the last ones that were read stand. Where both have a name, the file's holds.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use shiponce_postgres::{Database, Limits, Result};
use tokio::{sync::watch, time::sleep};

use crate::{queries, queries::Stored};

const POLL: Duration = Duration::from_millis(500);
const ROWS_AT_ONCE: i64 = 500;

/// `tenant/name`
pub type Name = String;
pub type Entries<T> = BTreeMap<Name, Entry<T>>;

/// `T` is what the process makes of an endpoint.
pub struct Catalog<T> {
    pub entries: Entries<T>,
    /// False until the database has been heard from.
    pub is_complete: bool,
}

#[derive(Clone)]
pub enum Entry<T> {
    InFile(T),
    Stored(T),
    /// It is stored, and cannot be opened. The cause is in the log.
    Unusable,
}

struct Follower<T, Build> {
    database: Database,
    build: Build,
    stored: Arc<Entries<T>>,
    /// Absent while all must be read afresh.
    version: Option<i64>,
}

impl<T> Entry<T> {
    pub fn usable(&self) -> Option<&T> {
        match self {
            Self::InFile(endpoint) | Self::Stored(endpoint) => Some(endpoint),
            Self::Unusable => None,
        }
    }
}

/// The first catalog comes at once, and has only the file's endpoints.
pub fn follow<T: Clone + Send + Sync + 'static>(
    database: Database,
    mut file: watch::Receiver<Vec<(Name, T)>>,
    build: impl Fn(&Stored) -> Result<T, String> + Send + Sync + 'static,
) -> watch::Receiver<Arc<Catalog<T>>> {
    let (stored, mut latest_stored) = watch::channel(None);
    tokio::spawn(Follower::new(database, build).run(stored));
    let (catalogs, receiver) = watch::channel(catalog(&file.borrow_and_update(), None));
    // Apart from the follower, so that a change of the file does not wait for Postgres.
    tokio::spawn(async move {
        loop {
            let changed = tokio::select! {
                changed = file.changed() => changed,
                changed = latest_stored.changed() => changed,
            };
            if changed.is_err() {
                break;
            }
            let merged = catalog(&file.borrow(), latest_stored.borrow().as_deref());
            catalogs.send_replace(merged);
        }
    });
    receiver
}

fn catalog<T: Clone>(file: &[(Name, T)], stored: Option<&Entries<T>>) -> Arc<Catalog<T>> {
    let mut entries = stored.cloned().unwrap_or_default();
    entries.extend(
        file.iter()
            .map(|(name, endpoint)| (name.clone(), Entry::InFile(endpoint.clone()))),
    );
    Arc::new(Catalog {
        entries,
        is_complete: stored.is_some(),
    })
}

/// Once, for a command.
pub async fn read_all<T: Clone>(
    database: &Database,
    file: &[(Name, T)],
    build: impl Fn(&Stored) -> Result<T, String>,
) -> Result<Arc<Catalog<T>>> {
    let mut follower = Follower::new(database.clone(), build);
    follower.catch_up().await?;
    Ok(catalog(file, Some(&follower.stored)))
}

impl<T: Clone, Build: Fn(&Stored) -> Result<T, String>> Follower<T, Build> {
    fn new(database: Database, build: Build) -> Self {
        Self {
            database,
            build,
            stored: Arc::default(),
            version: None,
        }
    }

    /// Returns whether anything may have changed.
    async fn catch_up(&mut self) -> Result<bool> {
        let latest = queries::latest_version(&self.database).await?;
        if self.version == Some(latest) {
            return Ok(false);
        }
        // A version that has gone back is a restored database's, so all is read afresh.
        let known = self.version.filter(|version| *version < latest);
        let mut stored = if known.is_some() {
            Entries::clone(&self.stored)
        } else {
            BTreeMap::new()
        };
        let mut version = known.unwrap_or(0);
        while version < latest {
            let mut tx = self.database.begin(Limits::BRIEF).await?;
            let rows = queries::changed_since(&mut tx, version, ROWS_AT_ONCE).await?;
            tx.commit().await?;
            version = rows.last().map_or(latest, |row| row.version);
            for row in &rows {
                self.apply(&mut stored, row);
            }
        }
        self.stored = Arc::new(stored);
        self.version = Some(version);
        Ok(true)
    }

    fn apply(&self, stored: &mut Entries<T>, row: &Stored) {
        let name = format!("{}/{}", row.tenant, row.name);
        if row.settings.is_none() {
            stored.remove(&name);
            return;
        }
        let entry = match (self.build)(row) {
            Ok(endpoint) => Entry::Stored(endpoint),
            Err(cause) => {
                tracing::error!(endpoint = name, cause, "cannot use a stored endpoint");
                Entry::Unusable
            }
        };
        stored.insert(name, entry);
    }

    async fn run(mut self, latest: watch::Sender<Option<Arc<Entries<T>>>>) {
        loop {
            match self.catch_up().await {
                Ok(true) => _ = latest.send_replace(Some(self.stored.clone())),
                Ok(false) => {}
                Err(error) => {
                    tracing::debug!(%error, "cannot read the stored endpoints");
                    // The database that comes back may have been restored.
                    self.version = None;
                }
            }
            sleep(POLL).await;
        }
    }
}
