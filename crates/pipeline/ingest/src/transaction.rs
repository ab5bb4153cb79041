//! The payment transaction: take the receipts, lock and load, decide, write, commit.
//!
//! Locks are always taken in one order: receipt, payment, subscription, order.

use std::time::Duration;

use chrono::Utc;
use shiponce_domain::{Ledger, PaymentEvent, PaymentLocator, Reference, Snapshot};
use shiponce_postgres::{Database, DatabaseError, Fault, Limits, Result, Tx, audit, audit::Actor};
use tokio::time::Instant;

use crate::{
    Recorded,
    decide::{self, Decision},
    fallback_policy::{Step, WriteScope},
    forwards,
    forwards::DeliveryId,
    job::{Job, Origin},
    ledger,
    ledger::{Load, Locks},
    receipts,
    receipts::NewDelivery,
    take_receipts::{Entry, take_receipts},
};

pub(crate) struct Committed {
    /// One for each job, in order.
    pub recorded: Vec<Recorded>,
    /// How long it took to begin, which no tenant has a part in.
    pub round_trip: Duration,
}

pub(crate) struct Failure {
    pub error: DatabaseError,
    was_committing: bool,
}

impl Failure {
    /// It may have committed, so trying again would count one delivery twice.
    pub fn is_in_doubt(&self) -> bool {
        self.was_committing && self.error.fault() == Fault::Unavailable
    }
}

impl From<DatabaseError> for Failure {
    fn from(error: DatabaseError) -> Self {
        Self {
            error,
            was_committing: false,
        }
    }
}

pub(crate) async fn run(
    database: &Database,
    limits: Limits,
    jobs: &[&Job],
    step: &Step,
) -> Result<Committed, Failure> {
    let started = Instant::now();
    let mut tx = database.begin(limits).await?;
    let round_trip = started.elapsed();

    let (entries, ledger) = take_and_load(&mut tx, jobs, step.scope).await?;
    let decision = decide::all(&entries, ledger, step, Utc::now());
    let mut recorded = write(&mut tx, &entries, decision).await?;
    read_owners(&mut tx, &entries, &mut recorded).await?;

    tx.commit_within_limits().await.map_err(|error| Failure {
        error,
        was_committing: true,
    })?;
    Ok(Committed {
        recorded,
        round_trip,
    })
}

/// As a rule every event is new, and then one statement does both.
async fn take_and_load<'a>(
    tx: &mut Tx,
    jobs: &[&'a Job],
    scope: WriteScope,
) -> Result<(Vec<Entry<'a>>, Ledger)> {
    let load_if_all_new = load_with_insert(jobs, scope);
    let (entries, snapshot) = take_receipts(tx, jobs, load_if_all_new.as_ref()).await?;
    let snapshot = match snapshot {
        Some(snapshot) => snapshot,
        None => load_afterwards(tx, &entries, scope).await?,
    };
    Ok((entries, Ledger::from(snapshot)))
}

/// Absent if the load must wait for another statement: a retry's receipt has to be locked first, and
/// an alias has to be looked up.
fn load_with_insert(jobs: &[&Job], scope: WriteScope) -> Option<Load> {
    let mut events = Vec::new();
    for &job in jobs {
        let reading = &job.observation.reading;
        let event = reading.payment_event().or(reading.foreign_event());
        let has_alias =
            event.is_some_and(|event| matches!(event.payment, PaymentLocator::Alias(_)));
        if job.origin != Origin::Delivery || has_alias {
            return None;
        }
        events.push((job, event));
    }
    load_for(events.into_iter(), scope)
}

async fn load_afterwards(
    tx: &mut Tx,
    entries: &[Entry<'_>],
    scope: WriteScope,
) -> Result<Snapshot> {
    let events = entries.iter().map(|entry| (entry.job, entry.asked_event()));
    let Some(load) = load_for(events, scope) else {
        return Ok(Snapshot::default());
    };
    ledger::load(tx, &load).await
}

fn load_for<'a>(
    events: impl ExactSizeIterator<Item = (&'a Job, Option<&'a PaymentEvent>)>,
    scope: WriteScope,
) -> Option<Load> {
    let locks = match scope {
        WriteScope::Order => Locks::All,
        WriteScope::Payment => Locks::Payments,
        WriteScope::Receipt => return None,
    };
    let mut load = Load::new(locks);
    load.is_bounded = events.len() > 1;
    for (job, event) in events {
        let source = &job.observation.source;
        if let Some(event) = event {
            load.wanted.event(source.tenant(), source.gateway(), event);
        }
    }
    Some(load)
}

async fn write(
    tx: &mut Tx,
    entries: &[Entry<'_>],
    decision: Decision<'_>,
) -> Result<Vec<Recorded>> {
    let Decision {
        changes,
        updates,
        mut recorded,
    } = decision;
    let mut due = Vec::new();
    let mut deliveries: Vec<NewDelivery> = Vec::new();
    for (entry, recorded) in entries.iter().zip(&recorded) {
        if recorded.is_due {
            due.push(entry.receipt_id);
        }
        if entry.leaves_delivery() {
            deliveries.push(entry.delivery(recorded.outcome));
        }
    }
    record_test_webhooks(tx, entries, &recorded).await?;
    receipts::make_due(tx, &due).await?;
    let mut delivery_ids = receipts::save(tx, &changes, &updates, &deliveries)
        .await?
        .into_iter();

    for (entry, recorded) in entries.iter().zip(&mut recorded) {
        if entry.leaves_delivery() {
            recorded.delivery = delivery_ids.next().map(|id| DeliveryId {
                receipt_id: entry.receipt_id,
                id,
            });
        }
    }
    Ok(recorded)
}

/// Puts on the record each event that came from `shiponce send`, and not from a gateway.
async fn record_test_webhooks(
    tx: &mut Tx,
    entries: &[Entry<'_>],
    recorded: &[Recorded],
) -> Result<()> {
    for (entry, recorded) in entries.iter().zip(recorded) {
        let observation = entry.observation();
        let (Some(name), Some(event)) = (&observation.sent_by, entry.event.as_deref()) else {
            continue;
        };
        let event_id = &observation.reading.event_id;
        let reference = recorded.reference.as_ref().or(event.likeliest_reference());
        let actor = Actor {
            name: name.clone(),
            note: Some(format!("a test webhook, {event_id}: {}", event.label())),
        };
        let target = reference.map_or(event_id.as_str(), Reference::as_str);
        audit::record(
            tx,
            &actor,
            "orders.send",
            Some(observation.source.tenant()),
            target,
        )
        .await?;
    }
    Ok(())
}

/// Finds whose each delivery is, where an old handler may want it. That is done here, because a
/// second transaction could fail and leave the owner unknown.
async fn read_owners(tx: &mut Tx, entries: &[Entry<'_>], recorded: &mut [Recorded]) -> Result<()> {
    let forwardable: Vec<i64> = entries
        .iter()
        .filter(|entry| entry.job.origin == Origin::Delivery)
        .filter(|entry| entry.observation().source.has_old_handler())
        .map(|entry| entry.receipt_id)
        .collect();
    let ownerships = forwards::ownerships(tx, &forwardable).await?;
    for (entry, recorded) in entries.iter().zip(recorded) {
        if let Some(ownership) = ownerships.get(&entry.receipt_id) {
            recorded.owner = ownership.owner();
        }
    }
    Ok(())
}
