//! Giving a payment to an order, and taking it from one.
//!
//! `matching` says which claim wins. This file carries that out: it attaches or moves the payment
//! and judges each order that was touched. A payment that has shipped something is not moved. The
//! order with the better claim gets a review, and only an operator's decision moves it.

use super::{GatewayKey, Ledger, Link, Occasion, PaymentAddress, Report, payments_of};
use crate::{
    Claim, GatewayRef, Money, Order, OrderKey, Payment, PaymentKey, Rank, Reference, Resolution,
    Review, ReviewReason, Time, judge::raise_review, matching::challenger, tender,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Placement {
    Placed,
    /// The order that the event is for is not known yet, so its receipt must be tried again.
    Awaited,
}

fn order_key(address: &PaymentAddress, reference: &Reference) -> OrderKey {
    OrderKey {
        tenant: address.tenant.clone(),
        reference: reference.clone(),
    }
}

/// The rank by which the payment has its order.
fn current_rank(payment: &Payment) -> Option<Rank> {
    payment.reference.as_ref()?;
    Some(payment.matching.rank.unwrap_or(Rank::Shop))
}

impl Ledger {
    /// The order that the event's payment has, or is about to get.
    pub(super) fn likeliest_order(
        &self,
        report: Report,
        address: &PaymentAddress,
    ) -> Option<&Order> {
        let payment = self.payments.get(address);
        let reference = match payment.and_then(|payment| payment.reference.clone()) {
            Some(reference) => reference,
            None => self.best_claim(report, address)?.reference,
        };
        self.orders.get(&order_key(address, &reference))
    }

    /// The claim that beats the payment's present match, or the best if it has none.
    fn best_claim(&self, report: Report, address: &PaymentAddress) -> Option<Claim> {
        let payment = self.payments.get(address);
        let linked = |rank, id| {
            let reference = self.links.get(&report.key(id))?;
            Some(Claim::new(rank, reference.clone()))
        };
        let mut purchase_refs = report.event.purchase_refs();
        if payment.is_some_and(|payment| payment.matching.has_moved) {
            // Only its own id counts. It may have taught the other links for the order it has left.
            purchase_refs.truncate(1);
        }
        purchase_refs.extend(report.event.alias.clone());
        let mut claims: Vec<Claim> = Vec::new();
        claims.extend(
            purchase_refs
                .into_iter()
                .filter_map(|id| linked(Rank::Link, id)),
        );
        claims.extend(payment.and_then(|payment| payment.matching.claim.clone()));
        claims.extend(report.event.claims.iter().cloned());
        let subscription = report.event.subscription().cloned();
        claims.extend(subscription.and_then(|id| linked(Rank::SubscriptionLink, id)));

        let is_registered =
            |reference: &Reference| self.orders.contains_key(&order_key(address, reference));
        challenger(payment.and_then(current_rank), &claims, is_registered).cloned()
    }

    /// Places the event's payment, which has been recorded, and judges its order.
    pub(super) fn place(
        &mut self,
        report: Report,
        address: &PaymentAddress,
        was_known: bool,
        now: Time,
    ) -> Placement {
        let current = self.payments[address].reference.clone();
        let mut placement = Placement::Placed;
        let mut rival = None;
        if let Some(claim) = self.best_claim(report, address) {
            let is_registered = self
                .orders
                .contains_key(&order_key(address, &claim.reference));
            let is_elsewhere = current
                .as_ref()
                .is_some_and(|current| *current != claim.reference);
            if is_elsewhere && self.has_shipped_something(address) {
                if !is_registered && report.event.claims.contains(&claim) {
                    placement = Placement::Awaited;
                }
                rival = Some(claim);
            } else {
                if is_elsewhere {
                    self.detach(address, now);
                }
                if is_registered {
                    self.attach(address, &claim);
                }
            }
        }

        let Some(reference) = self.payments[address].reference.clone() else {
            return Placement::Awaited;
        };
        if was_known && current.is_none() {
            self.changes
                .matched
                .push(report.key(address.id.to_gateway_ref()));
        }
        if rival.is_none() {
            self.teach_links(report, address, &reference);
            self.gather_parts(report, address, &reference);
        }
        self.judge_with(address, &reference, now);
        if let Some(claim) = rival {
            self.review_conflict(address, &claim, now);
        }
        placement
    }

    fn judge_with(&mut self, address: &PaymentAddress, reference: &Reference, now: Time) {
        let key = order_key(address, reference);
        if let Some(order) = self.orders.get_mut(&key) {
            order.handled_by = order.owner().following(self.payments[address].handled_by);
        }
        self.judge(&key, now);
    }

    fn has_shipped_something(&self, address: &PaymentAddress) -> bool {
        let payment = &self.payments[address];
        let Some(key) = payment
            .reference
            .as_ref()
            .map(|own| order_key(address, own))
        else {
            return false;
        };
        let Some(order) = self.orders.get(&key) else {
            return true;
        };
        let Some(shipper) = &order.shipped_by else {
            return payment.is_renewal;
        };
        let is_a_part = order.parts.is_some() && order.covered_by.contains(&payment.key);
        let tenders = tender::group(&payments_of(&self.payments, &key));
        let is_with_shipper = tenders
            .iter()
            .any(|tender| tender.has(shipper) && tender.has(&payment.key));
        payment.is_renewal || is_a_part || is_with_shipper
    }

    fn attach(&mut self, address: &PaymentAddress, claim: &Claim) {
        if let Some(payment) = self.payments.get_mut(address) {
            payment.reference = Some(claim.reference.clone());
            payment.matching.rank = Some(claim.rank);
        }
    }

    /// Takes the payment from its order, and judges that order without it.
    fn detach(&mut self, address: &PaymentAddress, now: Time) {
        let Some(payment) = self.payments.get_mut(address) else {
            return;
        };
        let Some(reference) = payment.reference.take() else {
            return;
        };
        payment.matching.rank = None;
        payment.matching.has_moved = true;
        payment.is_renewal = false;
        let key = order_key(address, &reference);
        if let Some(order) = self.orders.get_mut(&key) {
            order.covered_by.remove(&payment.key);
            order.withheld.remove(&payment.key);
            for review in &mut order.reviews {
                if review.payment == payment.key {
                    review.follow_facts(Some(Resolution::Cleared));
                }
            }
        }
        let occasion = Occasion {
            departed: Some(address),
            ..Occasion::default()
        };
        self.judge_after(&key, occasion, now);
    }

    /// Links the event's other ids to the order, so that events which name nothing find it too.
    fn teach_links(&mut self, report: Report, address: &PaymentAddress, reference: &Reference) {
        let Some(rank) = current_rank(&self.payments[address]) else {
            return;
        };
        if !rank.teaches_links() {
            return;
        }
        // All but the first, which is the payment's own.
        let mut ids = report.event.purchase_refs().split_off(1);
        // A later invoice may name an order of its own, which says nothing of the subscription's.
        let is_first = report
            .event
            .invoice()
            .is_some_and(|invoice| invoice.is_first);
        if is_first || rank == Rank::SubscriptionKey {
            ids.extend(report.event.subscription().cloned());
        }
        // The payment itself finds its order without a link, unless it only stands in for another.
        let own_id = address.id.to_gateway_ref();
        let is_stand_in = self.payments[address].is_stand_in();
        for id in ids {
            let key = report.key(id);
            if (key.id != own_id || is_stand_in) && !self.links.contains_key(&key) {
                self.links.insert(key.clone(), reference.clone());
                self.changes.links.push(Link {
                    key,
                    reference: reference.clone(),
                });
            }
        }
    }

    /// Gives the order the payments that wait, and are the same sale as this one: the other parts of a
    /// purchase that it closes, and the other reports of its invoice. Their own receipts would bring
    /// them a moment later, when the order had been judged without their refunds.
    fn gather_parts(&mut self, report: Report, placed: &PaymentAddress, reference: &Reference) {
        let payment = &self.payments[placed];
        let is_linked =
            |id: &GatewayRef| self.links.get(&report.key(id.clone())) == Some(reference);
        let mut purchases = payment.details.purchases.clone();
        purchases.retain(|purchase| payment.details.closing.is_some() && is_linked(purchase));
        let invoice = payment.invoice.as_ref().map(|invoice| &invoice.id);
        let invoice = invoice.filter(|id| is_linked(id));
        let mut parts = Vec::new();
        for (address, other) in &self.payments {
            let has_invoice = other
                .invoice
                .as_ref()
                .is_some_and(|its| Some(&its.id) == invoice);
            let is_part = address.tenant == placed.tenant
                && address.gateway == placed.gateway
                && (has_invoice || !other.details.purchases.is_disjoint(&purchases));
            if is_part && other.reference.is_none() {
                parts.push(address.clone());
            }
        }
        for part in parts {
            self.attach(&part, &Claim::new(Rank::Link, reference.clone()));
            self.changes
                .matched
                .push(report.key(part.id.to_gateway_ref()));
            self.changed_payments.insert(part);
        }
    }

    /// Keeps the review of an order that has the better claim to a payment it cannot have.
    fn review_conflict(&mut self, address: &PaymentAddress, claim: &Claim, now: Time) {
        let key = order_key(address, &claim.reference);
        let Some(payment) = self.payments.get_mut(address) else {
            return;
        };
        payment.matching.remember([claim]);
        payment.matching.has_moved = true;
        let Some(order) = self.orders.get_mut(&key) else {
            return;
        };
        let reason = ReviewReason::ReferenceConflict;
        let is_this_conflict =
            |review: &Review| review.payment == payment.key && review.reason == reason;
        if !order.reviews.iter().any(is_this_conflict) {
            order.handled_by = order.handled_by.or(payment.handled_by);
            raise_review(order, payment, &[], reason, &mut self.announcer, now);
        }
        let is_refunded = payment.is_refunded_in_full(&order.amount);
        for review in &mut order.reviews {
            if is_this_conflict(review) {
                review.follow_facts(is_refunded.then_some(Resolution::Refunded));
            }
        }
        self.changed_orders.insert(key);
    }

    /// Takes back the shop's word for a payment of this order, and judges the order without it. Returns the
    /// amount, or nothing if the payment rests on more than that word.
    pub fn withdraw(&mut self, key: &OrderKey, payment: &PaymentKey, now: Time) -> Option<Money> {
        let address = GatewayKey::of_payment(&key.tenant, payment);
        let stored = self.payments.get_mut(&address);
        let amount = stored
            .filter(|stored| stored.reference.as_ref() == Some(&key.reference))?
            .withdraw()?;
        // What a person decided was about that amount, and must not cover another under the same id.
        for review in &mut self.orders.get_mut(key)?.reviews {
            if review.payment == *payment {
                review.resolution = Some(Resolution::Cleared);
            }
        }
        self.detach(&address, now);
        self.changed_payments.insert(address);
        let order = self.orders.get_mut(key)?;
        if order.is_revoked {
            // If it comes back with money, a person is asked whether to restore the order.
            order.withheld.insert(payment.clone());
        }
        Some(amount)
    }

    /// Closes the order's open reviews of this payment as an operator has decided, and judges what
    /// follows. Returns false if none is open. The payment must have been loaded under its lock.
    pub fn decide(
        &mut self,
        key: &OrderKey,
        payment: &PaymentKey,
        resolution: Resolution,
        now: Time,
    ) -> bool {
        let Some(order) = self.orders.get_mut(key) else {
            return false;
        };
        let mut reasons = Vec::new();
        for review in &mut order.reviews {
            if review.payment == *payment && review.resolution.is_none() {
                review.resolution = Some(resolution);
                reasons.push(review.reason);
            }
        }
        let address = GatewayKey::of_payment(&key.tenant, payment);
        let moves = resolution == Resolution::Accepted
            && reasons.contains(&ReviewReason::ReferenceConflict)
            && self.payments.contains_key(&address);
        if moves {
            self.detach(&address, now);
            self.attach(&address, &Claim::new(Rank::Shop, key.reference.clone()));
            self.judge_with(&address, &key.reference, now);
            self.changed_payments.insert(address);
        }
        // An excess was part of the order already, so accepting it says nothing new.
        let is_accepted = |reason: &ReviewReason| {
            resolution == Resolution::Accepted
                && reason.accepts_payment()
                && *reason != ReviewReason::Overpaid
        };
        let occasion = Occasion {
            accepted: reasons.iter().any(is_accepted).then_some(payment),
            ..Occasion::default()
        };
        self.judge_after(key, occasion, now);
        !reasons.is_empty()
    }
}
