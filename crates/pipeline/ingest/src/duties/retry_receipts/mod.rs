//! Tries due receipts again. Each is read anew from its evidence, and takes the same way through
//! the transaction as when it arrived.
//!
//! A receipt is leased and not locked. If the try comes to nothing, the lease runs out and the
//! receipt is due again. One that is tried twice comes to no harm.

mod due;

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use shiponce_domain::{Class, Meaning, Mode, ReceiptSource};
use shiponce_endpoints::listing;
use shiponce_postgres::Result;
use shiponce_service::Remaining;

pub(super) use self::due::due_lanes;
use self::due::{DueReceipt, LeaseTerms};
use super::{LEASE, POLL, lanes::Lane};
use crate::{
    Deadlines, Ingest, Observation, Source,
    job::{Job, Origin},
};

const FRESH_AT_ONCE: usize = 128;
/// As many as one tenant can have in the fallback.
const MAX_FAILED_ROWS: usize = 3;
/// Longer than the slowest trigger that is waited for.
const FAILED_LEASE: Duration = Duration::from_secs(12);
const BYTES_AT_ONCE: i64 = 512 << 10;

pub(super) async fn step(ingest: &Ingest, lane: Lane) -> Result<Remaining> {
    let (max_rows, duration) = if lane.has_failed {
        (MAX_FAILED_ROWS, FAILED_LEASE)
    } else {
        (FRESH_AT_ONCE, LEASE)
    };
    let terms = LeaseTerms {
        lane: &lane,
        endpoints: ingest.catalog().of_tenant(&lane.tenant),
        max_rows,
        max_bytes: BYTES_AT_ONCE,
        duration,
    };
    let due = due::lease(&ingest.database, terms).await?;
    let remaining = Remaining::more_if(!due.is_empty());
    join_all(
        due.into_iter()
            .map(|receipt| retry(ingest, receipt, lane.has_failed)),
    )
    .await;
    Ok(remaining)
}

async fn retry(ingest: &Ingest, mut receipt: DueReceipt, has_failed: bool) {
    let sources = match receipt.source {
        ReceiptSource::Webhook | ReceiptSource::Api | ReceiptSource::File => {
            endpoint_sources(ingest, &receipt).await
        }
        ReceiptSource::Shop => Vec::from_iter(shop_source(ingest, &receipt).await),
    };
    let evidence = Bytes::from(std::mem::take(&mut receipt.body));
    let observe = |(source, mode): (Source, Mode)| Observation {
        reading: source.read(receipt.source, receipt.event_id.clone(), evidence.clone()),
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
async fn endpoint_sources(ingest: &Ingest, receipt: &DueReceipt) -> Vec<(Source, Mode)> {
    let DueReceipt {
        tenant,
        gateway,
        endpoint,
        ..
    } = receipt;
    let mut endpoints = ingest
        .catalog()
        .of_gateway(tenant, gateway, endpoint.as_str());
    if endpoints
        .first()
        .is_some_and(|first| first.name == *endpoint)
    {
        endpoints.truncate(1);
    } else {
        match listing::last_listed(&ingest.database, tenant, endpoint, gateway).await {
            Ok(Some(listed)) => endpoints = vec![listed],
            Ok(None) => {}
            Err(_) => endpoints.clear(),
        }
    }
    endpoints
        .into_iter()
        .map(|endpoint| (Source::Endpoint(endpoint), receipt.mode))
        .collect()
}

/// What the shop records is judged as it would be at its gateway's endpoint now. With no endpoint,
/// as for cash, it is shiponce's.
async fn shop_source(ingest: &Ingest, receipt: &DueReceipt) -> Option<(Source, Mode)> {
    if !ingest.modes.are_known_within(POLL).await {
        return None;
    }
    let endpoints =
        ingest
            .catalog()
            .of_gateway(&receipt.tenant, &receipt.gateway, receipt.gateway.as_str());
    let endpoint = endpoints.first();
    let mode = endpoint.map_or(Mode::Enforce, |endpoint| {
        ingest.modes.of(endpoint).of(Class::Payment)
    });
    let source = Source::Shop {
        tenant: receipt.tenant.clone(),
        gateway: receipt.gateway.clone(),
        name: receipt.endpoint.clone(),
        has_old_handler: endpoint.is_some_and(|endpoint| endpoint.forward_to.is_some()),
    };
    Some((source, mode))
}
