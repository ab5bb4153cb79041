//! The database and the receiver's duties, in memory.
//!
//! Each transaction gets a new `Ledger` with only what `load_payments` would load, and keeps only what
//! `save_payments` would write. So a rule that leans on a row which was not loaded goes wrong here too.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use shiponce_domain::*;

use crate::{
    steps::{Step, rupees},
    trade::{self, PRICE, Refunds, Terms},
};

/// Longer than any reminder waits.
const PAUSE: TimeDelta = TimeDelta::seconds(61);
/// Duties that take more rounds than this are going in circles.
const MAX_ROUNDS: usize = 20;

#[derive(Default)]
pub struct Store {
    pub orders: BTreeMap<Reference, Order>,
    pub payments: BTreeMap<PaymentId, Payment>,
    subscriptions: BTreeMap<GatewayRef, Subscription>,
    pub messages: Vec<Message>,
    /// The events whose receipts are `waiting`.
    pub waiting: Vec<PaymentEvent>,
    /// Every event so far, repeats too.
    pub heard: Vec<PaymentEvent>,
    pub shipments: Vec<Shipment>,
    pub revocations: Vec<Revocation>,
    /// One line for each thing that happened, to show with a failure.
    pub journal: Vec<String>,
    links: BTreeMap<GatewayRef, Reference>,
    announcements: Vec<Announcement>,
    wakeups: BTreeSet<Lead>,
    reminders: BTreeSet<Reference>,
    now: Time,
}

/// How things stood when an `order.refunded` was written.
pub struct Revocation {
    /// The payments that covered the order both before and after that transaction.
    pub covering: Vec<Payment>,
    /// How many events had been heard by the end of it.
    pub heard: usize,
}

/// How things stood when an `order.paid` was written.
pub struct Shipment {
    pub order: Order,
    /// How many events had been heard before that transaction, and by the end of it.
    pub heard: [usize; 2],
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Lead {
    Order(Reference),
    Gateway(GatewayRef),
}

fn gateway() -> GatewayName {
    "gateway".parse().unwrap()
}

fn key<Id>(id: Id) -> GatewayKey<Id> {
    GatewayKey {
        tenant: Tenant::default(),
        gateway: gateway(),
        id,
    }
}

fn leads(event: &PaymentEvent) -> impl Iterator<Item = Lead> {
    let orders = event
        .claims
        .iter()
        .map(|claim| Lead::Order(claim.reference.clone()));
    orders.chain(event.gateway_refs().into_iter().map(Lead::Gateway))
}

impl Store {
    /// Events that follow one another share a transaction, up to `batch` of them.
    pub fn play(&mut self, steps: &[Step], batch: usize) {
        for steps in steps.chunks(batch) {
            let mut events = Vec::new();
            for step in steps {
                match step {
                    Step::Event(event) => events.push(event.clone()),
                    Step::Register { order, terms } => self.register(*order, *terms),
                    Step::Link { id, order } => self.link(id, *order),
                    Step::Pause => self.pause(),
                }
            }
            self.receive(events);
            self.wake();
        }
    }

    pub fn order(&self, order: usize) -> &Order {
        &self.orders[&Reference::fitting(&trade::reference(order))]
    }

    fn register(&mut self, number: usize, terms: Terms) {
        let reference = Reference::fitting(&trade::reference(number));
        self.journal.push(format!("register {reference}"));
        let mut order = Order::new(Tenant::default(), reference.clone(), rupees(PRICE));
        match terms {
            Terms::Whole | Terms::Late | Terms::Subscription(_) => {}
            Terms::Cancelled => {
                order.is_cancelled = true;
                order.status = OrderStatus::Cancelled;
            }
            Terms::Parts { ship_at } => {
                order.parts = Some(Parts {
                    ship_at_minor: Some(rupees(ship_at).minor),
                });
                order.handled_by = Some(Owner::Shiponce);
            }
            Terms::Imported(refunds) => self.import(&mut order, number, refunds),
        }
        self.orders.insert(reference.clone(), order);
        if matches!(terms, Terms::Parts { .. } | Terms::Imported(_)) {
            self.judge(&reference);
        }
        self.wakeups.insert(Lead::Order(reference));
    }

    fn import(&mut self, order: &mut Order, number: usize, refunds: Refunds) {
        let id = PaymentId::fitting(&trade::imported_payment(number));
        let key = PaymentKey {
            gateway: gateway(),
            id: id.clone(),
        };
        let refunded = if refunds.begins_before_import() {
            PRICE / 2
        } else {
            0
        };
        order.handled_by = Some(Owner::Shiponce);
        order.is_shipped = true;
        order.shipped_by = Some(key.clone());
        order.covered_by.insert(key.clone());
        let payment = Payment {
            reference: Some(order.reference.clone()),
            handled_by: Some(Owner::Shiponce),
            status: PaymentStatus::Captured,
            charged: Some(rupees(PRICE)),
            figures: vec![rupees(PRICE)],
            import: Some(Import {
                at: self.now,
                refunded_minor: rupees(refunded).minor,
                known_refunds: Vec::new(),
                known_disputes: Vec::new(),
            }),
            ..Payment::new(Tenant::default(), key)
        };
        self.payments.insert(id, payment);
    }

    fn link(&mut self, id: &GatewayRef, order: usize) {
        let reference = Reference::fitting(&trade::reference(order));
        self.journal.push(format!("link {id} to {reference}"));
        self.links.insert(id.clone(), reference);
        self.wakeups.insert(Lead::Gateway(id.clone()));
    }

    pub fn pause(&mut self) {
        self.journal.push("pause".to_owned());
        self.now += PAUSE;
        for reference in std::mem::take(&mut self.reminders) {
            self.judge(&reference);
        }
        assert!(self.reminders.is_empty(), "a doubt outlasted its grace");
    }

    pub fn judge(&mut self, reference: &Reference) {
        let mut ledger = Ledger::from(self.load(&[], Some(reference)));
        ledger.judge(&self.orders[reference].key(), self.now);
        self.save(ledger.into_changes(), 0);
    }

    pub fn accept(&mut self, reference: &Reference, payment: &PaymentKey) {
        self.journal.push(format!("accept {payment}"));
        let mut ledger = Ledger::from(self.load(&[], Some(reference)));
        let order = self.orders[reference].key();
        assert!(ledger.decide(&order, payment, Resolution::Accepted, self.now));
        self.save(ledger.into_changes(), 0);
    }

    /// One transaction. Returns the events' outcomes.
    pub fn receive(&mut self, events: Vec<PaymentEvent>) -> Vec<Outcome> {
        self.now += TimeDelta::milliseconds(1);
        let mut ledger = Ledger::from(self.load(&events, None));
        self.heard.extend(events.clone());
        let mut outcomes = Vec::new();
        for event in events {
            let report = Report {
                tenant: &Tenant::default(),
                gateway: &gateway(),
                event: &event,
                routing: Routing::ENFORCED,
                gateway_time: None,
                traceparent: None,
            };
            let effect = ledger.apply(report, self.now);
            let payment = event.subject_id().unwrap();
            let ranks: Vec<Rank> = event.claims.iter().map(|claim| claim.rank).collect();
            let label = event.label();
            self.journal
                .push(format!("{payment} {label} {ranks:?}: {}", effect.outcome));
            if effect.outcome == Outcome::Waiting && !self.waiting.contains(&event) {
                self.waiting.push(event);
            }
            outcomes.push(effect.outcome);
        }
        self.save(ledger.into_changes(), outcomes.len());
        outcomes
    }

    /// Tries again each waiting event that has a lead which has come good.
    fn wake(&mut self) {
        for _ in 0..MAX_ROUNDS {
            let wakeups = std::mem::take(&mut self.wakeups);
            if wakeups.is_empty() {
                return;
            }
            let is_woken =
                |event: &mut PaymentEvent| leads(event).any(|lead| wakeups.contains(&lead));
            let woken: Vec<_> = self.waiting.extract_if(.., is_woken).collect();
            for event in woken {
                self.receive(vec![event]);
            }
        }
        panic!("the waiting events never come to rest");
    }

    fn load(&self, events: &[PaymentEvent], order: Option<&Reference>) -> Snapshot {
        let mut snapshot = Snapshot::default();
        let mut references: BTreeSet<&Reference> = order.into_iter().collect();
        let mut invoices = BTreeSet::new();
        let mut purchases = BTreeSet::new();
        let mut own = BTreeSet::new();
        let mut refunds = BTreeSet::new();
        for event in events {
            references.extend(event.claims.iter().map(|claim| &claim.reference));
            invoices.extend(event.invoice().map(|invoice| &invoice.id));
            purchases.extend(event.closed_purchases());
            refunds.extend(event.refunds().map(|refund| &refund.refund_id));
            for id in event.gateway_refs() {
                if let Some(reference) = self.links.get(&id) {
                    references.insert(reference);
                    snapshot.links.push(Link {
                        key: key(id),
                        reference: reference.clone(),
                    });
                }
            }
            if let Some(known) = event
                .subscription()
                .and_then(|id| self.subscriptions.get(id))
            {
                references.extend(known.reference.iter().chain(&known.claimed_reference));
                snapshot.subscriptions.push(known.clone());
            }
            if let Some(payment) = event.payment_id().and_then(|id| self.payments.get(id)) {
                own.insert(&payment.key.id);
                if payment.reference.is_none() && payment.details.closing.is_some() {
                    purchases.extend(&payment.details.purchases);
                }
                references.extend(&payment.reference);
                references.extend(payment.matching.claim.iter().map(|claim| &claim.reference));
                invoices.extend(payment.invoice.iter().map(|invoice| &invoice.id));
            }
        }
        let orders = references
            .iter()
            .filter_map(|reference| self.orders.get(*reference));
        snapshot.orders = orders.cloned().collect();
        let is_of_an_order =
            |known: &&Subscription| known.reference.iter().any(|own| references.contains(own));
        snapshot
            .subscriptions
            .extend(self.subscriptions.values().filter(is_of_an_order).cloned());

        for payment in self.payments.values() {
            let is_named = |refund: &Refund| refunds.contains(&refund.refund_id);
            for refund in payment.refunds.iter().filter(|refund| is_named(refund)) {
                snapshot
                    .taken_refund_ids
                    .push(key(refund.refund_id.clone()));
            }
            let is_wanted = if payment.is_renewal || payment.reference.is_none() {
                payment
                    .invoice
                    .as_ref()
                    .is_some_and(|invoice| invoices.contains(&invoice.id))
            } else {
                let has_money =
                    payment.status == PaymentStatus::Authorized || payment.charged.is_some();
                has_money
                    && payment
                        .reference
                        .as_ref()
                        .is_some_and(|own| references.contains(own))
            };
            let is_waiting_part = payment.reference.is_none()
                && payment
                    .details
                    .purchases
                    .iter()
                    .any(|id| purchases.contains(id));
            if is_wanted || is_waiting_part || own.contains(&payment.key.id) {
                let mut payment = payment.clone();
                payment
                    .refunds
                    .retain(|refund| !refund.is_folded || is_named(refund));
                snapshot.payments.push(payment);
            }
        }

        let loaded =
            |key: &PaymentKey| snapshot.payments.iter().find(|payment| payment.key == *key);
        let is_loaded = |announcement: &&Announcement| match &announcement.topic {
            Topic::Order => references.contains(&announcement.order.reference),
            Topic::Subscription(..) => false,
            Topic::Payment(payment) => loaded(payment).is_some(),
            Topic::Refund(payment, id) => loaded(payment).is_some_and(|payment| {
                payment.refunds.iter().any(|refund| refund.refund_id == *id)
            }),
        };
        let announced = self.announcements.iter().filter(is_loaded);
        snapshot.announced = announced
            .map(|announcement| announcement.id.clone())
            .collect();
        snapshot
    }

    fn save(&mut self, changes: Changes, event_count: usize) {
        let heard = self.heard.len();
        for mut payment in changes.payments {
            if let Some(stored) = self.payments.remove(&payment.key.id) {
                for refund in stored.refunds {
                    if !payment
                        .refunds
                        .iter()
                        .any(|saved| saved.refund_id == refund.refund_id)
                    {
                        payment.refunds.push(refund);
                    }
                }
            }
            payment
                .refunds
                .sort_by(|a, b| a.refund_id.cmp(&b.refund_id));
            self.payments.insert(payment.key.id.clone(), payment);
        }
        for subscription in changes.subscriptions {
            self.subscriptions
                .insert(subscription.key.id.clone(), subscription);
        }
        for renewal in changes.renewals {
            self.payments.get_mut(&renewal.id).unwrap().is_renewal = true;
        }
        for order in changes.orders {
            if changes
                .messages
                .iter()
                .any(|message| is(message, MessageType::OrderRefunded, &order))
            {
                let covering = order
                    .covered_by
                    .intersection(&self.orders[&order.reference].covered_by);
                let covering = covering.map(|key| self.payments[&key.id].clone()).collect();
                self.revocations.push(Revocation { covering, heard });
            }
            let mut messages = changes.messages.iter();
            if messages.any(|message| is(message, MessageType::OrderPaid, &order)) {
                self.shipments.push(Shipment {
                    order: order.clone(),
                    heard: [heard - event_count, heard],
                });
            }
            self.orders.insert(order.reference.clone(), order);
        }
        for link in changes.links {
            if !self.links.contains_key(&link.key.id) {
                self.links.insert(link.key.id.clone(), link.reference);
                self.wakeups.insert(Lead::Gateway(link.key.id));
            }
        }
        for matched in changes.matched {
            self.wakeups.insert(Lead::Gateway(matched.id));
        }
        for reminder in changes.reminders {
            self.reminders.insert(reminder.order.reference);
        }
        for message in &changes.messages {
            let key = message.ordering_key.as_deref().unwrap();
            self.journal
                .push(format!("    {key} {}", message.id.as_str()));
        }
        self.announcements.extend(changes.announcements);
        self.messages.extend(changes.messages);
    }
}

pub fn is_about(message: &Message, order: &Order) -> bool {
    message.ordering_key == Some(format!("order:{}", order.reference))
}

pub fn is(message: &Message, kind: MessageType, order: &Order) -> bool {
    message.event_type == kind.into_str() && is_about(message, order)
}
