//! When each secret last matched, so that an operator knows when an old one can go.
//!
//! A match is noted in memory and written every few seconds, so it costs a webhook no statement.

use std::{collections::HashMap, time::Duration};

use chrono::Utc;
use parking_lot::Mutex;
use shiponce_domain::Time;
use shiponce_endpoints::listing::{self, SecretUse};
use shiponce_gateways::Endpoint;
use shiponce_postgres::{Database, Result};
use shiponce_service::{Poller, Remaining};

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

    /// Runs until it is dropped.
    pub async fn keep_writing(&self, database: &Database) {
        let step = || async { self.write(database).await.map(|()| Remaining::Nothing) };
        Poller::new("note which secrets have matched", PAUSE)
            .run(step)
            .await;
    }

    async fn write(&self, database: &Database) -> Result<()> {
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
        listing::note_matches(database, &rows).await?;
        // A secret that has matched again meanwhile stays, for the next write.
        self.matches
            .lock()
            .retain(|key, at| matches.get(key) != Some(at));
        Ok(())
    }
}
