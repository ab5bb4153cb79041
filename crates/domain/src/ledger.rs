//! The orders and payments that one transaction has locked.
//!
//! An event is recorded on its payment, the payment is matched to an order, and that order is
//! judged. Several events may follow one another on one ledger. What they changed comes out at
//! the end as [`Changes`].

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    GatewayName, GatewayRef, Message, MessageType, Order, OrderKey, Outcome, Owner, Payment,
    PaymentEvent, PaymentId, PaymentKey, Reference, Routing, Tenant, Time, judge::judge,
};

/// One of a gateway's ids, in one tenant's account.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GatewayKey {
    pub tenant: Tenant,
    pub gateway: GatewayName,
    pub id: GatewayRef,
}

/// Ties one of a gateway's ids to an order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub key: GatewayKey,
    pub reference: Reference,
}

/// Ties a gateway's second id for a payment to that payment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alias {
    pub key: GatewayKey,
    pub payment_id: PaymentId,
}

/// What was loaded: every order that an event may belong to, with its payments.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub orders: Vec<Order>,
    pub payments: Vec<Payment>,
    pub links: Vec<Link>,
}

/// An event, and where it came in.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    pub tenant: &'a Tenant,
    pub gateway: &'a GatewayName,
    pub event: &'a PaymentEvent,
    pub routing: Routing,
    pub traceparent: Option<&'a str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    pub outcome: Outcome,
    pub reference: Option<Reference>,
    pub owner: Option<Owner>,
}

/// Everything to write.
#[derive(Debug, Default)]
pub struct Changes {
    pub payments: Vec<Payment>,
    pub orders: Vec<Order>,
    pub links: Vec<Link>,
    pub aliases: Vec<Alias>,
    /// Payments that may have receipts waiting, and now have an order.
    pub matched: Vec<GatewayKey>,
    pub messages: Vec<Message>,
}

#[derive(Debug, Default)]
pub struct Ledger {
    orders: BTreeMap<OrderKey, Order>,
    payments: BTreeMap<(Tenant, PaymentKey), Payment>,
    links: BTreeMap<GatewayKey, Reference>,
    changed_orders: BTreeSet<OrderKey>,
    changed_payments: BTreeSet<(Tenant, PaymentKey)>,
    changes: Changes,
}

impl From<Snapshot> for Ledger {
    fn from(snapshot: Snapshot) -> Self {
        let mut ledger = Self::default();
        for order in snapshot.orders {
            let key = OrderKey {
                tenant: order.tenant.clone(),
                reference: order.reference.clone(),
            };
            ledger.orders.insert(key, order);
        }
        for payment in snapshot.payments {
            let key = (payment.tenant.clone(), payment.key.clone());
            ledger.payments.insert(key, payment);
        }
        for link in snapshot.links {
            ledger.links.insert(link.key, link.reference);
        }
        ledger
    }
}

impl Report<'_> {
    /// Absent while the event names its payment only by an alias.
    fn payment_key(&self) -> Option<(Tenant, PaymentKey)> {
        let key = PaymentKey {
            gateway: self.gateway.clone(),
            id: self.event.payment_id()?.clone(),
        };
        Some((self.tenant.clone(), key))
    }

    fn gateway_key(&self, id: GatewayRef) -> GatewayKey {
        GatewayKey {
            tenant: self.tenant.clone(),
            gateway: self.gateway.clone(),
            id,
        }
    }

    fn order_key(&self, reference: &Reference) -> OrderKey {
        OrderKey {
            tenant: self.tenant.clone(),
            reference: reference.clone(),
        }
    }
}

impl Ledger {
    /// Records the event, matches its payment to an order if it can, and judges that order.
    pub fn apply(&mut self, report: Report, now: Time) -> Effect {
        let Some(key) = report.payment_key() else {
            return self.record(report);
        };
        let before = self.payments.get(&key).cloned();
        let recorded = self.record(report);
        let Some(order) = self.find_order(report) else {
            return recorded;
        };

        self.attach(report, &key, &order, before.is_some());
        let is_news = before.as_ref() != self.payments.get(&key);
        let first = self.changes.messages.len();
        self.judge(&order, now);

        let mut outcome = if is_news {
            Outcome::Applied
        } else {
            Outcome::NoChange
        };
        for message in &mut self.changes.messages[first..] {
            message.traceparent = report.traceparent.map(str::to_owned);
            if message.event_type == MessageType::PaymentNeedsReview.as_str() {
                outcome = Outcome::Review;
            }
        }
        Effect {
            outcome,
            reference: Some(order.reference),
            owner: recorded.owner,
        }
    }

    /// Records the event on its payment and leaves every order alone.
    pub fn record(&mut self, report: Report) -> Effect {
        let mut effect = Effect {
            outcome: Outcome::Waiting,
            reference: None,
            owner: None,
        };
        let Some(key) = report.payment_key() else {
            return effect;
        };
        let order = self
            .find_order(report)
            .and_then(|key| self.orders.get(&key));
        let order_owner = order.map(Order::owner).unwrap_or_default();

        let payment = self
            .payments
            .entry(key.clone())
            .or_insert_with_key(|(tenant, key)| Payment::new(tenant.clone(), key.clone()));
        for fact in &report.event.facts {
            payment.record(fact);
        }
        if payment.handled_by.is_none() {
            payment.handled_by = report.routing.claim(report.event.class(), order_owner);
        }
        if let Some(alias) = &report.event.alias {
            self.changes.aliases.push(Alias {
                key: report.gateway_key(alias.clone()),
                payment_id: payment.key.id.clone(),
            });
        }
        effect.owner = payment.handled_by;
        effect.reference = payment.reference.clone();
        self.changed_payments.insert(key);
        effect
    }

    /// Judges an order on the facts as they stand. An order that was not loaded is left alone.
    pub fn judge(&mut self, key: &OrderKey, now: Time) {
        let Some(order) = self.orders.get_mut(key) else {
            return;
        };
        let payments: Vec<&Payment> = self
            .payments
            .values()
            .filter(|payment| payment.tenant == key.tenant)
            .filter(|payment| payment.reference.as_ref() == Some(&key.reference))
            .collect();
        self.changes.messages.extend(judge(order, &payments, now));
        self.changed_orders.insert(key.clone());
    }

    /// Adds a message that is about no order.
    pub fn relay(&mut self, message: Message) {
        self.changes.messages.push(message);
    }

    pub fn into_changes(mut self) -> Changes {
        for key in &self.changed_payments {
            self.changes.payments.extend(self.payments.remove(key));
        }
        for key in &self.changed_orders {
            self.changes.orders.extend(self.orders.remove(key));
        }
        self.changes
    }

    /// By its payment, else by a link, else by the shop's reference.
    fn find_order(&self, report: Report) -> Option<OrderKey> {
        let payment = report.payment_key().and_then(|key| self.payments.get(&key));
        if let Some(reference) = payment.and_then(|payment| payment.reference.as_ref()) {
            return Some(report.order_key(reference));
        }
        let gateway_refs = report.event.gateway_refs().into_iter();
        let linked = gateway_refs.filter_map(|id| self.links.get(&report.gateway_key(id)));
        linked
            .chain(&report.event.references)
            .map(|reference| report.order_key(reference))
            .find(|key| self.orders.contains_key(key))
    }

    fn attach(
        &mut self,
        report: Report,
        key: &(Tenant, PaymentKey),
        order: &OrderKey,
        was_known: bool,
    ) {
        let Some(payment) = self.payments.get_mut(key) else {
            return;
        };
        let own_id = payment.key.id.to_gateway_ref();
        for id in &report.event.links {
            let key = report.gateway_key(id.clone());
            if *id != own_id && !self.links.contains_key(&key) {
                let reference = order.reference.clone();
                self.links.insert(key.clone(), reference.clone());
                self.changes.links.push(Link { key, reference });
            }
        }
        if was_known && payment.reference.is_none() {
            self.changes.matched.push(report.gateway_key(own_id));
        }
        payment.reference = Some(order.reference.clone());
        if let Some(order) = self.orders.get_mut(order) {
            order.handled_by = order.owner().following(payment.handled_by);
        }
    }
}
