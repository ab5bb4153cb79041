//! Keeps the operators' overrides of the modes at hand, and lists this process's sources once, so
//! that an operator's command can see them without a gateway's secret.
//!
//! It has no backoff: the first webhook after an outage waits for it.

use shiponce_store::{
    Database, Limits, Result,
    modes::{self, Listing, Override},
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
    let listings: Vec<Listing> = ingest
        .sources
        .iter()
        .map(|source| Listing {
            tenant: source.tenant.to_string(),
            name: source.endpoint.to_string(),
            mode: source.file_mode,
            has_old_handler: source.has_old_handler,
        })
        .collect();
    modes::list_endpoints(&ingest.database, &listings)
        .await
        .inspect_err(|error| tracing::debug!(%error, "cannot list the endpoints"))
        .is_ok()
}
