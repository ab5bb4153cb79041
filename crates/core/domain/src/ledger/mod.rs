//! The orders and payments that one transaction has locked.
//!
//! An event is recorded on its payment, the payment is placed with an order (`placing`), and that
//! order is judged. Several events may follow one another on one ledger. What they changed comes
//! out at the end as [`Changes`].

mod placing;
mod preview;
mod rows;
mod subscriptions;

use std::collections::{BTreeMap, BTreeSet};

use self::placing::Placement;
pub use self::{
    preview::Preview,
    rows::{Alias, Changes, GatewayKey, Link, Reminder, Snapshot},
};
use crate::{
    Fact, GatewayName, Message, MessageType, Order, OrderKey, Outcome, Owner, Payment,
    PaymentEvent, PaymentId, PaymentKey, Reference, Refund, RefundId, Routing, Subscription,
    Tenant, Time,
    announcer::{Announcer, News},
    judge::judge,
};

type PaymentAddress = GatewayKey<PaymentId>;

/// An event, and where it came in.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    pub tenant: &'a Tenant,
    pub gateway: &'a GatewayName,
    pub event: &'a PaymentEvent,
    pub routing: Routing,
    pub gateway_time: Option<Time>,
    pub traceparent: Option<&'a str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    pub outcome: Outcome,
    pub reference: Option<Reference>,
    pub owner: Option<Owner>,
}

/// What has just happened to an order, where its facts do not show that.
#[derive(Clone, Copy, Default)]
struct Occasion<'a> {
    /// This payment has been taken from it.
    departed: Option<&'a PaymentAddress>,
    /// A person has said that this payment pays for it.
    accepted: Option<&'a PaymentKey>,
}

#[derive(Debug, Default)]
pub struct Ledger {
    orders: BTreeMap<OrderKey, Order>,
    payments: BTreeMap<PaymentAddress, Payment>,
    subscriptions: BTreeMap<GatewayKey, Subscription>,
    links: BTreeMap<GatewayKey, Reference>,
    taken_refund_ids: BTreeSet<GatewayKey<RefundId>>,
    announcer: Announcer,
    changed_orders: BTreeSet<OrderKey>,
    changed_payments: BTreeSet<PaymentAddress>,
    changed_subscriptions: BTreeSet<GatewayKey>,
    changes: Changes,
}

impl From<Snapshot> for Ledger {
    fn from(snapshot: Snapshot) -> Self {
        let mut ledger = Self {
            announcer: Announcer::new(snapshot.announced),
            taken_refund_ids: snapshot.taken_refund_ids.into_iter().collect(),
            ..Self::default()
        };
        for order in snapshot.orders {
            ledger.orders.insert(order.key(), order);
        }
        for payment in snapshot.payments {
            let address = GatewayKey::of_payment(&payment.tenant, &payment.key);
            ledger.payments.insert(address, payment);
        }
        for subscription in snapshot.subscriptions {
            ledger
                .subscriptions
                .insert(subscription.key.clone(), subscription);
        }
        for link in snapshot.links {
            ledger.links.insert(link.key, link.reference);
        }
        ledger
    }
}

impl Report<'_> {
    fn key<Id>(&self, id: Id) -> GatewayKey<Id> {
        GatewayKey {
            tenant: self.tenant.clone(),
            gateway: self.gateway.clone(),
            id,
        }
    }

    /// Absent while the event names its payment only by an alias, or names none.
    fn address(&self) -> Option<PaymentAddress> {
        Some(self.key(self.event.payment_id()?.clone()))
    }
}

impl Ledger {
    /// Records the event, places its payment with an order if it can, and judges that order.
    pub fn apply(&mut self, report: Report, now: Time) -> Effect {
        let address = report.address();
        let before = address
            .as_ref()
            .and_then(|address| self.payments.get(address).cloned());
        let first_message = self.announcer.messages.len();
        let recorded = self.record(report, now);
        let placement = address
            .as_ref()
            .map(|address| self.place(report, address, before.is_some(), now));
        let subscriber = self.place_subscription(report, now);

        let payment = address.map(|address| &self.payments[&address]);
        let is_news = payment
            .is_some_and(|payment| before.is_none_or(|before| payment.is_news_since(&before)));
        let is_waiting = placement.map_or(subscriber.is_none(), |it| it == Placement::Awaited);
        let messages = &mut self.announcer.messages[first_message..];
        for message in messages.iter_mut() {
            message.traceparent = report.traceparent.map(str::to_owned);
        }
        let review = MessageType::PaymentNeedsReview.into_str();
        let outcome = if is_waiting {
            Outcome::Waiting
        } else if messages.iter().any(|message| message.event_type == review) {
            Outcome::Review
        } else if is_news || !messages.is_empty() {
            Outcome::Applied
        } else {
            Outcome::NoChange
        };
        Effect {
            outcome,
            reference: payment.map_or(subscriber, |payment| payment.reference.clone()),
            owner: recorded.owner,
        }
    }

    /// Records the event on its payment and leaves every order alone.
    pub fn record(&mut self, report: Report, now: Time) -> Effect {
        let mut effect = Effect {
            outcome: Outcome::Waiting,
            reference: None,
            owner: None,
        };
        self.record_subscription(report, now);
        let Some(address) = report.address() else {
            effect.owner = report
                .event
                .subscription()
                .and(self.owner_of_subscription(report));
            return effect;
        };
        let order = self.likeliest_order(report, &address);
        let order_owner = order.map(Order::owner).unwrap_or_default();

        if !self.payments.contains_key(&address) {
            self.changes.new_payment_count += 1;
        }
        let new = || Payment::new(address.tenant.clone(), address.payment_key());
        let payment = self.payments.entry(address.clone()).or_insert_with(new);
        let before = payment.clone();
        for fact in &report.event.facts {
            match fact {
                Fact::Refund(refund) => {
                    let is_taken = !self
                        .taken_refund_ids
                        .insert(report.key(refund.refund_id.clone()));
                    // A refund that the payment already has keeps what it was found to be.
                    payment.record(&Fact::Refund(Refund {
                        has_shared_id: is_taken,
                        ..refund.clone()
                    }));
                }
                other => payment.record(other),
            }
        }
        if before.charged.is_none() && payment.charged.is_some() {
            payment.captured_at = Some(report.gateway_time.unwrap_or(now).min(now));
        }
        if payment.is_news_since(&before) {
            payment.details.heard_at = Some(now);
        }
        payment.matching.remember(&report.event.claims);
        if payment.handled_by.is_none() {
            payment.handled_by = report.routing.claim(report.event.class(), order_owner);
        }
        if let Some(alias) = &report.event.alias {
            self.changes.aliases.push(Alias {
                key: report.key(alias.clone()),
                payment_id: address.id.clone(),
            });
        }
        effect.owner = payment.handled_by;
        effect.reference = payment.reference.clone();
        self.changed_payments.insert(address);
        effect
    }

    /// The registered order that the event leads to: by its payment, a link or a reference.
    pub fn order_named_by(&self, report: Report) -> Option<&Reference> {
        let order = match report.address() {
            Some(address) => self.likeliest_order(report, &address)?,
            None => &self.orders[&self.order_of_subscription(report)?],
        };
        Some(&order.reference)
    }

    /// Judges an order on the facts as they stand. An order that was not loaded is left alone.
    pub fn judge(&mut self, key: &OrderKey, now: Time) {
        self.judge_after(key, Occasion::default(), now);
    }

    fn judge_after(&mut self, key: &OrderKey, occasion: Occasion, now: Time) {
        let Some(order) = self.orders.get_mut(key) else {
            return;
        };
        let payments = payments_of(&self.payments, key);
        let is_its = |subscription: &&Subscription| {
            subscription.key.tenant == key.tenant
                && subscription.reference.as_ref() == Some(&key.reference)
        };
        let subscriptions: Vec<_> = self.subscriptions.values().filter(is_its).collect();
        let departed = occasion
            .departed
            .and_then(|address| self.payments.get(address));
        let judgement = judge(
            order,
            &payments,
            &subscriptions,
            departed,
            occasion.accepted,
            &mut self.announcer,
            now,
        );

        for renewal in &judgement.renewals {
            let address = GatewayKey::of_payment(&key.tenant, renewal);
            if let Some(payment) = self.payments.get_mut(&address) {
                payment.is_renewal = true;
                self.changes.renewals.push(address);
            }
        }
        self.changes
            .reminders
            .retain(|reminder| reminder.order != *key);
        if let Some(at) = judgement.look_again_at {
            self.changes.reminders.push(Reminder {
                order: key.clone(),
                wait_ms: (at - now).num_milliseconds().try_into().unwrap_or_default(),
            });
        }
        self.changed_orders.insert(key.clone());
    }

    /// Adds a message that is about no order.
    pub fn relay(&mut self, message: Message) {
        self.announcer.messages.push(message);
    }

    pub fn into_changes(mut self) -> Changes {
        let mut changes = self.changes;
        let is_announced = |payment: &Payment, refund: &Refund| {
            let news = News::of_refund(payment, refund);
            news.is_none_or(|news| self.announcer.has_announced(&payment.tenant, &news))
        };
        for address in &self.changed_payments {
            if let Some(mut payment) = self.payments.remove(address) {
                payment.fold_refunds(is_announced);
                changes.payments.push(payment);
            }
        }
        changes
            .renewals
            .retain(|address| !self.changed_payments.contains(address));
        for key in &self.changed_subscriptions {
            changes.subscriptions.extend(self.subscriptions.remove(key));
        }
        for key in &self.changed_orders {
            changes.orders.extend(self.orders.remove(key));
        }
        changes.announcements = self.announcer.announcements;
        changes.messages = self.announcer.messages;
        changes
    }
}

fn payments_of<'a>(
    payments: &'a BTreeMap<PaymentAddress, Payment>,
    order: &OrderKey,
) -> Vec<&'a Payment> {
    let belongs = |payment: &&Payment| {
        payment.tenant == order.tenant && payment.reference.as_ref() == Some(&order.reference)
    };
    payments.values().filter(belongs).collect()
}
