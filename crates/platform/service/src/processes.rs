//! Which processes are running, and which endpoints their settings files hold.

use std::collections::HashMap;

use serde::Serialize;
use shiponce_domain::Time;
use shiponce_postgres::{Database, Limits, Result, Tx};
use sqlx::types::Json;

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

/// Returns false if the process was not known, so that its endpoints must be given again.
pub async fn note(
    database: &Database,
    id: &str,
    kind: &str,
    file_endpoints: Option<&[String]>,
    refusals: &Refusals,
) -> Result<bool> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let query = sqlx::query_scalar!(
        r#"select shiponce.note_process($1, $2, $3, $4) as "was_known!""#,
        id,
        kind,
        file_endpoints,
        Json(refusals) as _
    );
    let was_known = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(was_known)
}

/// Those in the file of any process that has been seen of late.
pub async fn file_endpoints(tx: &mut Tx) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        r#"select distinct unnest(file_endpoints) as "name!" from shiponce.processes
           where seen_at > now() - interval '30 seconds'"#
    );
    Ok(query.fetch_all(tx).await?)
}
