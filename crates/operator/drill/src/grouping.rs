//! Sorting a script's events by order. No I/O.
//!
//! A payment's order is the one that the capture file gives, or else the best that its events
//! claim. One that names none, such as a renewal's intent, takes the order of a payment with which
//! it shares an id. Where the file gives no amount, the events' price is the order's.

use std::collections::{BTreeMap, BTreeSet};

use shiponce_domain::{Fact, GatewayKey, Money, Reference};

use crate::{checks::NewOrder, payment_line::PaymentLine};

/// An order, with the lines about its payments.
pub(crate) struct OrderLines<'a> {
    pub order: NewOrder,
    pub lines: Vec<&'a PaymentLine>,
}

/// The events of one payment.
type Events<'a> = Vec<&'a PaymentLine>;

pub(crate) fn group_by_order(lines: &[PaymentLine]) -> Vec<OrderLines<'_>> {
    let references = references(lines);
    let mut orders = BTreeMap::<_, Events>::new();
    for line in lines {
        if let Some(reference) = references.get(&line.payment_key()) {
            let order = (&line.tenant, reference);
            orders.entry(order).or_default().push(line);
        }
    }
    orders
        .into_iter()
        .filter_map(|((_, reference), events)| group(reference, events))
        .collect()
}

fn group<'a>(reference: &Reference, lines: Events<'a>) -> Option<OrderLines<'a>> {
    // `create_order` is told of one gateway only.
    let first = lines.iter().min_by_key(|line| &line.gateway)?;
    let mut payment_ids = BTreeSet::new();
    let mut gateway_order_ids = BTreeSet::new();
    for line in &lines {
        if line.gateway == first.gateway {
            payment_ids.insert(line.payment_id.clone());
            gateway_order_ids.extend(line.event.links.iter().cloned());
        }
    }
    let order = NewOrder {
        reference: reference.clone(),
        amount: amount(&lines)?.clone(),
        tenant: first.tenant.clone(),
        gateway: first.gateway.clone(),
        payment_ids: payment_ids.into_iter().collect(),
        gateway_order_ids: gateway_order_ids.into_iter().collect(),
    };
    Some(OrderLines { order, lines })
}

/// Every id in a payment's events.
fn keys(events: &Events) -> Vec<GatewayKey> {
    let mut keys = Vec::new();
    for line in events {
        for id in line.event.gateway_refs() {
            keys.push(GatewayKey {
                id,
                ..line.payment_key()
            });
        }
    }
    keys
}

/// The order of each payment that has one.
fn references(lines: &[PaymentLine]) -> BTreeMap<GatewayKey, Reference> {
    let mut unplaced = BTreeMap::<_, Events>::new();
    for line in lines {
        unplaced.entry(line.payment_key()).or_default().push(line);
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
    if let Some(given) = events.iter().find_map(|line| line.order.as_ref()) {
        return Some(&given.reference);
    }
    let claims = events.iter().flat_map(|line| &line.event.claims);
    let best = claims.min_by_key(|claim| claim.rank)?;
    Some(&best.reference)
}

fn amount<'a>(events: &Events<'a>) -> Option<&'a Money> {
    if let Some(given) = events.iter().find_map(|line| line.order.as_ref()) {
        return Some(&given.amount);
    }
    let facts = || events.iter().flat_map(|line| &line.event.facts);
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
        | Fact::Mandate
        | Fact::Subscription(_)
        | Fact::Vouched(_) => None,
    }
}
