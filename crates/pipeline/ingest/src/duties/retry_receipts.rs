//! Tries due receipts again. Each is read anew from its evidence, and takes the same way through
//! the transaction as when it arrived.
//!
//! A receipt is leased and not locked. If the try comes to nothing, the lease runs out and the
//! receipt is due again. One that is tried twice comes to no harm.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::future::join_all;
use shiponce_domain::{Class, Meaning, Mode, ReceiptSource};
use shiponce_postgres::Result;

use super::{Backlog, LEASE, POLL};
use crate::{
    Deadlines, Ingest, Observation, Source,
    duties::{
        queries,
        queries::{DueReceipt, Lane, Readable, ReceiptLease},
    },
    job::{Job, Origin},
    shops_word::ShopsWord,
};

const FRESH_AT_ONCE: usize = 128;
/// As many as one tenant can have in the fallback.
const MAX_FAILED_ROWS: usize = 3;
/// Longer than the slowest trigger that is waited for.
const FAILED_LEASE: Duration = Duration::from_secs(12);
const BYTES_AT_ONCE: i64 = 512 << 10;

pub(super) async fn step(ingest: &Ingest, lane: Lane) -> Result<Backlog> {
    let sources = ingest.sources.of_tenant(&lane.tenant);
    let readable = sources.iter().map(|source| Readable {
        gateway: &source.gateway,
        endpoint: &source.endpoint,
    });
    let (max_rows, duration) = if lane.has_failed {
        (MAX_FAILED_ROWS, FAILED_LEASE)
    } else {
        (FRESH_AT_ONCE, LEASE)
    };
    let lease = ReceiptLease {
        lane: &lane,
        readable: readable.collect(),
        max_rows,
        max_bytes: BYTES_AT_ONCE,
        duration,
    };
    let due = queries::lease_receipts(&ingest.database, lease).await?;
    let backlog = Backlog::more_if(!due.is_empty());
    join_all(
        due.into_iter()
            .map(|receipt| retry(ingest, receipt, lane.has_failed)),
    )
    .await;
    Ok(backlog)
}

async fn retry(ingest: &Ingest, mut receipt: DueReceipt, has_failed: bool) {
    let sources = match receipt.source {
        ReceiptSource::Webhook | ReceiptSource::Api | ReceiptSource::File => {
            endpoint_sources(ingest, &receipt).await
        }
        ReceiptSource::Shop => Vec::from_iter(shop_source(ingest, &receipt).await),
    };
    let evidence = Bytes::from(std::mem::take(&mut receipt.body));
    let observe = |(source, mode): (Arc<Source>, Mode)| Observation {
        reading: source
            .reader
            .read(receipt.source, receipt.event_id.clone(), evidence.clone()),
        source,
        told_by: receipt.source,
        evidence: evidence.clone(),
        mode,
        traceparent: None,
        sent_by: None,
    };
    // If its own endpoint has been renamed, the right one is that whose account it is.
    let is_foreign = |observation: &Observation| {
        matches!(observation.reading.meaning, Ok(Meaning::Foreign { .. }))
    };
    let Some(observation) = sources.into_iter().map(observe).min_by_key(is_foreign) else {
        tracing::warn!(receipt = receipt.id, tenant = %receipt.tenant, gateway = %receipt.gateway, "no endpoint can read this receipt; give its tenant one for its gateway");
        return;
    };
    let job = Job {
        observation,
        origin: Origin::Retry {
            receipt_id: receipt.id,
            has_failed,
        },
        deadlines: Deadlines::for_retry(has_failed),
    };
    match ingest.batcher.submit(job).await {
        Ok(recorded) => tracing::debug!(
            receipt = receipt.id,
            outcome = %recorded.outcome,
            reason = recorded.reason,
            "tried again"
        ),
        Err(_) => tracing::debug!(receipt = receipt.id, "will be tried again"),
    }
}

/// Its own endpoint, as it is or as it last was, or else the tenant's others at that gateway. It is tried
/// again in the mode in which it came.
async fn endpoint_sources(ingest: &Ingest, receipt: &DueReceipt) -> Vec<(Arc<Source>, Mode)> {
    let DueReceipt {
        tenant,
        gateway,
        endpoint,
        ..
    } = receipt;
    let mut sources = ingest
        .sources
        .of_gateway(tenant, gateway, endpoint.as_str());
    if sources
        .first()
        .is_some_and(|source| source.endpoint == *endpoint)
    {
        sources.truncate(1);
    } else {
        match Source::last_listed(&ingest.database, tenant, endpoint, gateway).await {
            Ok(Some(source)) => sources = vec![source],
            Ok(None) => {}
            Err(_) => sources.clear(),
        }
    }
    sources
        .into_iter()
        .map(|source| (source, receipt.mode))
        .collect()
}

/// What the shop records is judged as it would be at its gateway's endpoint now. With no endpoint,
/// as for cash, it is shiponce's.
async fn shop_source(ingest: &Ingest, receipt: &DueReceipt) -> Option<(Arc<Source>, Mode)> {
    let sources = &ingest.sources;
    if !sources.are_modes_known_within(POLL).await {
        return None;
    }
    let endpoints = sources.of_gateway(&receipt.tenant, &receipt.gateway, receipt.gateway.as_str());
    let endpoint = endpoints.first();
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
        listed: None,
        reader: Box::new(ShopsWord),
    };
    Some((Arc::new(source), mode))
}
