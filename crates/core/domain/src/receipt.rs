//! What became of an event.
//!
//! Each event has one receipt. A receipt that could not be finished at once is tried again, and
//! [`Verdict::then`] says what a further try makes of it.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{Owner, PaymentId, Reference, UnknownWord};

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
pub enum Outcome {
    Applied,
    NoChange,
    Review,
    Waiting,
    /// Waited a day for its order. Only a receipt has this outcome.
    Unmatched,
    Ignored,
    Error,
    /// Only a delivery has this outcome.
    Duplicate,
    /// Only a delivery has this outcome.
    Conflict,
}

/// Who told shiponce.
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
pub enum ReceiptSource {
    Webhook,
    /// A gateway's read API.
    Api,
    /// A dashboard's export.
    File,
    /// Through `record_payment`.
    Shop,
}

/// What a try made of a receipt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub reference: Option<Reference>,
    pub payment_id: Option<PaymentId>,
    pub handled_by: Option<Owner>,
}

impl Outcome {
    /// A receipt with one of these still needs an order, a mended fault or an operator.
    pub const UNFINISHED: &[Self] = &[Self::Waiting, Self::Unmatched, Self::Error];

    pub fn is_unfinished(self) -> bool {
        Self::UNFINISHED.contains(&self)
    }

    /// Whether a new order or link has it tried again. An unmatched receipt needs a replay.
    pub fn can_be_woken(self) -> bool {
        self.is_unfinished() && self != Self::Unmatched
    }

    /// A receipt's outcome after a further try that by itself would have given `latest`.
    fn then(self, latest: Self) -> Self {
        match (self, latest) {
            (Self::Review, _) | (_, Self::Review) => Self::Review,
            // A replay of finished work finds nothing new, which says nothing against the first try.
            (Self::Applied | Self::NoChange, _) if latest != Self::Applied => self,
            (Self::Unmatched, Self::Waiting) => Self::Unmatched,
            // It may be a payment. Other settings must not explain that away.
            (Self::Waiting | Self::Unmatched | Self::Error, Self::Ignored) => self,
            // Its facts were stored by the try that could not finish.
            (_, Self::NoChange) if self.is_unfinished() => Self::Applied,
            _ => latest,
        }
    }
}

impl Verdict {
    /// What shiponce has no use for is the old handler's.
    pub fn ignore(&mut self, reason: &str) {
        self.outcome = Outcome::Ignored;
        self.reason = Some(reason.to_owned());
        self.handled_by = Some(Owner::Legacy);
    }

    /// The stored verdict after a further try. What only the earlier try knew is kept.
    pub fn then(&self, latest: Self) -> Self {
        let outcome = self.outcome.then(latest.outcome);
        let is_overruled = outcome == self.outcome && outcome != latest.outcome;
        Self {
            outcome,
            reason: if is_overruled {
                self.reason.clone()
            } else {
                latest.reason
            },
            reference: latest.reference.or_else(|| self.reference.clone()),
            payment_id: latest.payment_id.or_else(|| self.payment_id.clone()),
            handled_by: self.handled_by.or(latest.handled_by),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Outcome::*, *};

    #[test]
    fn a_further_try_finishes_a_receipt_and_never_reopens_one() {
        for (stored, latest, next) in [
            (Waiting, Applied, Applied),
            (Waiting, NoChange, Applied),
            (Waiting, Review, Review),
            (Waiting, Ignored, Waiting),
            (Waiting, Error, Error),
            (Unmatched, Waiting, Unmatched),
            (Unmatched, NoChange, Applied),
            (Error, NoChange, Applied),
            (Error, Waiting, Waiting),
            (Error, Ignored, Error),
            (Ignored, Applied, Applied),
            (NoChange, Applied, Applied),
            (NoChange, Waiting, NoChange),
            (Applied, NoChange, Applied),
            (Applied, Error, Applied),
            (Review, NoChange, Review),
        ] {
            assert_eq!(stored.then(latest), next, "{stored}, then {latest}");
        }
    }

    #[test]
    fn an_overruled_try_leaves_the_reason_and_the_owner_alone() {
        let stored = Verdict {
            outcome: Waiting,
            reason: Some("no order".to_owned()),
            reference: None,
            payment_id: Some("pay_1".parse().unwrap()),
            handled_by: Some(Owner::Shiponce),
        };
        let latest = Verdict {
            outcome: Ignored,
            reason: Some("another account".to_owned()),
            reference: None,
            payment_id: None,
            handled_by: Some(Owner::Legacy),
        };
        assert_eq!(stored.then(latest), stored);
    }
}
