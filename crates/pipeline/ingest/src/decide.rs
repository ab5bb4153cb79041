//! What each observation comes to, decided between the load and the write. No I/O.
//!
//! The money's rules are the domain's `Ledger`. This file feeds it the events in turn, and works
//! out from its answers what each receipt is to say.

use shiponce_domain::{Changes, Ledger, Message, Outcome, Ownership, PaymentEvent, Time, Verdict};
use shiponce_service::Backoff;

use crate::{
    Observation, Recorded,
    fallback_policy::{Parking, Step, WriteScope},
    receipts::ReceiptUpdate,
    take_receipts::{Entry, Receipt},
};

/// Everything to write, and to answer.
pub(crate) struct Decision<'a> {
    pub changes: Changes,
    pub updates: Vec<ReceiptUpdate<'a>>,
    /// One for each entry.
    pub recorded: Vec<Recorded>,
}

pub(crate) fn all<'a>(
    entries: &'a [Entry<'a>],
    mut ledger: Ledger,
    step: &Step,
    now: Time,
) -> Decision<'a> {
    let mut updates = Vec::new();
    let mut recorded = Vec::new();
    for entry in entries {
        let verdict = match &entry.receipt {
            Receipt::Duplicate { is_due } => {
                recorded.push(without_verdict(Outcome::Duplicate, *is_due));
                continue;
            }
            Receipt::Conflict => {
                recorded.push(without_verdict(Outcome::Conflict, false));
                continue;
            }
            Receipt::Closed(outcome) => {
                recorded.push(without_verdict(*outcome, false));
                continue;
            }
            Receipt::New(inserted) => {
                let verdict = try_once(entry, &mut ledger, step, now);
                if verdict != *inserted {
                    updates.push(update(entry, verdict.clone(), step, 0));
                }
                verdict
            }
            Receipt::Retried { stored, tries } => {
                let verdict = stored.then(try_once(entry, &mut ledger, step, now));
                updates.push(update(entry, verdict.clone(), step, *tries));
                verdict
            }
        };
        recorded.push(Recorded {
            outcome: verdict.outcome,
            reason: verdict.reason,
            reference: verdict.reference,
            delivery: None,
            owner: verdict.handled_by,
            is_due: false,
        });
    }
    Decision {
        changes: ledger.into_changes(),
        updates,
        recorded,
    }
}

fn without_verdict(outcome: Outcome, is_due: bool) -> Recorded {
    Recorded {
        outcome,
        reason: None,
        reference: None,
        delivery: None,
        owner: None,
        is_due,
    }
}

/// The verdict of this try by itself.
fn try_once(entry: &Entry, ledger: &mut Ledger, step: &Step, now: Time) -> Verdict {
    let observation = entry.observation();
    let mut verdict = match &entry.event {
        Some(event) => apply(observation, event, ledger, step.scope, now),
        None => observation.expected_verdict(),
    };
    if let Some(foreign) = observation.reading.foreign_event()
        && let Some(reference) = ledger.order_named_by(observation.report(foreign))
    {
        verdict.outcome = Outcome::Error;
        verdict.reason = verdict
            .reason
            .map(|reason| format!("it names a registered order, but {reason}"));
        verdict.reference = Some(reference.clone());
    }
    if step.scope == WriteScope::Order
        && let Some(message) = relayed_message(observation, now)
    {
        ledger.relay(message);
        if verdict.outcome == Outcome::NoChange {
            verdict.outcome = Outcome::Applied;
        }
    }
    if let Some(parking) = parking(entry, step) {
        let (outcome, cause) = match parking {
            Parking::Blocked(cause) => (Outcome::Waiting, cause),
            Parking::Refused(cause) => (Outcome::Error, cause),
        };
        verdict.outcome = outcome;
        verdict.reason = Some(cause.clone());
    }
    verdict
}

fn apply(
    observation: &Observation,
    event: &PaymentEvent,
    ledger: &mut Ledger,
    scope: WriteScope,
    now: Time,
) -> Verdict {
    let report = observation.report(event);
    let mut verdict = Verdict {
        outcome: Outcome::Waiting,
        reason: None,
        reference: None,
        payment_id: event.subject_id(),
        handled_by: None,
    };
    let effect = match scope {
        WriteScope::Order => ledger.apply(report, now),
        WriteScope::Payment => ledger.record(report, now),
        WriteScope::Receipt => return verdict,
    };
    verdict.outcome = effect.outcome;
    verdict.reference = effect.reference;
    verdict.handled_by = Some(Ownership::of_receipt(effect.owner));
    if effect.outcome == Outcome::Waiting {
        verdict.reason = Some("no order is known for it".to_owned());
    }
    verdict
}

/// Why work is left undone. An observation that needs only its receipt is finished on any step.
fn parking<'s>(entry: &Entry, step: &'s Step) -> Option<&'s Parking> {
    let needs_more = entry.asked_event().is_some() || entry.observation().reading.relayed.is_some();
    if needs_more {
        step.parking.as_ref()
    } else {
        None
    }
}

fn update<'a>(entry: &'a Entry, verdict: Verdict, step: &Step, tries: i32) -> ReceiptUpdate<'a> {
    let retry_in = parking(entry, step).map(|parking| match parking {
        Parking::Blocked(_) => Backoff::after_locks(tries),
        Parking::Refused(_) => Backoff::after_refusals(tries),
    });
    ReceiptUpdate {
        id: entry.receipt_id,
        key: entry.key(),
        event_type: &entry.observation().reading.event_type,
        event: entry.event.as_deref(),
        verdict,
        retry_in,
    }
}

fn relayed_message(observation: &Observation, now: Time) -> Option<Message> {
    let reading = &observation.reading;
    let relayed = reading.relayed.as_ref()?;
    let mut message = Message::relayed(
        observation.source.tenant(),
        &relayed.event_type,
        &reading.event_id,
        &relayed.payload,
        observation.routing().default_owner(),
        now,
    );
    message.traceparent = observation.traceparent.clone();
    Some(message)
}
