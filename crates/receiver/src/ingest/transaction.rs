//! The one transaction: insert the receipt, lock and load, decide, write, commit.

use std::borrow::Cow;

use chrono::Utc;
use shiponce_domain::{Key, Outcome, PaymentEvent, PaymentLocator};
use shiponce_store::{
    Database, Fault, Limits, Result, StoreError, Tx,
    forwards::{self, DeliveryId},
    ledger::{self, Wanted},
    receipts::{self, Arrival, EventKey, NewDelivery, NewReceipt, Verdict},
};

use super::{Depth, Job, Obstacle, Origin, Recorded, verdict};

pub(super) struct Failure {
    pub error: StoreError,
    was_committing: bool,
}

impl Failure {
    /// It may have committed, so trying again would count one delivery twice.
    pub fn is_in_doubt(&self) -> bool {
        self.was_committing && self.error.fault() == Fault::Unavailable
    }
}

/// A job whose receipt this transaction holds.
pub(super) struct Case<'a> {
    pub job: &'a Job,
    pub receipt_id: i64,
    pub standing: Standing,
    /// With any alias resolved. Absent for a repeat, which changes nothing by itself.
    pub event: Option<Cow<'a, PaymentEvent>>,
}

pub(super) enum Standing {
    New {
        inserted: Verdict,
    },
    Retried {
        stored: Verdict,
        tries: i32,
    },
    /// `Duplicate` or `Conflict`.
    Repeat {
        outcome: Outcome,
        is_due: bool,
    },
}

/// Returns one result for each job, in order.
pub(super) async fn run(
    database: &Database,
    limits: Limits,
    jobs: &[&Job],
    depth: Depth,
    obstacle: Option<&Obstacle>,
) -> Result<Vec<Recorded>, Failure> {
    let failed = |was_committing| {
        move |error| Failure {
            error,
            was_committing,
        }
    };
    let mut tx = database.begin(limits).await.map_err(failed(false))?;
    let recorded = work(&mut tx, jobs, depth, obstacle)
        .await
        .map_err(failed(false))?;
    tx.commit().await.map_err(failed(true))?;
    Ok(recorded)
}

async fn work(
    tx: &mut Tx,
    jobs: &[&Job],
    depth: Depth,
    obstacle: Option<&Obstacle>,
) -> Result<Vec<Recorded>> {
    let mut cases = take_receipts(tx, jobs).await?;
    resolve_aliases(tx, &mut cases).await?;

    let mut wanted = Wanted::default();
    for case in cases.iter().filter(|_| depth != Depth::Receipt) {
        let endpoint = &case.job.endpoint;
        case.event
            .iter()
            .for_each(|event| wanted.event(&endpoint.tenant, &endpoint.gateway, event));
    }
    let ledger = ledger::load(tx, &wanted, depth == Depth::Order).await?;
    let mut decided = verdict::decide(&cases, ledger, depth, obstacle, Utc::now());

    let due = cases
        .iter()
        .zip(&decided.recorded)
        .filter(|(_, recorded)| recorded.is_due);
    receipts::make_due(
        tx,
        &due.map(|(case, _)| case.receipt_id).collect::<Vec<_>>(),
    )
    .await?;

    let mut delivered: Vec<_> = cases.iter().zip(&mut decided.recorded).collect();
    delivered.retain(|(case, _)| case.job.origin == Origin::Delivery);
    let deliveries: Vec<_> = delivered
        .iter()
        .map(|(case, recorded)| case.delivery(recorded.outcome))
        .collect();
    let ids = receipts::save(tx, &decided.changes, &decided.updates, &deliveries).await?;
    // Read here, because a second transaction could fail and leave the owner unknown.
    let forwardable = delivered
        .iter()
        .filter(|(case, _)| case.job.endpoint.forward_to.is_some());
    let owners = forwards::ownerships(
        tx,
        &forwardable
            .map(|(case, _)| case.receipt_id)
            .collect::<Vec<_>>(),
    )
    .await?;
    for ((case, recorded), id) in delivered.into_iter().zip(ids) {
        recorded.delivery = Some(DeliveryId {
            receipt_id: case.receipt_id,
            id,
        });
        recorded.owner = owners
            .get(&case.receipt_id)
            .map_or(recorded.owner, |ownership| ownership.owner());
    }
    Ok(decided.recorded)
}

/// Inserts the receipts of deliveries, and locks those that the sweep brought.
async fn take_receipts<'a>(tx: &mut Tx, jobs: &[&'a Job]) -> Result<Vec<Case<'a>>> {
    let (mut deliveries, mut swept) = (Vec::new(), Vec::new());
    for job in jobs {
        match job.origin {
            Origin::Delivery => deliveries.push(job.receipt()),
            Origin::Sweep { receipt_id } => swept.push(receipt_id),
        }
    }
    let arrivals = receipts::insert(tx, &deliveries).await?;
    let locked = receipts::lock(tx, &swept).await?;

    let (mut arrivals, mut cases) = (arrivals.into_iter().zip(deliveries), Vec::new());
    for job in jobs {
        let (receipt_id, standing) = match job.origin {
            Origin::Delivery => {
                standing(tx, job, arrivals.next().ok_or(StoreError::Pruned)?).await?
            }
            Origin::Sweep { receipt_id } => {
                let found = locked
                    .iter()
                    .find(|receipt| receipt.id == receipt_id)
                    .ok_or(StoreError::Pruned)?;
                (
                    receipt_id,
                    Standing::Retried {
                        stored: found.verdict.clone(),
                        tries: found.tries,
                    },
                )
            }
        };
        let event = job
            .reading
            .payment_event()
            .filter(|_| !matches!(standing, Standing::Repeat { .. }));
        cases.push(Case {
            job,
            receipt_id,
            standing,
            event: event.map(Cow::Borrowed),
        });
    }
    Ok(cases)
}

async fn standing(
    tx: &mut Tx,
    job: &Job,
    (arrival, new): (Arrival, NewReceipt<'_>),
) -> Result<(i64, Standing)> {
    Ok(match arrival {
        Arrival::First { receipt_id } => (
            receipt_id,
            Standing::New {
                inserted: new.expected,
            },
        ),
        Arrival::Again {
            receipt_id,
            other_body: Some(stored),
            ..
        } if !job.endpoint.is_same_event(&stored, &job.body) => (
            receipt_id,
            Standing::Repeat {
                outcome: Outcome::Conflict,
                is_due: false,
            },
        ),
        Arrival::Again {
            receipt_id,
            is_unfinished,
            is_ignored_elsewhere,
            ..
        } => {
            // Stripe sends one event to the endpoints of every account, and the wrong one may be first.
            let is_ours = is_ignored_elsewhere && new.expected.outcome == Outcome::Applied;
            if is_ours {
                receipts::hand_over(tx, receipt_id, &new).await?;
            }
            (
                receipt_id,
                Standing::Repeat {
                    outcome: Outcome::Duplicate,
                    is_due: is_unfinished || is_ours,
                },
            )
        }
    })
}

async fn resolve_aliases(tx: &mut Tx, cases: &mut [Case<'_>]) -> Result<()> {
    for Case { job, event, .. } in cases {
        if let Some(event) = event
            && let PaymentLocator::Alias(alias) = &event.payment
            && let Some(id) =
                ledger::resolve_alias(tx, &job.endpoint.tenant, &job.endpoint.gateway, alias)
                    .await?
        {
            event.to_mut().payment = PaymentLocator::Id(id);
        }
    }
    Ok(())
}

impl Job {
    fn key(&self) -> EventKey<'_> {
        EventKey {
            tenant: &self.endpoint.tenant,
            gateway: &self.endpoint.gateway,
            event_id: &self.reading.event_id,
        }
    }

    fn receipt(&self) -> NewReceipt<'_> {
        NewReceipt {
            key: self.key(),
            event_type: &self.reading.event_type,
            fact: self.reading.payment_event().map(|event| event.fact.label()),
            endpoint: &self.endpoint.name,
            mode: self.mode,
            body: &self.body,
            body_sha256: Key::digest(&self.body),
            gateway_time: self.reading.gateway_time,
            expected: verdict::expected(self),
        }
    }
}

impl Case<'_> {
    fn delivery(&self, outcome: Outcome) -> NewDelivery<'_> {
        let job = self.job;
        let body_hex = (outcome == Outcome::Conflict).then(|| hex::encode(&job.body));
        NewDelivery {
            receipt_id: self.receipt_id,
            key: job.key(),
            endpoint: &job.endpoint.name,
            mode: job.mode,
            outcome,
            body_hex,
        }
    }
}
