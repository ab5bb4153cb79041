//! What an order's subscriptions mean for it, and who has access.
//!
//! The first invoice pays the order, and the later periods decide whether that still matters:
//!
//! | The first invoice | The later periods                         | The order                   |
//! |-------------------|-------------------------------------------|-----------------------------|
//! | is gone           | none is paid and kept                     | is revoked                  |
//! | is gone           | one is paid and kept                      | stands, and is restored     |
//! | is kept           | the latest that was kept is charged back  | is revoked                  |
//! | is kept           | are kept, or refunded by the shop         | stands                      |

use super::Judge;
use crate::{
    GatewayName, GatewayRef, MessageType, Order, OrderStatus, Payment, PaymentKey, Plan,
    Subscription,
    allocation::{Purpose, Share},
    announcer::{News, Topic},
    message::Details,
};

/// The order's plan for this subscription, which is added if it is new.
fn plan_of<'a>(order: &'a mut Order, gateway: &GatewayName, id: &GatewayRef) -> &'a mut Plan {
    let plans = &mut order.plans;
    let is_its = |plan: &Plan| plan.gateway == *gateway && plan.subscription_id == *id;
    let place = plans.iter().position(is_its).unwrap_or_else(|| {
        plans.push(Plan::new(gateway.clone(), id.clone()));
        plans.len() - 1
    });
    &mut plans[place]
}

impl<'a> Judge<'a> {
    /// `departed` is a payment that has just been taken from the order.
    pub(super) fn note_periods(&mut self, departed: Option<&Payment>) {
        if let Some(invoice) = departed.and_then(|payment| payment.invoice.as_ref()) {
            for plan in &mut self.order.plans {
                plan.remove_period(&invoice.id);
            }
        }
        for share in &self.allocation.shares {
            let Some(invoice) = share.tender.invoice() else {
                continue;
            };
            let Some(subscription) = &invoice.subscription else {
                continue;
            };
            let plan = plan_of(self.order, &share.tender.lead().key.gateway, subscription);
            plan.remove_period(&invoice.id);
            let is_trial = share.purpose == Purpose::Free && invoice.period.is_none();
            let is_charged_back = share.purpose == Purpose::Renews
                && !share.has_money()
                && share.tender.has_lost_dispute();
            if !invoice.is_proration && !is_trial && (share.has_money() || is_charged_back) {
                plan.add_period(&invoice, is_charged_back);
            }
        }
    }

    /// Whether a period is paid and kept that comes after all that covers the order.
    fn has_later_period(&self) -> bool {
        let covering = self.allocation.covering();
        let first: Vec<_> = covering.filter_map(Share::subscription_invoice).collect();
        let mut kept = self.order.plans.iter().flat_map(Plan::kept_periods);
        self.allocation.covering().next().is_some()
            && kept.any(|period| {
                first.iter().all(|invoice| {
                    invoice.id != period.invoice_id && invoice.position() <= period.position
                })
            })
    }

    pub(super) fn is_latest_period_charged_back(&self) -> bool {
        let periods = self.order.plans.iter().flat_map(|plan| &plan.periods);
        let latest = periods.max_by_key(|period| (period.position, !period.is_charged_back));
        latest.is_some_and(|period| period.is_charged_back)
    }

    fn follows_its_periods(&self) -> bool {
        let order = &*self.order;
        !order.plans.is_empty() && order.parts.is_none() && !order.is_revoked_by_hand
    }

    /// The status that the covering captures give, as the later periods change it.
    pub(super) fn status_with_periods(&self, status: OrderStatus) -> OrderStatus {
        let stands = matches!(status, OrderStatus::Paid | OrderStatus::PartiallyRefunded);
        if !self.follows_its_periods() || !(stands || status == OrderStatus::Refunded) {
            status
        } else if self.is_latest_period_charged_back() {
            OrderStatus::Refunded
        } else if !stands && self.has_later_period() {
            OrderStatus::PartiallyRefunded
        } else {
            status
        }
    }

    /// A subscriber who has paid for another period expects it, so no person is asked.
    pub(super) fn is_restored_by_a_period(&self) -> bool {
        let order = &*self.order;
        let is_new_period = |share: &Share| {
            share.is_new && share.subscription_invoice().is_some() && share.is_good_to_ship(order)
        };
        order.is_revoked
            && self.follows_its_periods()
            && matches!(
                order.status,
                OrderStatus::Paid | OrderStatus::PartiallyRefunded
            )
            && (self.has_later_period() || self.allocation.covering().any(is_new_period))
    }

    /// Returns the payments that have just been found to be renewals.
    pub(super) fn announce_renewals(&mut self) -> Vec<PaymentKey> {
        let mut renewals = Vec::new();
        for share in &self.allocation.shares {
            let (Purpose::Renews, Some(invoice)) = (share.purpose, share.tender.invoice()) else {
                continue;
            };
            let payments = share.tender.payments().iter();
            let unmarked = payments.filter(|payment| !payment.is_renewal);
            renewals.extend(unmarked.map(|payment| payment.key.clone()));
            let mut plans = self.order.plans.iter();
            if invoice.is_proration || plans.any(|plan| plan.repeats_a_period(&invoice)) {
                continue;
            }
            let payment = share.tender.lead();
            self.announce(News {
                key: format!("{}:{}", payment.key.gateway, invoice.id),
                details: Details {
                    period_start: invoice.period.map(|period| period.start),
                    period_end: invoice.period.map(|period| period.end),
                    ..Details::of_capture(payment)
                },
                ..News::of_payment(MessageType::OrderRenewed, payment)
            });
        }
        renewals
    }

    pub(super) fn announce_plans(&mut self, subscriptions: &[&Subscription]) {
        // An order whose refund was heard of first never shipped, and so was never revoked.
        let is_revoked = self.order.is_revoked || self.order.status == OrderStatus::Refunded;
        let mut changed = Vec::new();
        for subscription in subscriptions {
            let key = &subscription.key;
            let plan = plan_of(self.order, &key.gateway, &key.id);
            if let Some(latest) = subscription.latest()
                && plan.follow(latest, is_revoked, self.now)
            {
                changed.push(plan.clone());
            }
        }
        // A buyer may subscribe again before the old plan ends. For a consumer that keeps one row
        // for the order, the last word must be of the plan that gives access.
        changed.sort_by_key(Plan::has_access);
        if changed.last().is_some_and(|plan| !plan.has_access()) {
            changed.extend(
                self.order
                    .plans
                    .iter()
                    .find(|plan| plan.has_access())
                    .cloned(),
            );
        }
        for plan in &changed {
            let news = News {
                kind: MessageType::SubscriptionChanged,
                key: format!("{}:{}", plan.gateway, plan.subscription_id),
                topic: Topic::Subscription(plan.gateway.clone(), plan.subscription_id.clone()),
                details: Details {
                    gateway: Some(&plan.gateway),
                    subscription_id: Some(&plan.subscription_id),
                    entitlement: plan.entitlement.as_ref(),
                    ..Details::default()
                },
            };
            self.announce(news.numbered(self.order));
        }
    }
}
