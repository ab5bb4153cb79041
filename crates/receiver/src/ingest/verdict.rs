//! What each event comes to, decided between the load and the write. No I/O.

use std::time::Duration;

use shiponce_domain::{Changes, Ledger, Message, Outcome, Owner, PaymentEvent, Report, Time};
use shiponce_gateways::Meaning;
use shiponce_store::{
    receipts::{ReceiptUpdate, Verdict, lead_of_gateway_ref, lead_of_reference},
    retry::Backoff,
};

use super::{
    Depth, Job, LONGEST_RETRY_WAIT, Obstacle, Recorded,
    transaction::{Case, Standing},
};

const WAIT_AFTER_LOCK: Duration = Duration::from_secs(1);

pub(super) struct Decided<'a> {
    pub changes: Changes,
    pub updates: Vec<ReceiptUpdate<'a>>,
    /// One for each case.
    pub recorded: Vec<Recorded>,
}

pub(super) fn decide<'a>(
    cases: &[Case<'a>],
    mut ledger: Ledger,
    depth: Depth,
    obstacle: Option<&Obstacle>,
    now: Time,
) -> Decided<'a> {
    let (mut updates, mut recorded, mut relayed) = (Vec::new(), Vec::new(), Vec::new());
    for case in cases {
        let (verdict, tries) = match &case.standing {
            Standing::Repeat { outcome, is_due } => {
                recorded.push(Recorded {
                    outcome: *outcome,
                    reason: None,
                    delivery: None,
                    owner: None,
                    is_due: *is_due,
                });
                continue;
            }
            Standing::New { .. } => (try_once(case, &mut ledger, depth, obstacle, now), 0),
            Standing::Retried { stored, tries } => (
                after(stored, try_once(case, &mut ledger, depth, obstacle, now)),
                *tries,
            ),
        };
        relayed.extend(relayed_message(case.job, now).filter(|_| depth == Depth::Order));
        recorded.push(Recorded {
            outcome: verdict.outcome,
            reason: verdict.reason.clone(),
            delivery: None,
            owner: verdict.handled_by,
            is_due: false,
        });
        if !matches!(&case.standing, Standing::New { inserted } if *inserted == verdict) {
            updates.push(update(case, verdict, obstacle, tries));
        }
    }
    let mut changes = ledger.into_changes();
    changes.messages.append(&mut relayed);
    Decided {
        changes,
        updates,
        recorded,
    }
}

/// The verdict as far as the body alone tells it, supposing that a payment finds its order.
pub(super) fn expected(job: &Job) -> Verdict {
    let handled_by = Some(job.mode.owner());
    let applied = Verdict {
        outcome: Outcome::Applied,
        reason: None,
        reference: None,
        payment_id: None,
        handled_by,
    };
    let ignored = |reason: &String| Verdict {
        outcome: Outcome::Ignored,
        reason: Some(reason.clone()),
        handled_by: Some(Owner::Legacy),
        ..applied.clone()
    };
    match &job.reading.meaning {
        Ok(Meaning::Payment(event)) => Verdict {
            reference: event.references.first().cloned(),
            payment_id: event.payment_id().cloned(),
            ..applied
        },
        Ok(Meaning::Ignored { payment_id, .. }) if job.reading.relayed.is_some() => Verdict {
            payment_id: payment_id.clone(),
            ..applied
        },
        Ok(Meaning::Ignored { reason, payment_id }) => Verdict {
            payment_id: payment_id.clone(),
            ..ignored(reason)
        },
        Ok(Meaning::Foreign { reason }) => ignored(reason),
        Err(unreadable) => Verdict {
            outcome: Outcome::Error,
            reason: Some(unreadable.to_string()),
            payment_id: unreadable.payment_id.clone(),
            ..applied
        },
    }
}

fn try_once(
    case: &Case,
    ledger: &mut Ledger,
    depth: Depth,
    obstacle: Option<&Obstacle>,
    now: Time,
) -> Verdict {
    let mut verdict = expected(case.job);
    if let Some(event) = &case.event {
        let report = report(case.job, event);
        let effect = match depth {
            Depth::Order => Some(ledger.apply(report, now)),
            Depth::Payment => Some(ledger.record(report)),
            Depth::Receipt => None,
        };
        verdict.payment_id = event.payment_id().cloned();
        // A refund or dispute of a payment that nobody owns is the old handler's.
        verdict.handled_by = effect
            .as_ref()
            .map(|effect| effect.owner.unwrap_or(Owner::Legacy));
        if let Some(effect) = effect {
            let is_relayed_news =
                effect.outcome == Outcome::NoChange && case.job.reading.relayed.is_some();
            verdict.outcome = if is_relayed_news {
                Outcome::Applied
            } else {
                effect.outcome
            };
            verdict.reason =
                (effect.outcome == Outcome::Waiting).then(|| "no order is known for it".to_owned());
            verdict.reference = effect.reference;
        } else {
            verdict.reference = None;
        }
    }
    match obstacle.filter(|_| has_work(case)) {
        Some(obstacle) => Verdict {
            outcome: obstacle.outcome,
            reason: Some(obstacle.cause.clone()),
            ..verdict
        },
        None => verdict,
    }
}

/// Whether it needs more than its receipt.
fn has_work(case: &Case) -> bool {
    case.event.is_some() || case.job.reading.relayed.is_some()
}

/// A receipt's verdict after a further try.
fn after(stored: &Verdict, latest: Verdict) -> Verdict {
    let outcome = stored.outcome.then(latest.outcome);
    Verdict {
        outcome,
        reason: if outcome == stored.outcome && outcome != latest.outcome {
            stored.reason.clone()
        } else {
            latest.reason
        },
        reference: latest.reference.or_else(|| stored.reference.clone()),
        payment_id: latest.payment_id.or_else(|| stored.payment_id.clone()),
        handled_by: stored.handled_by.or(latest.handled_by),
    }
}

fn update<'a>(
    case: &Case<'a>,
    verdict: Verdict,
    obstacle: Option<&Obstacle>,
    tries: i32,
) -> ReceiptUpdate<'a> {
    let (tenant, gateway) = (&case.job.endpoint.tenant, &case.job.endpoint.gateway);
    let leads = case.event.iter().flat_map(|event| {
        let by_reference = event
            .references
            .iter()
            .map(|reference| lead_of_reference(tenant, reference));
        by_reference.chain(
            event
                .gateway_refs()
                .map(|id| lead_of_gateway_ref(tenant, gateway, id)),
        )
    });
    let retry_in = obstacle
        .filter(|_| has_work(case))
        .map(|obstacle| match obstacle.outcome {
            Outcome::Waiting => WAIT_AFTER_LOCK,
            _ => Backoff::after(tries, LONGEST_RETRY_WAIT),
        });
    ReceiptUpdate {
        id: case.receipt_id,
        event_type: &case.job.reading.event_type,
        fact: case.event.as_ref().map(|event| event.fact.label()),
        leads: leads.collect(),
        retry_in_ms: retry_in.map(|wait| wait.as_millis()),
        verdict,
    }
}

fn report<'a>(job: &'a Job, event: &'a PaymentEvent) -> Report<'a> {
    Report {
        tenant: &job.endpoint.tenant,
        gateway: &job.endpoint.gateway,
        event,
        mode: job.mode,
        has_old_handler: job.endpoint.forward_to.is_some(),
        traceparent: job.traceparent.as_deref(),
    }
}

fn relayed_message(job: &Job, now: Time) -> Option<Message> {
    let (relayed, tenant, owner) = (
        job.reading.relayed.as_ref()?,
        &job.endpoint.tenant,
        job.mode.owner(),
    );
    let message = Message::relayed(
        tenant,
        &relayed.event_type,
        &job.reading.event_id,
        &relayed.payload,
        owner,
        now,
    );
    Some(Message {
        traceparent: job.traceparent.clone(),
        ..message
    })
}
