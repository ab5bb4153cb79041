//! The orders and payments that one transaction has locked, and the matching of one to the other.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    Class, Key, Message, MessageType, Mode, Name, Order, Outcome, Owner, Payment, PaymentEvent,
    Time, judge::judge,
};

type OrderKey = (Name, Key);
type GatewayKey = (Name, Name, Key);

/// Ties one of a gateway's ids to an order, or an alias to a payment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    pub tenant: Name,
    pub gateway: Name,
    pub gateway_ref: Key,
    pub target: Key,
}

/// What was loaded: every order that an event may belong to, with all of its payments.
#[derive(Debug, Default, Deserialize)]
pub struct Snapshot {
    pub orders: Vec<Order>,
    pub payments: Vec<Payment>,
    pub links: Vec<Link>,
}

/// An event, and where it came in.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    pub tenant: &'a Name,
    pub gateway: &'a Name,
    pub event: &'a PaymentEvent,
    pub mode: Mode,
    pub has_old_handler: bool,
    pub traceparent: Option<&'a str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    pub outcome: Outcome,
    pub reference: Option<Key>,
    pub owner: Option<Owner>,
}

/// Everything to write.
#[derive(Debug, Default, Serialize)]
pub struct Changes {
    pub payments: Vec<Payment>,
    pub orders: Vec<Order>,
    pub links: Vec<Link>,
    pub aliases: Vec<Link>,
    /// Payments that had receipts waiting, and now have an order.
    pub found: Vec<Link>,
    pub messages: Vec<Message>,
}

#[derive(Debug, Default)]
pub struct Ledger {
    orders: BTreeMap<OrderKey, Order>,
    payments: BTreeMap<GatewayKey, Payment>,
    links: BTreeMap<GatewayKey, Key>,
    changed_orders: BTreeSet<OrderKey>,
    changed_payments: BTreeSet<GatewayKey>,
    changes: Changes,
}

impl From<Snapshot> for Ledger {
    fn from(
        Snapshot {
            orders,
            payments,
            links,
        }: Snapshot,
    ) -> Self {
        let payment_key = |p: &Payment| (p.tenant.clone(), p.gateway.clone(), p.payment_id.clone());
        Self {
            orders: orders
                .into_iter()
                .map(|o| ((o.tenant.clone(), o.reference.clone()), o))
                .collect(),
            payments: payments.into_iter().map(|p| (payment_key(&p), p)).collect(),
            links: links
                .into_iter()
                .map(|l| ((l.tenant, l.gateway, l.gateway_ref), l.target))
                .collect(),
            ..Self::default()
        }
    }
}

impl Report<'_> {
    fn key(&self, id: &Key) -> GatewayKey {
        (self.tenant.clone(), self.gateway.clone(), id.clone())
    }

    fn link(&self, gateway_ref: &Key, target: &Key) -> Link {
        let (tenant, gateway, gateway_ref) = self.key(gateway_ref);
        Link {
            tenant,
            gateway,
            gateway_ref,
            target: target.clone(),
        }
    }

    /// A refund or dispute may concern a payment from before shiponce, which is the old handler's.
    fn claims_payment(&self) -> bool {
        self.event.fact.class() == Class::Payment || self.is_ours_alone()
    }

    fn is_ours_alone(&self) -> bool {
        self.mode == Mode::Enforce && !self.has_old_handler
    }
}

impl Ledger {
    /// Records the event, matches its payment to an order if it can, and judges that order.
    pub fn apply(&mut self, report: Report, now: Time) -> Effect {
        let Some(payment_id) = report.event.payment_id() else {
            return self.record(report);
        };
        let key = report.key(payment_id);
        let before = self.payments.get(&key).cloned();
        let recorded = self.record(report);
        let Some(reference) = self.find_order(report) else {
            return recorded;
        };

        self.attach(report, payment_id, &reference, before.is_some());
        let is_news = before.as_ref() != self.payments.get(&key);
        let first = self.changes.messages.len();
        self.judge(report.tenant, &reference, now);
        let messages = &mut self.changes.messages[first..];
        messages
            .iter_mut()
            .for_each(|message| message.traceparent = report.traceparent.map(str::to_owned));

        let outcome = if messages
            .iter()
            .any(|m| m.event_type == MessageType::PaymentNeedsReview.as_str())
        {
            Outcome::Review
        } else if is_news {
            Outcome::Applied
        } else {
            Outcome::NoChange
        };
        Effect {
            outcome,
            reference: Some(reference),
            ..recorded
        }
    }

    /// Records the event on its payment and leaves every order alone.
    pub fn record(&mut self, report: Report) -> Effect {
        let mut effect = Effect {
            outcome: Outcome::Waiting,
            reference: None,
            owner: None,
        };
        let Some(payment_id) = report.event.payment_id() else {
            return effect;
        };
        let order = self
            .find_order(report)
            .and_then(|found| self.orders.get(&(report.tenant.clone(), found)));
        // Where no old handler can get it, a new payment must not go the way of an earlier attempt.
        let order = order.filter(|order| order.is_shipped || !report.is_ours_alone());
        let heir = order
            .and_then(|order| order.handled_by)
            .unwrap_or(report.mode.owner());

        let key = report.key(payment_id);
        let new = || {
            Payment::new(
                report.tenant.clone(),
                report.gateway.clone(),
                payment_id.clone(),
            )
        };
        let payment = self.payments.entry(key.clone()).or_insert_with(new);
        payment.record(&report.event.fact);
        payment.handled_by = payment
            .handled_by
            .or(report.claims_payment().then_some(heir));
        effect.owner = payment.handled_by;
        effect.reference = payment.reference.clone();
        self.changed_payments.insert(key);
        self.changes.aliases.extend(
            report
                .event
                .alias
                .iter()
                .map(|alias| report.link(alias, payment_id)),
        );
        effect
    }

    /// Judges an order on the facts as they stand. An order that was not loaded is left alone.
    pub fn judge(&mut self, tenant: &Name, reference: &Key, now: Time) {
        let key = (tenant.clone(), reference.clone());
        let Some(order) = self.orders.get_mut(&key) else {
            return;
        };
        let belongs = |payment: &&Payment| {
            payment.reference.as_ref() == Some(reference) && payment.tenant == *tenant
        };
        let payments: Vec<&Payment> = self.payments.values().filter(belongs).collect();
        self.changes.messages.extend(judge(order, &payments, now));
        self.changed_orders.insert(key);
    }

    pub fn into_changes(mut self) -> Changes {
        Changes {
            payments: self
                .changed_payments
                .iter()
                .filter_map(|key| self.payments.remove(key))
                .collect(),
            orders: self
                .changed_orders
                .iter()
                .filter_map(|key| self.orders.remove(key))
                .collect(),
            ..self.changes
        }
    }

    /// By its payment, else by a link, else by the shop's reference.
    fn find_order(&self, report: Report) -> Option<Key> {
        let payment = report
            .event
            .payment_id()
            .and_then(|id| self.payments.get(&report.key(id)));
        if let Some(reference) = payment.and_then(|payment| payment.reference.clone()) {
            return Some(reference);
        }
        let linked = report
            .event
            .gateway_refs()
            .filter_map(|id| self.links.get(&report.key(id)));
        let exists = |reference: &&Key| {
            self.orders
                .contains_key(&(report.tenant.clone(), (*reference).clone()))
        };
        linked.chain(&report.event.references).find(exists).cloned()
    }

    fn attach(&mut self, report: Report, payment_id: &Key, reference: &Key, was_known: bool) {
        for id in report.event.links.iter().filter(|id| *id != payment_id) {
            self.links.entry(report.key(id)).or_insert_with(|| {
                self.changes.links.push(report.link(id, reference));
                reference.clone()
            });
        }
        let Some(payment) = self.payments.get_mut(&report.key(payment_id)) else {
            return;
        };
        if payment.reference.replace(reference.clone()).is_none() && was_known {
            self.changes.found.push(report.link(payment_id, reference));
        }
        let order = self
            .orders
            .get_mut(&(report.tenant.clone(), reference.clone()));
        if let Some(order) = order.filter(|order| !order.is_shipped && !order.is_marked_paid) {
            order.handled_by = payment.handled_by.or(order.handled_by);
        }
    }
}
