//! When each secret last matched, so that an operator knows when an old one can go.
//!
//! A match is noted in memory and written every few seconds, so it costs a webhook no statement.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::Utc;
use parking_lot::Mutex;
use shiponce_domain::Time;
use shiponce_endpoints::{queries, queries::SecretUse, secrets_of};
use shiponce_gateways::Endpoint;
use shiponce_postgres::{Database, Limits, Result};

const PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Secret {
    tenant: String,
    endpoint: String,
    fingerprint: String,
}

#[derive(Default)]
pub(crate) struct SecretUses {
    /// When each last matched, until that has been written.
    matches: Mutex<HashMap<Secret, Time>>,
    /// The file's endpoints, until their secrets have been listed.
    unlisted: Mutex<Option<Vec<Arc<Endpoint>>>>,
}

impl SecretUses {
    pub fn note_match(&self, endpoint: &Endpoint, fingerprint: &str) {
        let secret = Secret {
            tenant: endpoint.tenant.as_str().to_owned(),
            endpoint: endpoint.name.as_str().to_owned(),
            fingerprint: fingerprint.to_owned(),
        };
        self.matches.lock().insert(secret, Utc::now());
    }

    pub fn note_file(&self, endpoints: Vec<Arc<Endpoint>>) {
        *self.unlisted.lock() = Some(endpoints);
    }

    /// Runs until it is dropped.
    pub async fn keep_writing(&self, database: &Database) {
        loop {
            if let Err(error) = self.write(database).await {
                tracing::debug!(%error, "cannot note which secrets have matched");
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn write(&self, database: &Database) -> Result<()> {
        let unlisted = self.unlisted.lock().take();
        if let Some(endpoints) = unlisted
            && let Err(error) = list(database, &endpoints).await
        {
            self.unlisted.lock().get_or_insert(endpoints);
            return Err(error);
        }
        let matches = self.matches.lock().clone();
        if matches.is_empty() {
            return Ok(());
        }
        let row = |(secret, at): (Secret, Time)| SecretUse {
            tenant: secret.tenant,
            name: secret.endpoint,
            fingerprint: secret.fingerprint,
            expires_at: None,
            last_matched_at: Some(at),
        };
        let rows: Vec<SecretUse> = matches.clone().into_iter().map(row).collect();
        queries::note_matches(database, &rows).await?;
        // A secret that has matched again meanwhile stays, for the next write.
        self.matches
            .lock()
            .retain(|key, at| matches.get(key) != Some(at));
        Ok(())
    }
}

async fn list(database: &Database, in_file: &[Arc<Endpoint>]) -> Result<()> {
    let secrets: Vec<SecretUse> = in_file
        .iter()
        .flat_map(|endpoint| secrets_of(endpoint))
        .collect();
    let mut tx = database.begin(Limits::BRIEF).await?;
    queries::set_secrets(&mut tx, &secrets).await?;
    tx.commit().await
}
