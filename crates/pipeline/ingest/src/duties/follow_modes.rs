//! Keeps the operators' overrides of the modes at hand, and lists the file's endpoints whenever they
//! change, so that an operator's command can see them without a gateway's secret.
//!
//! It has no backoff: the first webhook after an outage waits for it.

use std::sync::Arc;

use shiponce_endpoints::{modes, modes::Served};
use shiponce_gateways::Endpoint;
use shiponce_postgres::{DatabaseError, Limits, Result};

use super::POLL;
use crate::Ingest;

pub(super) async fn run(ingest: &Ingest) {
    let mut changes = ingest.sources.changes();
    let mut listed = None;
    changes.mark_changed();
    loop {
        if let Err(error) = read_modes(ingest).await {
            tracing::debug!(%error, "cannot read the modes");
            if matches!(error, DatabaseError::NewerSchema) {
                ingest.sources.forget_overrides();
            }
        } else if changes.has_changed().unwrap_or_default() {
            changes.mark_unchanged();
            let in_file: Vec<_> = ingest
                .sources
                .all()
                .iter()
                .filter_map(|source| source.listed.clone())
                .collect();
            if !listed
                .as_ref()
                .is_some_and(|listed: &Vec<_>| are_same(listed, &in_file))
            {
                match list(ingest, &in_file).await {
                    Ok(()) => listed = Some(in_file),
                    Err(error) => {
                        tracing::debug!(%error, "cannot list the endpoints");
                        changes.mark_changed();
                    }
                }
            }
            ingest.listed.notify_one();
        }
        tokio::time::sleep(POLL).await;
    }
}

fn are_same(these: &[Arc<Endpoint>], those: &[Arc<Endpoint>]) -> bool {
    these
        .iter()
        .map(Arc::as_ptr)
        .eq(those.iter().map(Arc::as_ptr))
}

pub(crate) async fn read_modes(ingest: &Ingest) -> Result<()> {
    let mut tx = ingest.database.begin(Limits::BRIEF).await?;
    let overrides = modes::overrides(&mut tx).await?;
    tx.commit().await?;
    ingest.sources.set_overrides(overrides);
    Ok(())
}

async fn list(ingest: &Ingest, endpoints: &[Arc<Endpoint>]) -> Result<()> {
    let served: Vec<Served> = endpoints
        .iter()
        .map(|endpoint| shiponce_endpoints::served(endpoint))
        .collect();
    let mut tx = ingest.database.begin(Limits::BRIEF).await?;
    modes::list_endpoints(&mut tx, &served).await?;
    tx.commit().await
}
