//! What today's rules make of the stored receipts. No I/O.
//!
//! A scratch ledger starts with fresh copies of the orders. They keep what people decided: links,
//! cancellations, `mark_paid`, imports, recorded payments, and reviews that an operator closed. The
//! events are then applied in the order in which a receiver would have got to them.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use shiponce_domain::{
    Claim, Fact, GatewayKey, Ledger, Link, Order, OrderKey, OrderStatus, Outcome, Payment,
    PaymentEvent, PaymentLocator, PaymentStatus, Rank, Report, Resolution, Routing, Snapshot, Time,
};

use super::evidence::{Evidence, Heard, Stored};

/// Longer than the judge waits for a sibling event.
const AFTER_GRACE: TimeDelta = TimeDelta::seconds(61);
/// A waiting event is tried this many more times: one that finds its order can lead another to it.
const RETRIES: usize = 3;

pub(super) struct Replayed {
    orders: BTreeMap<OrderKey, Order>,
    payments: Vec<Payment>,
}

struct Step<'a> {
    at: Time,
    heard: &'a Heard,
    event: PaymentEvent,
    /// Otherwise its facts are only recorded on its payment.
    reaches_order: bool,
}

impl Step<'_> {
    fn report(&self) -> Report<'_> {
        Report {
            tenant: &self.heard.receipt.tenant,
            gateway: &self.heard.receipt.gateway,
            event: &self.event,
            routing: Routing::ENFORCED,
            traceparent: None,
        }
    }

    /// False if it still waits for an order.
    fn take(&self, ledger: &mut Ledger, now: Time) -> bool {
        if !self.reaches_order {
            ledger.record(self.report(), now);
            return true;
        }
        ledger.apply(self.report(), now).outcome != Outcome::Waiting
    }
}

pub(super) fn run(evidence: &Evidence) -> Replayed {
    let mut ledger = Ledger::from(beginning(evidence));
    let mut now = Time::UNIX_EPOCH;
    let mut waiting = Vec::new();
    for step in steps(evidence) {
        now = step.at;
        if !step.take(&mut ledger, now) {
            waiting.push(step);
        }
    }
    for _ in 0..RETRIES {
        waiting.retain(|step| !step.take(&mut ledger, now));
    }
    // What matched these may have been pruned, so they keep their order unless they name another.
    for mut step in waiting {
        if let Some(reference) = step.heard.receipt.reference.clone() {
            step.event.claims.push(Claim::new(Rank::Field, reference));
            step.take(&mut ledger, now);
        }
    }
    for stored in evidence.orders.values() {
        vouch(&mut ledger, stored, now);
    }
    for key in evidence.orders.keys() {
        ledger.judge(key, now + AFTER_GRACE);
    }
    let changes = ledger.into_changes();
    let orders = changes.orders.into_iter();
    Replayed {
        orders: orders.map(|order| (order.key(), order)).collect(),
        payments: changes.payments,
    }
}

fn beginning(evidence: &Evidence) -> Snapshot {
    let mut snapshot = Snapshot {
        links: shops_links(evidence),
        ..Snapshot::default()
    };
    for stored in evidence.orders.values() {
        let mut order = fresh_order(&stored.order);
        for payment in &stored.payments {
            let mut fresh = Payment::new(payment.tenant.clone(), payment.key.clone());
            fresh.reference.clone_from(&payment.reference);
            if payment.import.is_some() {
                fresh.import.clone_from(&payment.import);
                fresh.status = PaymentStatus::Captured;
                fresh.charged.clone_from(&payment.charged);
                fresh.figures = vec![order.amount.clone()];
                order.is_shipped = true;
                order.shipped_by = Some(payment.key.clone());
                order.covered_by.insert(payment.key.clone());
            }
            if payment.import.is_some() || payment.matching.rank == Some(Rank::Shop) {
                snapshot.payments.push(fresh);
            }
        }
        snapshot.orders.push(order);
    }
    snapshot
}

fn fresh_order(stored: &Order) -> Order {
    let mut reviews = stored.reviews.clone();
    reviews.retain(|review| {
        matches!(
            review.resolution,
            Some(Resolution::Accepted | Resolution::Dismissed)
        )
    });
    let fresh = Order::new(
        stored.tenant.clone(),
        stored.reference.clone(),
        stored.amount.clone(),
    );
    Order {
        parts: stored.parts,
        is_cancelled: stored.is_cancelled,
        is_marked_paid: stored.is_marked_paid,
        reviews,
        ..fresh
    }
}

/// A link does not say who made it. One is taken for learned if an event has both its id and its
/// reference, and the replay learns it again if today's rules would.
fn shops_links(evidence: &Evidence) -> Vec<Link> {
    let mut learned = BTreeSet::new();
    for heard in evidence.heard.values() {
        // The first is the payment's own id, which is not learned.
        for key in heard.gateway_keys().into_iter().skip(1) {
            let linked = evidence.links.get(&key);
            let mut claims = heard.event.claims.iter();
            if claims.any(|claim| Some(&claim.reference) == linked) {
                learned.insert(key);
            }
        }
    }
    let own = evidence.links.iter();
    own.filter(|(key, _)| !learned.contains(*key))
        .map(|(key, reference)| Link {
            key: key.clone(),
            reference: reference.clone(),
        })
        .collect()
}

/// An event that came before its order is recorded on arrival, and applied at the registration.
fn steps(evidence: &Evidence) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    for heard in evidence.heard.values() {
        let receipt = &heard.receipt;
        if receipt.outcome == Outcome::Error {
            continue;
        }
        let step = |at, reaches_order| Step {
            at,
            heard,
            event: with_payment_id(heard),
            reaches_order,
        };
        let reference = receipt.reference.as_ref();
        let registered_at = reference
            .or(heard.event.likeliest_reference())
            .and_then(|reference| evidence.orders.get(&heard.order_key(reference)))
            .map(|stored| stored.record.created_at)
            .filter(|at| *at > receipt.received_at);
        match registered_at {
            _ if receipt.is_in_hand => steps.push(step(receipt.received_at, false)),
            None => steps.push(step(receipt.received_at, true)),
            Some(at) => {
                steps.push(step(receipt.received_at, false));
                // Under any rules, an unmatched receipt waits for an operator's replay.
                if receipt.outcome != Outcome::Unmatched {
                    steps.push(step(at, true));
                }
            }
        }
    }
    steps.sort_by_key(|step| step.at);
    steps
}

/// The receipt has the payment that an alias was found to stand for.
fn with_payment_id(heard: &Heard) -> PaymentEvent {
    let mut event = heard.event.clone();
    if let (PaymentLocator::Alias(_), Some(id)) = (&event.payment, &heard.receipt.payment_id) {
        event.payment = PaymentLocator::Id(id.clone());
    }
    event
}

/// Repeats the shop's `record_payment` calls.
fn vouch(ledger: &mut Ledger, stored: &Stored, now: Time) {
    for payment in &stored.payments {
        let Some(vouch) = &payment.details.vouch else {
            continue;
        };
        let fact = Fact::Vouched(vouch.amount.clone());
        let mut event = PaymentEvent::new(payment.key.id.clone(), fact);
        event.claims = vec![Claim::new(Rank::Shop, stored.order.reference.clone())];
        let report = Report {
            tenant: &payment.tenant,
            gateway: &payment.key.gateway,
            event: &event,
            routing: Routing::ENFORCED,
            traceparent: None,
        };
        ledger.apply(report, now);
    }
}

impl Replayed {
    /// In words. Absent where the two agree.
    pub fn difference(&self, stored: &Stored) -> Option<String> {
        let old = &stored.order;
        let new = self.orders.get(&old.key())?;
        // `mark_paid` settles an order under any rules.
        if old.is_marked_paid {
            return None;
        }
        let mut open = new.reviews.iter().filter(|one| one.resolution.is_none());
        let review = open.next();
        let rests_unseen = review.is_some() && old.reviews.is_empty() && !old.is_shipped;
        if old.status == new.status && has_goods(old) == has_goods(new) && !rests_unseen {
            return None;
        }
        let mut words = format!(
            "it is {}, and today's rules leave it {}",
            standing(old),
            standing(new)
        );
        if let Some(review) = review {
            words += &format!(
                ", with {} under review as {}",
                review.payment, review.reason
            );
        }
        for payment in &stored.payments {
            if let Some(other) = self.other_order_of(payment) {
                words += &format!("; {} is for {other}", payment.key);
            }
        }
        Some(words)
    }

    fn other_order_of(&self, stored: &Payment) -> Option<&str> {
        let address = |payment: &Payment| GatewayKey::of_payment(&payment.tenant, &payment.key);
        let mut payments = self.payments.iter();
        let replayed = payments.find(|payment| address(payment) == address(stored))?;
        let claimed = replayed.matching.claim.as_ref().map(|one| &one.reference);
        let reference = replayed.reference.as_ref().or(claimed)?;
        (stored.reference.as_ref() != Some(reference)).then(|| reference.as_str())
    }
}

/// An order that was revoked leaves the buyer with as little as one that never shipped.
fn has_goods(order: &Order) -> bool {
    order.is_shipped && order.status != OrderStatus::Refunded
}

fn standing(order: &Order) -> String {
    let fate = match (order.is_shipped, has_goods(order)) {
        (false, _) => "not shipped",
        (true, true) => "shipped",
        (true, false) => "revoked",
    };
    format!("{} and {fate}", order.status)
}
