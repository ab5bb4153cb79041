//! Which processes are running, and which endpoints their settings files hold.

use std::{collections::HashMap, time::Duration};

use serde::Serialize;
use shiponce_domain::Time;
use shiponce_postgres::{Database, Limits, Result, Tx};
use sqlx::types::Json;
use tokio::{sync::watch, time::timeout};

const EVERY: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_secs(2);

/// By `tenant/name`.
pub type Refusals = HashMap<String, Refused>;

/// An endpoint's requests that failed verification at one receiver.
#[derive(Clone, Default, Serialize)]
pub struct Refused {
    pub count: u64,
    pub last_at: Time,
    pub last_cause: &'static str,
    /// Of those that had a signature. The others are most likely a stranger's scan.
    pub signed_count: u64,
    pub last_signed_at: Option<Time>,
}

/// The heartbeat. The names in the file go with it only when they have changed, or the database may lack them.
pub async fn keep_noting(
    database: Database,
    kind: &'static str,
    mut in_file: watch::Receiver<Vec<String>>,
    refusals: impl Fn() -> Refusals,
) {
    let id = format!("{:016x}", rand::random::<u64>());
    let mut are_names_noted = false;
    let mut beats = 0;
    loop {
        let names = (!are_names_noted).then(|| in_file.borrow_and_update().clone());
        let noted = note(&database, &id, kind, names.as_deref(), &refusals(), beats).await;
        are_names_noted = noted
            .as_ref()
            .is_ok_and(|count| *count > beats || names.is_some());
        beats = noted.unwrap_or(beats);
        let pause = if are_names_noted { EVERY } else { RETRY_AFTER };
        match timeout(pause, in_file.changed()).await {
            Ok(Ok(())) => are_names_noted = false,
            Ok(Err(_)) => return,
            Err(_) => {}
        }
    }
}

/// Returns how many heartbeats the database now has. If that is no more than `beats`, it has gone back.
async fn note(
    database: &Database,
    id: &str,
    kind: &str,
    file_endpoints: Option<&[String]>,
    refusals: &Refusals,
    beats: i64,
) -> Result<i64> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let query = sqlx::query_scalar!(
        r#"select shiponce.note_process($1, $2, $3, $4, $5, $6) as "beats!""#,
        id,
        kind,
        file_endpoints,
        Json(refusals) as _,
        Json(shiponce_service::troubles::current()) as _,
        beats
    );
    let beats = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(beats)
}

/// Those in the file of any process that has been seen of late.
pub async fn file_endpoints(tx: &mut Tx) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        r#"select distinct unnest(file_endpoints) as "name!" from shiponce.processes
           where seen_at > now() - interval '30 seconds'"#
    );
    Ok(query.fetch_all(tx).await?)
}
