//! Recording the captures of a file that shiponce has never seen.
//!
//! A file cannot record a refund. So a capture is left out if its row does not prove it, or if any row
//! may take its money back. The rest go through the `recorder`, which holds back history.

use bytes::Bytes;
use futures_util::future::try_join_all;
use shiponce_domain::ReceiptSource;
use shiponce_ingest::ExportedCapture;
use shiponce_postgres::{Limits, audit, audit::Actor};

use super::{
    comparison::Comparison,
    entry::Entry,
    error::ExportError,
    kind::{Kind, Proof},
    standing::{ComparedRow, Standing},
    survey::Survey,
};
use crate::recorder::{Novelty, Recorder};

const APPLIED_AT_ONCE: usize = 50;

/// Notes on each capture that was never seen why it is not recorded, or records it.
pub(super) async fn never_seen(
    comparison: &Comparison<'_>,
    survey: &Survey,
    entries: &[Entry],
    rows: &mut [ComparedRow],
) -> Result<(), ExportError> {
    let advice = comparison.recorder.endpoint.kind.gateway().export.id_advice;
    let mut ready = Vec::new();
    for (entry, compared) in entries.iter().zip(rows) {
        if compared.standing != Standing::NeverSeen {
            continue;
        }
        match recordable(survey, entry, advice) {
            Ok(capture) => ready.push((capture, compared)),
            Err(why_not) => _ = compared.note.get_or_insert(why_not),
        }
    }
    if let Some(applier) = &comparison.applier {
        for some in ready.chunks_mut(APPLIED_AT_ONCE) {
            record(comparison.recorder, &applier.actor, some).await?;
        }
    }
    Ok(())
}

fn recordable(survey: &Survey, entry: &Entry, id_advice: &str) -> Result<ExportedCapture, String> {
    let Kind::Capture(capture) = &entry.kind else {
        return Err("only the gateway's API or a webhook can record it".to_owned());
    };
    if capture.proof == Proof::Doubtful {
        return Err("cannot be applied: with no status, it may be a bank debit that is pending or has failed".to_owned());
    }
    let payment_id = entry.id.parse().ok().filter(|_| entry.is_own_id);
    let payment_id = payment_id.ok_or(format!("cannot be applied under this id; {id_advice}"))?;
    if capture.has_money_back() || survey.may_be_taken_back(entry, &capture.amount) {
        return Err(
            "cannot be applied: the file has a refund, a dispute or an unknown row that may be its"
                .to_owned(),
        );
    }
    Ok(ExportedCapture {
        payment_id,
        amount: capture.amount.clone(),
        alias: entry
            .ids
            .iter()
            .find(|id| **id != entry.id)
            .and_then(|id| id.parse().ok()),
        made_at: entry.made_at,
        links: entry.order_id.parse().into_iter().collect(),
        claims: entry.claims.clone(),
    })
}

/// The record of who did it comes first, so that no payment is recorded without one.
async fn record(
    recorder: &Recorder<'_>,
    actor: &Actor,
    ready: &mut [(ExportedCapture, &mut ComparedRow)],
) -> Result<(), ExportError> {
    let evidence = ready
        .iter()
        .map(|(capture, _)| Bytes::from(capture.evidence()));
    let candidates = recorder
        .classify(ReceiptSource::File, evidence.collect())
        .await?;
    let mut news = Vec::new();
    for (candidate, (_, compared)) in candidates.into_iter().zip(ready) {
        let why_not = match candidate.novelty {
            Novelty::New => {
                news.push((candidate, compared));
                continue;
            }
            Novelty::History => {
                "held back: it is from before shiponce was installed; see --include-history"
            }
            Novelty::Undated => {
                "held back: it has no time, and may be history; see --include-history"
            }
            Novelty::Known | Novelty::Unsettled => "it has just been recorded",
        };
        compared.note = Some(why_not.to_owned());
    }
    if news.is_empty() {
        return Ok(());
    }

    let mut tx = recorder.ingest.database().begin(Limits::PATIENT).await?;
    for (_, compared) in &news {
        let target = compared.reference.as_ref().unwrap_or(&compared.id);
        audit::record(
            &mut tx,
            actor,
            "reconcile.apply",
            Some(&recorder.endpoint.tenant),
            target,
        )
        .await?;
    }
    tx.commit().await?;
    let apply = async |(candidate, compared): (_, &mut &mut ComparedRow)| {
        let found = recorder.record(candidate).await?;
        compared.is_applied = true;
        compared.note = Some(format!("recorded, and its receipt is {}", found.outcome));
        Ok::<_, ExportError>(())
    };
    try_join_all(news.into_iter().map(apply)).await.map(drop)
}
