//! Sorting a script's events by order. No I/O.
//!
//! A payment's order is the one that the capture file gives, or else the best that its events
//! claim. One that names none, such as a renewal's intent, takes the order of a payment with which
//! it shares an id. Where the file gives no amount, the events' price is the order's.

use std::collections::{BTreeMap, BTreeSet};

use shiponce_domain::{Fact, GatewayKey, Money, Reference};

use crate::{checks::NewOrder, expectation::Observation};

/// An order, with all that is observed of its payments.
pub(crate) struct Case<'a> {
    pub order: NewOrder,
    pub observations: Vec<&'a Observation>,
}

/// The events of one payment.
type Events<'a> = Vec<&'a Observation>;

pub(crate) fn cases(observations: &[Observation]) -> Vec<Case<'_>> {
    let references = references(observations);
    let mut orders = BTreeMap::<_, Events>::new();
    for seen in observations {
        if let Some(reference) = references.get(&seen.payment_key()) {
            let order = (&seen.tenant, reference);
            orders.entry(order).or_default().push(seen);
        }
    }
    orders
        .into_iter()
        .filter_map(|((_, reference), events)| case(reference, events))
        .collect()
}

fn case<'a>(reference: &Reference, observations: Events<'a>) -> Option<Case<'a>> {
    // `create_order` is told of one gateway only.
    let first = observations.iter().min_by_key(|seen| &seen.gateway)?;
    let mut payment_ids = BTreeSet::new();
    let mut gateway_order_ids = BTreeSet::new();
    for seen in &observations {
        if seen.gateway == first.gateway {
            payment_ids.insert(seen.payment_id.clone());
            gateway_order_ids.extend(seen.event.links.iter().cloned());
        }
    }
    let order = NewOrder {
        reference: reference.clone(),
        amount: amount(&observations)?.clone(),
        tenant: first.tenant.clone(),
        gateway: first.gateway.clone(),
        payment_ids: payment_ids.into_iter().collect(),
        gateway_order_ids: gateway_order_ids.into_iter().collect(),
    };
    Some(Case {
        order,
        observations,
    })
}

/// Every id in a payment's events.
fn keys(events: &Events) -> Vec<GatewayKey> {
    let mut keys = Vec::new();
    for seen in events {
        for id in seen.event.gateway_refs() {
            keys.push(GatewayKey {
                id,
                ..seen.payment_key()
            });
        }
    }
    keys
}

/// The order of each payment that has one.
fn references(observations: &[Observation]) -> BTreeMap<GatewayKey, Reference> {
    let mut unplaced = BTreeMap::<_, Events>::new();
    for seen in observations {
        unplaced.entry(seen.payment_key()).or_default().push(seen);
    }
    let mut placed = BTreeMap::new();
    let mut links = BTreeMap::<GatewayKey, Reference>::new();
    // A payment that is placed may lead to others, so this goes on until a pass places none.
    loop {
        let placed_before = placed.len();
        for (payment, events) in &unplaced {
            let keys = keys(events);
            let linked = keys.iter().find_map(|key| links.get(key));
            let Some(reference) = named_reference(events).or(linked).cloned() else {
                continue;
            };
            for key in keys {
                links.entry(key).or_insert_with(|| reference.clone());
            }
            placed.insert(payment.clone(), reference);
        }
        if placed.len() == placed_before {
            return placed;
        }
        unplaced.retain(|payment, _| !placed.contains_key(payment));
    }
}

fn named_reference<'a>(events: &Events<'a>) -> Option<&'a Reference> {
    if let Some(given) = events.iter().find_map(|seen| seen.order.as_ref()) {
        return Some(&given.reference);
    }
    let claims = events.iter().flat_map(|seen| &seen.event.claims);
    let best = claims.min_by_key(|claim| claim.rank)?;
    Some(&best.reference)
}

fn amount<'a>(events: &Events<'a>) -> Option<&'a Money> {
    if let Some(given) = events.iter().find_map(|seen| seen.order.as_ref()) {
        return Some(&given.amount);
    }
    let facts = || events.iter().flat_map(|seen| &seen.event.facts);
    facts().find_map(price).or_else(|| facts().find_map(figure))
}

/// A price that is told apart from what was charged: a list price, a conversion or a whole purchase.
fn price(fact: &Fact) -> Option<&Money> {
    if let Fact::Captured(capture) = fact {
        return figure(fact).filter(|figure| **figure != capture.charged);
    }
    if let Fact::Price(price) = fact {
        return Some(&price.price);
    }
    None
}

fn figure(fact: &Fact) -> Option<&Money> {
    match fact {
        Fact::Authorized { figure, .. } => figure.as_ref(),
        // Under the `list` basis the list price comes last, in a report that has it.
        Fact::Captured(capture) if !capture.awaits_price => capture.figures.last(),
        Fact::Captured(_)
        | Fact::Pending
        | Fact::Failed { .. }
        | Fact::Cancelled
        | Fact::Refund(_)
        | Fact::RefundTotal(_)
        | Fact::Dispute(_)
        | Fact::Price(_)
        | Fact::Invoice(_)
        | Fact::Vouched(_) => None,
    }
}
