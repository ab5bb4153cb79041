//! How a row of the file stands against what is stored. No I/O.

use serde::Serialize;
use shiponce_domain::{DisputeResult, Money, RefundStatus, Time};
use strum::{IntoStaticStr, VariantArray};

use super::{
    entry::Entry,
    kind::{Capture, Kind},
    stored::{Batch, StoredDispute, StoredPayment, StoredRefund},
    survey::Digests,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[derive(strum::Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Standing {
    /// shiponce holds that very payment, by an id, and can show how it ended.
    Agrees,
    NeverSeen,
    AnotherAmount,
    NoOrder,
    UnderReview,
    /// Its order is the old handler's.
    Suppressed,
    NotPublished,
    /// A watched queue has not acknowledged its `order.paid`.
    NotConsumed,
    /// The row cannot be identified or understood.
    Unclear,
    /// The row moves no buyer's money.
    Skipped,
    /// Not a row: a capture that shiponce holds, from the file's days.
    NotInFile,
}

#[derive(Clone, Debug, Serialize)]
pub struct ComparedRow {
    pub row: Option<u64>,
    pub standing: Standing,
    pub id: String,
    pub reference: Option<String>,
    pub amount_minor: Option<i64>,
    pub currency: Option<String>,
    pub made_at: Option<Time>,
    /// Whether `--apply` has recorded it in this run.
    pub is_applied: bool,
    pub note: Option<String>,
}

type Verdict = (Standing, Option<String>);

/// Judges a file's rows in turn. No stored payment or refund can answer for two of them.
#[derive(Default)]
pub(super) struct Judge {
    id_advice: &'static str,
    /// The stored captures that rows have named.
    pub payments: Digests,
    refunds: Digests,
    /// The captures whose other ids are unknown, by their amount, and by that with their order.
    pub without_alias: Digests,
}

fn noted(standing: Standing, note: impl Into<String>) -> Verdict {
    (standing, Some(note.into()))
}

impl Judge {
    pub fn new(id_advice: &'static str) -> Self {
        Self {
            id_advice,
            ..Self::default()
        }
    }

    pub fn row(&mut self, entry: &Entry, batch: &Batch) -> ComparedRow {
        let payment = match entry.kind {
            Kind::Capture(_) => batch.captures.get(&entry.id),
            _ => entry.ids.iter().find_map(|id| batch.captures.get(id)),
        };
        let (standing, note) = match &entry.kind {
            Kind::Unpaid(what) | Kind::Other(what) => noted(Standing::Skipped, what),
            Kind::Unclear(what) => noted(Standing::Unclear, what),
            _ if entry.ids.is_empty() => self.unidentified(),
            Kind::Capture(capture) => self.capture(entry, capture, payment),
            Kind::Refund {
                amount,
                status,
                has_own_id,
            } => {
                let mut refunds = entry
                    .ids
                    .iter()
                    .chain(payment.map(|payment| &payment.payment_id));
                let stored =
                    refunds.find_map(|id| self.refund_under(id, amount, *has_own_id, entry, batch));
                self.refund(amount, *status, stored)
            }
            Kind::Dispute {
                amount,
                result,
                has_own_id,
            } => {
                let named = entry.ids.iter().find_map(|id| batch.disputes.get(id));
                let of_payment =
                    payment.and_then(|payment| batch.disputes.get(&payment.payment_id));
                dispute(
                    amount,
                    *result,
                    named.or(of_payment).map_or(&[], Vec::as_slice),
                    has_own_id.then_some(&entry.ids),
                )
            }
        };
        let amount = entry.kind.amount();
        let stored_reference = payment.and_then(|payment| payment.reference.as_deref());
        ComparedRow {
            row: Some(entry.row),
            standing,
            id: entry.id.clone(),
            reference: stored_reference.or(entry.reference()).map(str::to_owned),
            amount_minor: amount.map(|amount| amount.minor.get()),
            currency: amount.map(|amount| amount.currency.to_string()),
            made_at: entry.made_at,
            is_applied: false,
            note,
        }
    }

    fn unidentified(&self) -> Verdict {
        noted(
            Standing::Unclear,
            format!("cannot tell which payment this is; {}", self.id_advice),
        )
    }

    fn capture(
        &mut self,
        entry: &Entry,
        capture: &Capture,
        stored: Option<&StoredPayment>,
    ) -> Verdict {
        let Some(stored) = stored else {
            let may_be_held = self
                .without_alias
                .contains((capture.amount.minor.get(), entry.reference()));
            return if entry.id.is_empty() || (!entry.is_own_id && may_be_held) {
                self.unidentified()
            } else {
                (Standing::NeverSeen, None)
            };
        };
        let is_first = self.payments.insert(&stored.payment_id);
        match difference(capture, stored).unwrap_or_else(|| fate(stored)) {
            (Standing::Agrees, _) if !is_first => noted(
                Standing::Unclear,
                "an earlier row is the same payment; unless the row is repeated, the buyer was charged twice",
            ),
            verdict => verdict,
        }
    }

    /// A row with no refund id of its own is known only by its payment and its amount.
    fn refund_under<'a>(
        &self,
        id: &str,
        amount: &Money,
        has_own_id: bool,
        entry: &Entry,
        batch: &'a Batch,
    ) -> Option<&'a StoredRefund> {
        batch.refunds.get(id)?.iter().find(|refund| {
            let is_like =
                refund.amount_minor == amount.minor.get() && !self.refunds.contains(refund.key());
            entry.ids.contains(&refund.refund_id) || (!has_own_id && is_like)
        })
    }

    fn refund(
        &mut self,
        amount: &Money,
        status: Option<RefundStatus>,
        stored: Option<&StoredRefund>,
    ) -> Verdict {
        let Some(stored) = stored else {
            return match status {
                Some(RefundStatus::Failed) => noted(Standing::Skipped, "a refund that failed"),
                Some(_) | None => noted(Standing::NeverSeen, "a refund"),
            };
        };
        self.refunds.insert(stored.key());
        let has_currency = stored
            .currency
            .as_deref()
            .is_none_or(|currency| currency == amount.currency.as_str());
        if stored.amount_minor != amount.minor.get() || !has_currency {
            noted(
                Standing::AnotherAmount,
                format!(
                    "shiponce has a refund of {} in minor units",
                    stored.amount_minor
                ),
            )
        } else if status.is_some_and(|status| status != stored.status) {
            noted(
                Standing::NeverSeen,
                format!(
                    "how this refund ended; shiponce has it as {}",
                    stored.status
                ),
            )
        } else {
            noted(Standing::Agrees, format!("a refund, {}", stored.status))
        }
    }
}

fn difference(capture: &Capture, stored: &StoredPayment) -> Option<Verdict> {
    let amount = &capture.amount;
    let is_the_charge =
        amount.minor.get() == stored.charged_minor && amount.currency.as_str() == stored.currency;
    let refunded = capture.refunded.map(|minor| minor.get());
    let note = if !is_the_charge && !stored.figures.contains(amount) {
        format!(
            "shiponce has {} {} in minor units",
            stored.charged_minor, stored.currency
        )
    } else if let Some(refunded) = refunded.filter(|minor| *minor != stored.refunded_minor) {
        format!(
            "the file has {refunded} refunded and shiponce {}, in minor units",
            stored.refunded_minor
        )
    } else if capture.is_refunded && stored.refunded_minor == 0 {
        "the file has it refunded, and shiponce has no refund".to_owned()
    } else if capture.is_disputed && !stored.has_disputes {
        return Some(noted(
            Standing::NeverSeen,
            "its dispute; shiponce has the payment",
        ));
    } else {
        return None;
    };
    Some(noted(Standing::AnotherAmount, note))
}

/// How far a capture of the right amount has come. `migrations/functions/backstop.sql` has the words.
fn fate(stored: &StoredPayment) -> Verdict {
    match stored.fate.as_str() {
        _ if stored.is_under_review => (Standing::UnderReview, None),
        "gone_back" => noted(Standing::Agrees, "its money has gone back"),
        _ if stored.reference.is_none() => (Standing::NoOrder, None),
        "shipped" => (Standing::Agrees, None),
        "dismissed" => noted(
            Standing::Agrees,
            "a person has decided that it ships nothing",
        ),
        "under_review" => (Standing::UnderReview, None),
        "old_handler" => (Standing::Suppressed, None),
        "unshipped" => noted(
            Standing::NotPublished,
            "its order waits for more parts, or for a refund to end",
        ),
        "not_published" => (Standing::NotPublished, None),
        "not_consumed" => (Standing::NotConsumed, None),
        _ => noted(
            Standing::Unclear,
            "shiponce holds it, and cannot show how it ended",
        ),
    }
}

/// `stages` are those of the disputes of the row's payment. `ids` are given if one of them is the dispute's own.
fn dispute(
    amount: &Money,
    result: Option<DisputeResult>,
    stages: &[StoredDispute],
    ids: Option<&Vec<String>>,
) -> Verdict {
    let is_named = |stage: &&StoredDispute| ids.is_none_or(|ids| ids.contains(&stage.dispute_id));
    let stages: Vec<&StoredDispute> = stages.iter().filter(is_named).collect();
    let has_amount = |stage: &&StoredDispute| {
        stage
            .amount_minor
            .is_none_or(|minor| minor == amount.minor.get())
    };
    if stages.is_empty() {
        noted(Standing::NeverSeen, "a dispute")
    } else if !stages.iter().any(has_amount) {
        noted(
            Standing::AnotherAmount,
            "shiponce has a dispute of another amount",
        )
    } else if let Some(result) = result.filter(|result| {
        !stages
            .iter()
            .any(|stage| stage.result.as_deref() == Some(result.into_str()))
    }) {
        noted(
            Standing::NeverSeen,
            format!("that this dispute was {result}"),
        )
    } else {
        noted(Standing::Agrees, "a dispute")
    }
}
