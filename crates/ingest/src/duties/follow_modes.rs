//! Keeps the operators' overrides of the modes at hand, and lists this process's sources once, so
//! that an operator's command can see them without a gateway's secret.
//!
//! It has no backoff: the first webhook after an outage waits for it.

use shiponce_store::{
    Limits, Result,
    modes::{self, Listing, Served},
};

use super::POLL;
use crate::Ingest;

pub(super) async fn run(ingest: &Ingest) {
    let mut is_listed = false;
    loop {
        match read_modes(ingest).await {
            Ok(()) => {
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

pub(crate) async fn read_modes(ingest: &Ingest) -> Result<()> {
    let mut tx = ingest.database.begin(Limits::BRIEF).await?;
    let overrides = modes::overrides(&mut tx).await?;
    tx.commit().await?;
    ingest.sources.set_overrides(overrides);
    Ok(())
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
