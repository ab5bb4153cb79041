//! Recording a subscription's changes, and giving it to its order.

use super::{Ledger, Link, Report};
use crate::{Class, OrderKey, Owner, Rank, Reference, Subscription, Time};

impl Report<'_> {
    /// An invoice may name an order of its own, which says nothing of its subscription's.
    fn subscription_claim(&self) -> Option<&Reference> {
        let mut claims = self.event.claims.iter();
        let claim = claims.find(|claim| claim.rank == Rank::SubscriptionKey)?;
        Some(&claim.reference)
    }
}

impl Ledger {
    /// Returns whether the event told anything of its subscription.
    pub(super) fn record_subscription(&mut self, report: Report, now: Time) -> bool {
        let mut is_news = false;
        for change in report.event.subscription_reports() {
            let key = report.key(change.id.clone());
            let new = || Subscription::new(key.clone());
            let subscription = self.subscriptions.entry(key.clone()).or_insert_with(new);
            is_news |= subscription.record(change, now);
            if subscription.reference.is_none()
                && let Some(claim) = report.subscription_claim()
            {
                subscription.claimed_reference = Some(claim.clone());
            }
            self.changed_subscriptions.insert(key);
        }
        is_news
    }

    /// The registered order that the event's subscription has, or is about to get.
    pub(super) fn order_of_subscription(&self, report: Report) -> Option<OrderKey> {
        let key = report.key(report.event.subscription()?.clone());
        let known = self.subscriptions.get(&key);
        let reference = (known.and_then(|known| known.reference.as_ref()))
            .or(self.links.get(&key))
            .or(report.subscription_claim())
            .or(known.and_then(|known| known.claimed_reference.as_ref()))?;
        let order = OrderKey {
            tenant: key.tenant.clone(),
            reference: reference.clone(),
        };
        self.orders.contains_key(&order).then_some(order)
    }

    /// Whose the subscription's events are: its order's, as with a payment.
    pub(super) fn owner_of_subscription(&self, report: Report) -> Option<Owner> {
        let order = self.order_of_subscription(report);
        let owner = order.map(|key| self.orders[&key].owner());
        report
            .routing
            .claim(Class::Payment, owner.unwrap_or_default())
    }

    /// Judges the order of the event's subscription, if both are known, and returns its reference.
    pub(super) fn place_subscription(&mut self, report: Report, now: Time) -> Option<Reference> {
        let key = report.key(report.event.subscription()?.clone());
        let order_key = self.order_of_subscription(report)?;
        let owner = self.owner_of_subscription(report);
        let reference = order_key.reference.clone();
        let subscription = self.subscriptions.get_mut(&key)?;
        if subscription.reference.is_none() {
            subscription.reference = Some(reference.clone());
            self.changed_subscriptions.insert(key.clone());
            self.changes.matched.push(key.clone());
        }
        if !self.links.contains_key(&key) {
            self.links.insert(key.clone(), reference.clone());
            let reference = reference.clone();
            self.changes.links.push(Link { key, reference });
        }
        let order = self.orders.get_mut(&order_key)?;
        order.handled_by = order.owner().following(owner);
        self.judge(&order_key, now);
        Some(reference)
    }
}
