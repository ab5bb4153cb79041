//! Whether an event would be news, for a caller that has read it in a list and not been sent it.

use super::{Ledger, Report};
use crate::{OrderKey, Outcome, Owner, Payment, PaymentLocator, PaymentStatus, Reference, Time};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preview {
    pub outcome: Outcome,
    pub reference: Option<Reference>,
    pub owner: Option<Owner>,
    pub is_news: bool,
    /// A hold or a capture of this payment had been heard of before. A subscription is known
    /// if it has an order.
    pub was_known: bool,
    /// More of it may help: it is captured, and its order has not shipped, or its invoice may be a renewal.
    pub is_unsettled: bool,
}

impl Ledger {
    /// Applies the event to a ledger that will not be saved. Absent if it names its payment only by
    /// an alias.
    pub fn preview(&mut self, report: Report, now: Time) -> Option<Preview> {
        let has_changed = self.record_subscription(report, now);
        if let PaymentLocator::Subscription(_) = report.event.payment {
            let effect = self.apply(report, now);
            return Some(Preview {
                is_news: has_changed || effect.outcome == Outcome::Applied,
                was_known: effect.reference.is_some(),
                is_unsettled: false,
                outcome: effect.outcome,
                reference: effect.reference,
                owner: effect.owner,
            });
        }
        let address = report.address()?;
        let before = self.payments.get(&address).cloned();
        let effect = self.apply(report, now);
        let payment = &self.payments[&address];

        let order = payment.reference.clone().and_then(|reference| {
            let tenant = address.tenant.clone();
            self.orders.get(&OrderKey { tenant, reference })
        });
        let has_shipped = order.is_some_and(|order| order.is_shipped);
        let may_renew = payment
            .invoice
            .as_ref()
            .is_some_and(|invoice| !invoice.is_described);
        let has_effect = matches!(effect.outcome, Outcome::Applied | Outcome::Review);
        let tells_more = |before| tells_more(payment, before, effect.outcome);
        Some(Preview {
            is_news: has_effect || before.as_ref().is_none_or(tells_more),
            was_known: before.is_some_and(|before| before.status >= PaymentStatus::Authorized),
            is_unsettled: payment.status == PaymentStatus::Captured && (!has_shipped || may_renew),
            outcome: effect.outcome,
            reference: effect.reference,
            owner: effect.owner,
        })
    }
}

/// Whether something has been learned that changes no order now, and may later.
fn tells_more(payment: &Payment, before: &Payment, outcome: Outcome) -> bool {
    let has_new_lead = outcome == Outcome::Waiting && payment.matching != before.matching;
    let known_of_invoice = |payment: &Payment| {
        let invoice = payment.invoice.as_ref();
        invoice.map(|invoice| (invoice.is_described, invoice.period.is_some()))
    };
    let has_new_invoice = known_of_invoice(payment) != known_of_invoice(before);
    let has_new_price =
        payment.charged.is_none() && payment.details.prices != before.details.prices;
    payment.is_news_since(before) || has_new_lead || has_new_invoice || has_new_price
}
