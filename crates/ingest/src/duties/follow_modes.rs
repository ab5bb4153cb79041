//! Keeps the operators' overrides of the modes at hand, and lists this process's sources once, so
//! that an operator's command can see them without a gateway's secret.
//!
//! It has no backoff: the first webhook after an outage waits for it.

use shiponce_store::{
    Database, Limits, Result,
    modes::{self, Listing, Override, Served},
};

use super::POLL;
use crate::Ingest;

pub(super) async fn run(ingest: &Ingest) {
    let mut is_listed = false;
    loop {
        match read_overrides(&ingest.database).await {
            Ok(overrides) => {
                ingest.sources.set_overrides(overrides);
                if !is_listed {
                    is_listed = list_sources(ingest).await;
                    ingest.listed.notify_one();
                }
            }
            Err(error) => tracing::debug!(%error, "cannot read the modes"),
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn read_overrides(database: &Database) -> Result<Vec<Override>> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let overrides = modes::overrides(&mut tx).await?;
    tx.commit().await?;
    Ok(overrides)
}

/// Returns whether it succeeded.
async fn list_sources(ingest: &Ingest) -> bool {
    let served: Vec<Served> = ingest
        .sources
        .iter()
        .map(|source| Served {
            listing: Listing {
                tenant: source.tenant.to_string(),
                name: source.endpoint.to_string(),
                mode: source.file_mode,
                has_old_handler: source.has_old_handler,
            },
            gateway: &source.gateway,
            is_shared_account: source.is_shared_account,
        })
        .collect();
    modes::list_endpoints(&ingest.database, &served)
        .await
        .inspect_err(|error| tracing::debug!(%error, "cannot list the endpoints"))
        .is_ok()
}
