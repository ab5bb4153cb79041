//! Tries due receipts again. Each is read anew from its evidence, and takes the same way through
//! the transaction as when it arrived.
//!
//! A receipt is leased and not locked. If the try comes to nothing, the lease runs out and the
//! receipt is due again. One that is tried twice comes to no harm.

use bytes::Bytes;
use futures_util::future::join_all;
use shiponce_store::{
    Result,
    duties::{self, DueReceipt, Readable, ReceiptLease},
};
use tokio::time::timeout;

use super::{Backlog, LEASE, POLL};
use crate::{
    Deadlines, Ingest, Observation,
    job::{Job, Origin},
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
    let sources = &ingest.sources;
    let Some(source) = sources.of_receipt(&receipt.tenant, &receipt.gateway, &receipt.endpoint)
    else {
        return;
    };
    let evidence = Bytes::from(receipt.body);
    let job = Job {
        observation: Observation {
            source: source.clone(),
            reading: source.reader.read(receipt.event_id, evidence.clone()),
            evidence,
            mode: receipt.mode,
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
