//! An invoice, as far as it is known.
//!
//! No one event tells all of it. A Checkout session knows that its invoice is a subscription's
//! first, the invoice knows its time, and a bare payment knows only the invoice's id. Each report
//! is merged into what the payment already has.

use serde::{Deserialize, Serialize};

use crate::{GatewayRef, Minor, Money, Time};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invoice {
    pub id: GatewayRef,
    /// The report says whether the invoice has a subscription. A bare payment does not.
    pub is_described: bool,
    pub subscription: Option<GatewayRef>,
    /// It opened its subscription.
    pub is_first: bool,
    /// Its place among its subscription's paid invoices, where the gateway counts them.
    pub number: Option<u32>,
    /// When the gateway made it.
    pub issued_at: Option<Time>,
    /// The event has the invoice's money but not the payment's id, so the session's or the
    /// invoice's id stands in. It counts only until the payment itself is known.
    pub is_stand_in: bool,
    /// Absent until the gateway has called the invoice paid.
    pub settlement: Option<Settlement>,
    /// The period that it pays for. A trial's has none.
    pub period: Option<Period>,
    /// It begins no period, as when a plan changes in the middle of one.
    pub is_proration: bool,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize
)]
pub struct Period {
    pub start: Time,
    pub end: Time,
}

impl Period {
    /// Absent unless both times are known, and in order.
    pub fn between(start: Option<Time>, end: Option<Time>) -> Option<Self> {
        let (start, end) = start.zip(end)?;
        (start < end).then_some(Self { start, end })
    }
}

/// What paid an invoice.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settlement {
    pub total: Money,
    /// What its payments took. The rest is the customer's credit, or money outside the gateway.
    pub charged_minor: Minor,
}

/// Sorts a subscription's invoices as the gateway made them. What is unknown comes last.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize
)]
pub(crate) struct Position {
    is_later: bool,
    is_undated: bool,
    issued_at: Option<Time>,
    is_unnumbered: bool,
    pub number: Option<u32>,
}

impl Invoice {
    /// An invoice of which only the id is known.
    pub fn named(id: GatewayRef) -> Self {
        Self {
            id,
            is_described: false,
            subscription: None,
            is_first: false,
            number: None,
            issued_at: None,
            is_stand_in: false,
            settlement: None,
            period: None,
            is_proration: false,
        }
    }

    pub(crate) fn merge(&mut self, report: &Self) {
        self.is_described |= report.is_described;
        self.subscription = self.subscription.take().max(report.subscription.clone());
        self.is_first |= report.is_first;
        self.number = self.number.max(report.number);
        self.issued_at = self.issued_at.into_iter().chain(report.issued_at).min();
        self.settlement = self.settlement.take().or(report.settlement.clone());
        // A report that gives the current period may be of an older invoice that was paid late.
        self.period = self.period.into_iter().chain(report.period).min();
        self.is_proration |= report.is_proration;
        self.is_stand_in &= report.is_stand_in;
    }

    pub(crate) fn position(&self) -> Position {
        Position {
            is_later: !self.is_first,
            is_undated: self.issued_at.is_none(),
            issued_at: self.issued_at,
            is_unnumbered: self.number.is_none(),
            number: self.number,
        }
    }
}
