//! The first step of the transaction: each job gets its receipt.
//!
//! A delivery inserts one. The unique key on the event's id is the lock: a copy in another open
//! transaction waits there, and is a duplicate only if the first commits. A retry locks the receipt
//! that it was read from.

use std::borrow::Cow;

use shiponce_domain::{Outcome, PaymentEvent, PaymentLocator, ReceiptSource, Snapshot, Verdict};
use shiponce_postgres::{DatabaseError, Result, Tx};

use crate::{
    Observation,
    job::{Job, Origin},
    ledger,
    ledger::Load,
    receipts,
    receipts::{Arrival, Earlier, EventKey, NewDelivery, NewReceipt},
};

/// A job whose receipt this transaction holds.
pub(crate) struct Entry<'a> {
    pub job: &'a Job,
    pub receipt_id: i64,
    pub receipt: Receipt,
    /// With any alias resolved. Absent for a repeat, which changes nothing by itself.
    pub event: Option<Cow<'a, PaymentEvent>>,
}

/// How the job's receipt was found.
pub(crate) enum Receipt {
    /// Just inserted, with this verdict.
    New(Verdict),
    Retried {
        stored: Verdict,
        tries: i32,
    },
    /// `is_due` says that the first receipt is unfinished, and should now be tried again.
    Duplicate {
        is_due: bool,
    },
    Conflict,
    /// It was dismissed or erased after this retry had read it, so the retry changes nothing.
    Closed(Outcome),
}

/// Returns one entry for each job, in order, and what it has loaded.
pub(crate) async fn take_receipts<'a>(
    tx: &mut Tx,
    jobs: &[&'a Job],
    load_if_all_new: Option<&Load>,
) -> Result<(Vec<Entry<'a>>, Option<Snapshot>)> {
    let mut new_receipts = Vec::new();
    let mut retried_ids = Vec::new();
    for job in jobs {
        match job.origin {
            Origin::Delivery => new_receipts.push(new_receipt(&job.observation)),
            Origin::Retry { receipt_id, .. } => retried_ids.push(receipt_id),
        }
    }
    let (arrivals, snapshot) = receipts::insert(tx, &new_receipts, load_if_all_new).await?;
    let locked = receipts::lock(tx, &retried_ids).await?;

    let mut arrivals = arrivals.into_iter().zip(new_receipts);
    let mut entries = Vec::new();
    for job in jobs {
        let mut entry = match job.origin {
            Origin::Delivery => match arrivals.next().ok_or(DatabaseError::Pruned)? {
                (Arrival::First { receipt_id }, new) => {
                    Entry::new(job, receipt_id, Receipt::New(new.expected))
                }
                (Arrival::Again(earlier), new) => {
                    let receipt = repeat(tx, &job.observation, &earlier, &new).await?;
                    Entry::new(job, earlier.receipt_id, receipt)
                }
            },
            Origin::Retry { receipt_id, .. } => {
                let found = locked.get(&receipt_id).ok_or(DatabaseError::Pruned)?;
                let receipt = if found.is_closed {
                    Receipt::Closed(found.verdict.outcome)
                } else {
                    Receipt::Retried {
                        stored: found.verdict.clone(),
                        tries: found.tries,
                    }
                };
                Entry::new(job, receipt_id, receipt)
            }
        };
        entry.resolve_alias(tx).await?;
        entries.push(entry);
    }
    Ok((entries, snapshot))
}

async fn repeat(
    tx: &mut Tx,
    observation: &Observation,
    earlier: &Earlier,
    new: &NewReceipt<'_>,
) -> Result<Receipt> {
    if let Some(stored) = &earlier.other_body
        && !observation
            .source
            .is_same_event(stored, &observation.evidence)
    {
        return Ok(Receipt::Conflict);
    }
    // Stripe sends one event to the endpoints of every account, and the wrong one may be first.
    let was_of_no_use = matches!(earlier.outcome, Outcome::Ignored | Outcome::Error);
    if was_of_no_use
        && earlier.is_from_elsewhere
        && new.expected.outcome == Outcome::Applied
        && receipts::hand_over(tx, earlier.receipt_id, new).await?
    {
        return Ok(Receipt::Duplicate { is_due: true });
    }
    Ok(Receipt::Duplicate {
        is_due: earlier.outcome.is_unfinished(),
    })
}

fn event_key(observation: &Observation) -> EventKey<'_> {
    EventKey {
        tenant: observation.source.tenant(),
        gateway: observation.source.gateway(),
        event_id: &observation.reading.event_id,
    }
}

fn new_receipt(observation: &Observation) -> NewReceipt<'_> {
    let reading = &observation.reading;
    NewReceipt {
        key: event_key(observation),
        event_type: &reading.event_type,
        fact: reading.payment_event().map(PaymentEvent::label),
        source: observation.told_by,
        endpoint: observation.source.name(),
        mode: observation.mode,
        body: &observation.evidence,
        gateway_time: reading.gateway_time,
        expected: observation.expected_verdict(),
    }
}

impl<'a> Entry<'a> {
    fn new(job: &'a Job, receipt_id: i64, receipt: Receipt) -> Self {
        let event = match receipt {
            Receipt::New(_) | Receipt::Retried { .. } => job.observation.reading.payment_event(),
            Receipt::Duplicate { .. } | Receipt::Conflict | Receipt::Closed(_) => None,
        };
        Self {
            job,
            receipt_id,
            receipt,
            event: event.map(Cow::Borrowed),
        }
    }

    pub fn observation(&self) -> &'a Observation {
        &self.job.observation
    }

    /// An alias that is not known yet stays as it is, and the receipt waits for it.
    async fn resolve_alias(&mut self, tx: &mut Tx) -> Result<()> {
        let source = &self.observation().source;
        if let Some(event) = &mut self.event
            && let PaymentLocator::Alias(alias) = &event.payment
            && let Some(id) =
                ledger::resolve_alias(tx, source.tenant(), source.gateway(), alias).await?
        {
            event.to_mut().payment = PaymentLocator::Id(id);
        }
        Ok(())
    }

    /// What the ledger is asked about: its event, or else what it would say at another endpoint.
    pub fn asked_event(&self) -> Option<&PaymentEvent> {
        match self.receipt {
            Receipt::New(_) | Receipt::Retried { .. } => self
                .event
                .as_deref()
                .or(self.observation().reading.foreign_event()),
            Receipt::Duplicate { .. } | Receipt::Conflict | Receipt::Closed(_) => None,
        }
    }

    pub fn key(&self) -> EventKey<'a> {
        event_key(self.observation())
    }

    /// Every copy of a webhook leaves one. What was asked for leaves one only the first time.
    pub fn leaves_delivery(&self) -> bool {
        let is_webhook = self.observation().told_by == ReceiptSource::Webhook;
        let is_new = matches!(self.receipt, Receipt::New(_));
        self.job.origin == Origin::Delivery && (is_webhook || is_new)
    }

    pub fn delivery(&self, outcome: Outcome) -> NewDelivery<'a> {
        let observation = self.observation();
        let is_conflict = outcome == Outcome::Conflict;
        NewDelivery {
            receipt_id: self.receipt_id,
            key: self.key(),
            endpoint: observation.source.name(),
            mode: observation.mode,
            outcome,
            body: is_conflict.then_some(&observation.evidence),
        }
    }
}
