//! A subscription as its order has it: the periods that are paid for, and what its consumers were last told.

use serde::{Deserialize, Serialize};

use crate::{
    GatewayName, GatewayRef, Invoice, Latest, SubscriptionState, Terms, Time, invoice::Position,
};

/// Only the latest periods bear on access.
const MAX_PERIODS: usize = 60;

/// It is stored as JSON, so a field's name can never change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub gateway: GatewayName,
    pub subscription_id: GatewayRef,
    /// The `data` of its last `subscription.changed`. Absent while only invoices have told of it.
    pub entitlement: Option<Entitlement>,
    /// Oldest first. They are kept here because an order's renewals are not loaded with it.
    pub(crate) periods: Vec<BilledPeriod>,
    pub is_unclear: bool,
    /// While it gives access: when its period ends, and news of it is due.
    pub news_due_at: Option<Time>,
    /// When it ends with no further event.
    pub ends_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entitlement {
    #[serde(flatten)]
    pub terms: Terms,
    pub has_access: bool,
    pub paid_through: Option<Time>,
}

/// A period whose invoice was paid and has not been refunded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct BilledPeriod {
    pub invoice_id: GatewayRef,
    pub position: Position,
    pub end: Option<Time>,
    pub is_charged_back: bool,
}

impl Plan {
    pub(crate) fn new(gateway: GatewayName, subscription_id: GatewayRef) -> Self {
        Self {
            gateway,
            subscription_id,
            entitlement: None,
            periods: Vec::new(),
            is_unclear: false,
            news_due_at: None,
            ends_at: None,
        }
    }

    pub(crate) fn remove_period(&mut self, invoice_id: &GatewayRef) {
        self.periods.retain(|known| known.invoice_id != *invoice_id);
    }

    pub(crate) fn add_period(&mut self, invoice: &Invoice, is_charged_back: bool) {
        self.periods.push(BilledPeriod {
            invoice_id: invoice.id.clone(),
            position: invoice.position(),
            end: invoice.period.map(|period| period.end),
            is_charged_back,
        });
        self.periods
            .sort_by_key(|period| (period.position, period.invoice_id.clone()));
        self.periods
            .drain(..self.periods.len().saturating_sub(MAX_PERIODS));
    }

    pub(crate) fn kept_periods(&self) -> impl Iterator<Item = &BilledPeriod> {
        self.periods.iter().filter(|period| !period.is_charged_back)
    }

    /// Whether an earlier invoice has the same number and period, at a gateway that counts the periods.
    pub(crate) fn repeats_a_period(&self, invoice: &Invoice) -> bool {
        let end = invoice.period.map(|period| period.end);
        invoice.number.is_some()
            && end.is_some()
            && self.periods.iter().any(|earlier| {
                earlier.position < invoice.position()
                    && (earlier.position.number, earlier.end) == (invoice.number, end)
            })
    }

    pub(crate) fn has_access(&self) -> bool {
        self.entitlement.as_ref().is_some_and(|it| it.has_access)
    }

    /// Brings it up to date with the gateway's word. Returns whether its consumers must be told.
    pub(crate) fn follow(&mut self, latest: Latest, is_revoked: bool, now: Time) -> bool {
        let change = latest.change;
        let mut terms = change.terms.clone();
        let had_ended = (self.entitlement.as_ref())
            .is_some_and(|before| before.terms.state == SubscriptionState::Ended);
        if had_ended || change.ends_at.is_some_and(|ends_at| ends_at <= now) {
            terms.state = SubscriptionState::Ended;
        }
        let ends = self.kept_periods().map(|period| period.end);
        let entitlement = Entitlement {
            has_access: terms.state.gives_access() && !is_revoked,
            paid_through: ends.max().flatten().max(change.paid_through),
            terms,
        };
        let period_end = change.period_end.max(entitlement.paid_through);
        self.news_due_at = period_end.filter(|_| entitlement.has_access);
        self.ends_at = change.ends_at.filter(|ends_at| *ends_at > now);
        self.is_unclear = latest.is_unclear;
        self.entitlement.replace(entitlement.clone()) != Some(entitlement)
    }
}
