//! The payment transaction: take the receipts, lock and load, decide, write, commit.
//!
//! Locks are always taken in one order: receipt, payment, order.

use chrono::Utc;
use shiponce_domain::Ledger;
use shiponce_store::{
    Database, Fault, Limits, Result, StoreError, Tx,
    forwards::{self, DeliveryId},
    ledger::{self, Locks, Wanted},
    receipts::{self, NewDelivery},
};

use crate::{
    Recorded,
    decide::{self, Decision},
    entry::{self, Entry},
    job::{Job, Origin},
    ladder::{Step, WriteScope},
};

pub(crate) struct Failure {
    pub error: StoreError,
    was_committing: bool,
}

impl Failure {
    /// It may have committed, so trying again would count one delivery twice.
    pub fn is_in_doubt(&self) -> bool {
        self.was_committing && self.error.fault() == Fault::Unavailable
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self {
            error,
            was_committing: false,
        }
    }
}

/// Returns one result for each job, in order.
pub(crate) async fn run(
    database: &Database,
    limits: Limits,
    jobs: &[&Job],
    step: &Step,
) -> Result<Vec<Recorded>, Failure> {
    let mut tx = database.begin(limits).await?;

    let entries = entry::take_receipts(&mut tx, jobs).await?;
    let ledger = load(&mut tx, &entries, step.scope).await?;
    let decision = decide::all(&entries, ledger, step, Utc::now());
    let mut recorded = write(&mut tx, &entries, decision).await?;
    read_owners(&mut tx, &entries, &mut recorded).await?;

    tx.commit().await.map_err(|error| Failure {
        error,
        was_committing: true,
    })?;
    Ok(recorded)
}

async fn load(tx: &mut Tx, entries: &[Entry<'_>], scope: WriteScope) -> Result<Ledger> {
    let locks = match scope {
        WriteScope::Order => Locks::All,
        WriteScope::Payment => Locks::Payments,
        WriteScope::Receipt => return Ok(Ledger::default()),
    };
    let mut wanted = Wanted::default();
    for entry in entries {
        let source = &entry.observation().source;
        if let Some(event) = &entry.event {
            wanted.event(&source.tenant, &source.gateway, event);
        }
    }
    Ok(ledger::load(tx, &wanted, locks).await?.into())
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

/// Finds whose each delivery is, where an old handler may want it. That is done here, because a
/// second transaction could fail and leave the owner unknown.
async fn read_owners(tx: &mut Tx, entries: &[Entry<'_>], recorded: &mut [Recorded]) -> Result<()> {
    let forwardable: Vec<i64> = entries
        .iter()
        .filter(|entry| entry.job.origin == Origin::Delivery)
        .filter(|entry| entry.observation().source.has_old_handler)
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
