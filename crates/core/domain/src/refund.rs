//! Refunds, and which of them count.
//!
//! Not everything that a gateway calls a refund takes back captured money, so each has a
//! [`Role`]. `money_back` adds up those that count.

use std::cmp::Ordering;

use serde::{Deserialize, Deserializer, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{
    Currency, GatewayRef, Import, MerchantRef, Minor, Money, Payment, PaymentStatus, RefundId,
    Time, UnknownWord,
};

/// A payment with more refunds than this keeps a total of the old ones, and no longer loads them.
const MAX_UNFOLDED: usize = 16;

/// A refund only ever moves down this list, so arrival order does not matter.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize
)]
#[derive(Display, EnumString, IntoStaticStr, VariantArray, sqlx::Decode)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum RefundStatus {
    Pending,
    Succeeded,
    Failed,
}

/// Whether the sender also reports the release of a hold as a refund.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize
)]
#[derive(Display, EnumString, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Releases {
    Never,
    Unknown,
    AsRefunds,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refund {
    pub refund_id: RefundId,
    pub status: RefundStatus,
    pub amount_minor: Minor,
    /// Absent where the report gave none. It is then the charge's.
    pub currency: Option<Currency>,
    /// The shop's own name for the refund.
    pub merchant_ref: Option<MerchantRef>,
    /// When the gateway says that it was made.
    #[serde(deserialize_with = "time_if_readable")]
    pub gateway_time: Option<Time>,
    /// When the gateway said that it had failed.
    pub failed_at: Option<Time>,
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
    /// It has no date, so the imported total may already count it. A person is asked.
    MaybeImported,
}

/// A stored time past the year 9999 must not make its payment unreadable.
fn time_if_readable<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Time>, D::Error> {
    let text = Option::<String>::deserialize(input)?;
    Ok(text.and_then(|text| text.parse().ok()))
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
            failed_at: None,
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
        self.failed_at = self.failed_at.into_iter().chain(report.failed_at).min();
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
                .unwrap_or_else(|| match self.whole_in(refund.currency.as_ref(), price) {
                    Some(_) if self.may_be_imported(refund) => Role::MaybeImported,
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
        let standing = self
            .refunds
            .iter()
            .filter(|refund| refund.status != RefundStatus::Failed && !refund.is_folded);
        let all_refunds: Minor = standing.map(|refund| refund.amount_minor).sum();
        let is_certain = match all_refunds.plus(self.details.folded_minor).cmp(&captured) {
            Ordering::Greater => true,
            // Were it no release, nothing would be left. Too much hangs on that guess.
            Ordering::Equal => false,
            Ordering::Less => refund.releases == Releases::AsRefunds || candidates().count() > 1,
        };
        Some(if is_certain {
            Role::Release
        } else {
            Role::Unclear
        })
    }

    /// What was held and not captured.
    fn remainder(&self) -> Option<Minor> {
        let held = self.details.held.as_ref()?;
        let charged = self.charged.as_ref()?;
        let is_partial = held.currency == charged.currency && held.minor > charged.minor;
        is_partial.then(|| held.minor.less(charged.minor))
    }

    pub(crate) fn has_succeeded_refund(&self, role: Role, price: &Money) -> bool {
        self.refunds.iter().any(|refund| {
            refund.status == RefundStatus::Succeeded && self.role_of(refund, price) == role
        })
    }

    /// Whether the imported total already counts this refund, so that a resend must not add to it.
    pub(crate) fn is_history(&self, refund: &Refund) -> bool {
        self.import.as_ref().is_some_and(|import| {
            let is_earlier = match refund.gateway_time {
                Some(at) => at < import.at,
                // There would be no room for it otherwise.
                None => refund.amount_minor.plus(import.refunded_minor) > self.charged_in_all(),
            };
            is_earlier && refund.amount_minor <= import.refunded_minor
        })
    }

    fn may_be_imported(&self, refund: &Refund) -> bool {
        let fits = |import: &Import| refund.amount_minor <= import.refunded_minor;
        refund.gateway_time.is_none()
            && self.import.as_ref().is_some_and(fits)
            && !self.is_history(refund)
    }

    /// Whether it is in the charge's currency and simply counts, whatever the order is for.
    fn is_plain(&self, refund: &Refund) -> bool {
        self.charged.as_ref().is_some_and(|charged| {
            refund
                .currency
                .as_ref()
                .is_none_or(|currency| *currency == charged.currency)
                && self.role_of(refund, charged) == Role::Counts
        })
    }

    /// Adds up old refunds into one total, so that the next event need not load them. The newest
    /// stays out, and so does any that has not succeeded or whose message is still to be written.
    pub(crate) fn fold_refunds(&mut self, is_announced: impl Fn(&Self, &Refund) -> bool) {
        if self.refunds.len() <= MAX_UNFOLDED {
            return;
        }
        for place in 0..self.refunds.len() - 1 {
            let refund = &self.refunds[place];
            let can_fold = !refund.is_folded
                && refund.status == RefundStatus::Succeeded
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
