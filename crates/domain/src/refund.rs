//! Refunds, and how much of a payment they have taken back.
//!
//! Not everything that a gateway calls a refund takes back captured money, so each has a
//! [`Role`]. Those that count are measured against what was charged in their own currency.

use crate::{
    Currency, GatewayRef, MerchantRef, Minor, Money, Payment, PaymentStatus, RefundId, Time, words,
};

/// A payment with more refunds than this keeps a total of the old ones, and no longer loads them.
const MAX_UNFOLDED: usize = 16;

words! {
    /// A refund only ever moves down this list, so arrival order does not matter.
    RefundStatus {
        Pending = "pending",
        Succeeded = "succeeded",
        Failed = "failed",
    }
}

words! {
    /// Whether the sender also reports the release of a hold as a refund.
    Releases {
        Never = "never",
        Unknown = "unknown",
        AsRefunds = "as_refunds",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refund {
    pub refund_id: RefundId,
    pub status: RefundStatus,
    pub amount_minor: Minor,
    /// Absent where the report gave none. It is then the charge's.
    pub currency: Option<Currency>,
    /// The shop's own name for the refund.
    pub merchant_ref: Option<MerchantRef>,
    /// When the gateway says that it was made.
    pub gateway_time: Option<Time>,
    /// Which try it refunds, at a gateway where several share the payment's id.
    pub attempt: Option<GatewayRef>,
    pub releases: Releases,
    /// Another payment had this id first. The ledger sets it, and no report does.
    pub has_shared_id: bool,
    /// It is part of its payment's `folded_minor`. The ledger sets it, and no report does.
    pub is_folded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It takes back captured money.
    Counts,
    /// It gives back money that was only held. Nothing is said of it.
    Release,
    /// It may be a release, and the payment's capture or cancellation will tell.
    Undecided,
    /// It gives back the money of another, failed try. It is announced and does not count.
    OtherAttempt,
    /// Nothing can tell what it is. It does not count, and a person is asked.
    Unclear,
    /// As `Unclear`, but an event that may yet come would tell.
    UnknownAttempt,
}

/// What a payment's refunds add up to.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Refunded {
    pub in_charge_currency: Minor,
    pub in_order_currency: Minor,
}

impl Refund {
    pub fn new(refund_id: RefundId, status: RefundStatus, amount: Money) -> Self {
        Self {
            currency: Some(amount.currency),
            ..Self::without_currency(refund_id, status, amount.minor)
        }
    }

    /// A refund that is taken to be in its charge's currency.
    pub fn without_currency(
        refund_id: RefundId,
        status: RefundStatus,
        amount_minor: Minor,
    ) -> Self {
        Self {
            refund_id,
            status,
            amount_minor,
            currency: None,
            merchant_ref: None,
            gateway_time: None,
            attempt: None,
            releases: Releases::Never,
            has_shared_id: false,
            is_folded: false,
        }
    }

    pub(crate) fn merge(&mut self, report: &Self) {
        self.status = self.status.max(report.status);
        self.amount_minor = self.amount_minor.max(report.amount_minor);
        self.currency = self.currency.take().max(report.currency.clone());
        self.merchant_ref = self.merchant_ref.take().max(report.merchant_ref.clone());
        self.gateway_time = self
            .gateway_time
            .into_iter()
            .chain(report.gateway_time)
            .min();
        self.attempt = self.attempt.take().max(report.attempt.clone());
        self.releases = self.releases.max(report.releases);
    }

    fn counted_minor(&self) -> Minor {
        match self.status {
            RefundStatus::Succeeded => self.amount_minor,
            RefundStatus::Pending | RefundStatus::Failed => Minor::ZERO,
        }
    }
}

impl Payment {
    pub(crate) fn role_of(&self, refund: &Refund, price: &Money) -> Role {
        match self.status {
            PaymentStatus::Authorized => Role::Undecided,
            PaymentStatus::Cancelled => Role::Release,
            PaymentStatus::Pending | PaymentStatus::Failed => match refund.releases {
                Releases::Never => Role::Counts,
                Releases::Unknown | Releases::AsRefunds => Role::Undecided,
            },
            PaymentStatus::Captured => self
                .role_by_attempt(refund)
                .or_else(|| self.role_as_remainder(refund))
                .unwrap_or_else(|| match self.measure_of(refund, price) {
                    Some(_) => Role::Counts,
                    None => Role::Unclear,
                }),
        }
    }

    fn role_by_attempt(&self, refund: &Refund) -> Option<Role> {
        let attempt = refund.attempt.as_ref()?;
        let captured = &self.details.captured_attempts;
        if captured.is_empty() || captured.contains(attempt) {
            None
        } else if self.details.failed_attempts.contains(attempt) {
            Some(Role::OtherAttempt)
        } else {
            Some(Role::UnknownAttempt)
        }
    }

    /// A partial capture leaves a remainder of the hold, which some gateways send back as a refund.
    /// Of the refunds for exactly that much, the earliest is taken for it.
    fn role_as_remainder(&self, refund: &Refund) -> Option<Role> {
        let remainder = self.remainder()?;
        let captured = self.charged.as_ref()?.minor;
        let is_candidate = |refund: &&Refund| {
            refund.amount_minor == remainder
                && refund.status != RefundStatus::Failed
                && (refund.releases != Releases::Never || remainder > captured)
        };
        let candidates = || self.refunds.iter().filter(is_candidate);
        let earliest =
            candidates().min_by_key(|refund| (refund.gateway_time, &refund.refund_id))?;
        if earliest.refund_id != refund.refund_id {
            return None;
        }
        let is_certain = remainder > captured
            || candidates().count() > 1
            // If it could as well be a refund of the whole capture, too much hangs on the guess.
            || (refund.releases == Releases::AsRefunds && remainder != captured);
        Some(if is_certain {
            Role::Release
        } else {
            Role::Unclear
        })
    }

    /// What was held and not captured.
    pub(crate) fn remainder(&self) -> Option<Minor> {
        let held = self.details.held.as_ref()?;
        let charged = self.charged.as_ref()?;
        let is_partial = held.currency == charged.currency && held.minor > charged.minor;
        is_partial.then(|| held.minor.less(charged.minor))
    }

    /// The whole payment in the refund's currency: the charge, a figure, or else the order's price.
    fn measure_of<'a>(&'a self, refund: &Refund, price: &'a Money) -> Option<&'a Money> {
        let charged = self.charged.as_ref()?;
        let Some(currency) = &refund.currency else {
            return Some(charged);
        };
        let is_its = |money: &&Money| money.currency == *currency;
        let figure = self
            .figures
            .iter()
            .filter(is_its)
            .max_by_key(|figure| figure.minor);
        [Some(charged), Some(price), figure]
            .into_iter()
            .flatten()
            .find(is_its)
    }

    /// `price` is what the payment stands for in its order's currency.
    pub(crate) fn refunded(&self, price: &Money) -> Refunded {
        let Some(charged) = &self.charged else {
            return Refunded::default();
        };
        // For each currency: the whole payment in it, and what has been refunded in it.
        let mut totals = vec![(charged, self.details.folded_minor)];
        let mut before_import = Minor::ZERO;
        for refund in &self.refunds {
            let Some(measure) = self.measure_of(refund, price) else {
                continue;
            };
            if refund.is_folded || self.role_of(refund, price) != Role::Counts {
                continue;
            }
            let minor = refund.counted_minor();
            if self.is_history(refund) {
                before_import = before_import.plus(minor);
            } else if let Some((_, total)) = totals.iter_mut().find(|(known, _)| *known == measure)
            {
                *total = total.plus(minor);
            } else {
                totals.push((measure, minor));
            }
        }
        if let Some(import) = &self.import {
            totals.push((charged, import.refunded_minor.max(before_import)));
        }

        // Each currency is added up before it is converted, so that a whole refund stays whole.
        let converted = |target: &Money| -> Minor {
            let share = |(measure, total): &(&Money, Minor)| {
                if measure.currency == target.currency {
                    *total
                } else {
                    target.minor.share(*total, measure.minor)
                }
            };
            totals.iter().map(share).sum()
        };
        Refunded {
            in_charge_currency: converted(charged),
            in_order_currency: converted(price),
        }
    }

    pub(crate) fn is_refunded_in_full(&self, price: &Money) -> bool {
        let refunded = self.refunded(price).in_charge_currency;
        let charged = self.charged.as_ref();
        refunded > Minor::ZERO && charged.is_some_and(|charged| refunded >= charged.minor)
    }

    pub(crate) fn has_succeeded_refund(&self, role: Role, price: &Money) -> bool {
        self.refunds.iter().any(|refund| {
            refund.status == RefundStatus::Succeeded && self.role_of(refund, price) == role
        })
    }

    /// Whether the imported total already counts this refund, so that a resend must not add to it.
    pub(crate) fn is_history(&self, refund: &Refund) -> bool {
        self.import.as_ref().is_some_and(|import| {
            refund.amount_minor <= import.refunded_minor
                && refund.gateway_time.is_some_and(|at| at < import.at)
        })
    }

    /// Whether it is in the charge's currency and simply counts, whatever the order is for.
    pub(crate) fn is_plain(&self, refund: &Refund) -> bool {
        self.charged.as_ref().is_some_and(|charged| {
            refund
                .currency
                .as_ref()
                .is_none_or(|currency| *currency == charged.currency)
                && self.role_of(refund, charged) == Role::Counts
        })
    }

    /// Adds up old refunds into one total, so that the next event need not load them. The newest
    /// stays out, and so does any whose message is still to be written.
    pub(crate) fn fold_refunds(&mut self, is_announced: impl Fn(&Self, &Refund) -> bool) {
        if self.refunds.len() <= MAX_UNFOLDED {
            return;
        }
        for place in 0..self.refunds.len() - 1 {
            let refund = &self.refunds[place];
            let can_fold = !refund.is_folded
                && self.is_plain(refund)
                && !self.is_history(refund)
                && is_announced(self, refund);
            if can_fold {
                self.details.folded_minor = self.details.folded_minor.plus(refund.counted_minor());
                self.details.has_folded = true;
                self.refunds[place].is_folded = true;
            }
        }
    }

    /// Takes a refund out of the total again, because an event has more to say of it.
    pub(crate) fn unfold_refund(&mut self, id: &RefundId) {
        for refund in &mut self.refunds {
            if refund.is_folded && refund.refund_id == *id {
                self.details.folded_minor = self.details.folded_minor.less(refund.counted_minor());
                refund.is_folded = false;
            }
        }
    }
}
