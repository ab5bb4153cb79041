//! Tries due receipts again. Each is read anew from its evidence, and takes the same way through
//! the transaction as when it arrived.
//!
//! A receipt is leased and not locked. If the try comes to nothing, the lease runs out and the
//! receipt is due again. One that is tried twice comes to no harm.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::join_all;
use shiponce_domain::{Class, Mode, ReceiptSource};
use shiponce_store::{
    Result,
    duties::{self, DueReceipt, Readable, ReceiptLease},
};
use tokio::time::timeout;

use super::{Backlog, LEASE, POLL};
use crate::{
    Deadlines, Ingest, Observation, Source,
    job::{Job, Origin},
    shops_word::ShopsWord,
};

const AT_ONCE: usize = 128;
const BYTES_AT_ONCE: i64 = 4 << 20;

pub(super) async fn step(ingest: &Ingest) -> Result<Backlog> {
    let readable = ingest.sources.iter().map(|source| Readable {
        tenant: &source.tenant,
        gateway: &source.gateway,
        endpoint: &source.endpoint,
    });
    let lease = ReceiptLease {
        readable: readable.collect(),
        max_rows: AT_ONCE.min(ingest.batcher.room_for_retries()),
        max_bytes: BYTES_AT_ONCE,
        duration: LEASE,
    };
    let due = duties::lease_receipts(&ingest.database, lease).await?;
    let backlog = Backlog::more_if(!due.is_empty());
    let tries = due.into_iter().map(|receipt| retry(ingest, receipt));
    // A try that is slow goes on in the batcher, and holds up no others.
    let _ = timeout(POLL, join_all(tries)).await;
    Ok(backlog)
}

async fn retry(ingest: &Ingest, receipt: DueReceipt) {
    let found = match receipt.source {
        ReceiptSource::Webhook | ReceiptSource::Api | ReceiptSource::File => {
            endpoint_source(ingest, &receipt)
        }
        ReceiptSource::Shop => shop_source(ingest, &receipt).await,
    };
    let Some((source, mode)) = found else {
        return;
    };
    let evidence = Bytes::from(receipt.body);
    let job = Job {
        observation: Observation {
            source: source.clone(),
            told_by: receipt.source,
            reading: source
                .reader
                .read(receipt.source, receipt.event_id, evidence.clone()),
            evidence,
            mode,
            traceparent: None,
        },
        origin: Origin::Retry {
            receipt_id: receipt.id,
        },
        deadlines: Deadlines::for_retry(),
    };
    match ingest.batcher.submit(job).await {
        Ok(recorded) => tracing::debug!(
            receipt = receipt.id,
            outcome = %recorded.outcome,
            reason = recorded.reason,
            "tried again"
        ),
        Err(cause) => tracing::debug!(receipt = receipt.id, ?cause, "will be tried again"),
    }
}

/// It is tried again in the mode in which it came.
fn endpoint_source(ingest: &Ingest, receipt: &DueReceipt) -> Option<(Arc<Source>, Mode)> {
    let endpoint = receipt.endpoint.as_str();
    let source = ingest
        .sources
        .of_receipt(&receipt.tenant, &receipt.gateway, endpoint)?;
    Some((source.clone(), receipt.mode))
}

/// What the shop records is judged as it would be at its gateway's endpoint now. With no endpoint,
/// as for cash, it is shiponce's.
async fn shop_source(ingest: &Ingest, receipt: &DueReceipt) -> Option<(Arc<Source>, Mode)> {
    let sources = &ingest.sources;
    if !sources.are_modes_known_within(POLL).await {
        return None;
    }
    let endpoint = sources.of_receipt(&receipt.tenant, &receipt.gateway, receipt.gateway.as_str());
    let mode = endpoint.map_or(Mode::Enforce, |endpoint| {
        sources.modes(endpoint).of(Class::Payment)
    });
    let source = Source {
        tenant: receipt.tenant.clone(),
        gateway: receipt.gateway.clone(),
        endpoint: receipt.endpoint.clone(),
        file_mode: mode,
        has_old_handler: endpoint.is_some_and(|endpoint| endpoint.has_old_handler),
        is_shared_account: false,
        reader: Box::new(ShopsWord),
    };
    Some((Arc::new(source), mode))
}
