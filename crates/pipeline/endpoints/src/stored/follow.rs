//! Reading the stored endpoints, once or for as long as a process runs.
//!
//! Twice a second a process reads the latest version, and then only the rows that are newer than what it has.
//! While Postgres is away, the endpoints that were last read stand.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use shiponce_gateways::{Endpoint, EndpointSettings};
use shiponce_postgres::{Database, DatabaseError, Limits, Result};
use shiponce_service::{
    Poller, Remaining,
    troubles::{self, Trouble},
};
use tokio::sync::{Mutex, watch};

use super::{Row, Vault, open, rows};
use crate::{Entry, Secrets};

/// The kind of problem.
const UNUSABLE: &str = "unusable_endpoint";
const POLL: Duration = Duration::from_millis(500);
const ROWS_AT_ONCE: i64 = 500;

/// By `tenant/name`.
type Entries = BTreeMap<String, Entry>;

/// The value is `None` until the database has been heard from.
pub(crate) fn follow(
    database: Database,
    build: impl Fn(&Row) -> Result<Arc<Endpoint>, String> + Send + Sync + 'static,
) -> watch::Receiver<Option<Arc<Entries>>> {
    let (latest, receiver) = watch::channel(None::<Arc<Entries>>);
    tokio::spawn(async move {
        let version = Mutex::new(None);
        let catch_up = || async {
            let mut version = version.lock().await;
            // After a failure all is read afresh: the database that comes back may have been restored.
            let known = version.take();
            let newest = rows::latest_version(&database).await?;
            if known != Some(newest) {
                // So it is after a version that has gone back.
                let known = known.filter(|known| *known < newest);
                if known.is_none() {
                    troubles::clear_all(UNUSABLE);
                }
                let before = known.and(latest.borrow().clone());
                let mut entries = before.as_deref().cloned().unwrap_or_default();
                let apply = |row: &Row| apply(&mut entries, row, &build);
                each_row(&database, known.unwrap_or(0), newest, apply).await?;
                latest.send_replace(Some(Arc::new(entries)));
            }
            *version = Some(newest);
            Ok::<_, DatabaseError>(Remaining::Nothing)
        };
        Poller::new("read the stored endpoints", POLL)
            .without_backoff()
            .run(catch_up)
            .await
    });
    receiver
}

/// For a command. An endpoint that cannot be opened is logged, and left out.
pub async fn read_all(database: &Database, vault: &Vault) -> Result<Vec<EndpointSettings>> {
    let mut all = BTreeMap::new();
    let newest = rows::latest_version(database).await?;
    each_row(database, 0, newest, |row| {
        if row.settings.is_some() {
            match open(vault, row, Secrets::Api) {
                Ok(settings) => _ = all.insert(name_of(row), settings),
                Err(cause) => report_unusable(row, &cause),
            }
        }
    })
    .await?;
    Ok(all.into_values().collect())
}

async fn each_row(
    database: &Database,
    mut past: i64,
    newest: i64,
    mut visit: impl FnMut(&Row),
) -> Result<()> {
    while past < newest {
        let mut tx = database.begin(Limits::BRIEF).await?;
        let changed = rows::changed_since(&mut tx, past, ROWS_AT_ONCE).await?;
        tx.commit().await?;
        past = changed.last().map_or(newest, |row| row.version);
        changed.iter().for_each(&mut visit);
    }
    Ok(())
}

fn apply(entries: &mut Entries, row: &Row, build: impl Fn(&Row) -> Result<Arc<Endpoint>, String>) {
    troubles::clear(UNUSABLE, &name_of(row));
    if row.settings.is_none() {
        entries.remove(&name_of(row));
        return;
    }
    let built = build(row).inspect_err(|cause| report_unusable(row, cause));
    entries.insert(name_of(row), built.map_or(Entry::Unusable, Entry::Stored));
}

fn name_of(row: &Row) -> String {
    format!("{}/{}", row.tenant, row.name)
}

fn report_unusable(row: &Row, cause: &str) {
    tracing::error!(
        endpoint = name_of(row),
        cause,
        "cannot use a stored endpoint"
    );
    Trouble::new(UNUSABLE, name_of(row), cause)
        .of_tenant(&row.tenant)
        .raise();
}
