//! How a row of the file stands against what is stored. No I/O.

use serde::Serialize;
use shiponce_domain::{Minor, Money, OutboxState, Time};
use strum::{IntoStaticStr, VariantArray};

use super::{
    entry::{Entry, Kind},
    stored::{StoredPayment, StoredRefund},
};

/// A row has the first standing after `agrees` that is true of it, or else `agrees`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[derive(strum::Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Standing {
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
    /// Its status is a word that shiponce does not know, or it lacks an id.
    Unclear,
    /// The row is neither a capture nor a refund.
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

impl ComparedRow {
    fn new(entry: &Entry, standing: Standing, note: Option<String>) -> Self {
        let amount = match &entry.kind {
            Kind::Capture { amount, .. } | Kind::Refund(amount) => Some(amount),
            Kind::Dispute | Kind::NoCapture(_) | Kind::UnknownStatus(_) => None,
        };
        Self {
            row: Some(entry.row),
            standing,
            id: entry.id.clone(),
            reference: entry
                .claims
                .first()
                .map(|(_, reference)| reference.to_string()),
            amount_minor: amount.map(|amount| amount.minor.get()),
            currency: amount.map(|amount| amount.currency.to_string()),
            made_at: entry.made_at,
            is_applied: false,
            note,
        }
    }
}

pub(super) fn of(
    entry: &Entry,
    stored: Option<&StoredPayment>,
    refunds: &[StoredRefund],
) -> ComparedRow {
    let (standing, note) = match (&entry.kind, stored) {
        (Kind::Capture { .. }, None) => (Standing::NeverSeen, None),
        (
            Kind::Capture {
                amount,
                refunded,
                is_taken_back,
            },
            Some(stored),
        ) => match difference(amount, *refunded, *is_taken_back, stored) {
            Some(note) => (Standing::AnotherAmount, Some(note)),
            None => progress(stored),
        },
        (Kind::Refund(amount), _) => of_refund(entry, amount, refunds),
        (Kind::Dispute, _) => (Standing::Skipped, Some("a dispute".to_owned())),
        (Kind::NoCapture(what), _) => (Standing::Skipped, Some(what.clone())),
        (Kind::UnknownStatus(what), _) => (
            Standing::Unclear,
            Some(format!("cannot tell whether this is paid: {what:?}")),
        ),
    };
    let mut compared = ComparedRow::new(entry, standing, note);
    if let Some(reference) = stored.and_then(|stored| stored.reference.clone()) {
        compared.reference = Some(reference);
    }
    compared
}

fn difference(
    amount: &Money,
    refunded: Option<Minor>,
    is_taken_back: bool,
    stored: &StoredPayment,
) -> Option<String> {
    let is_the_charge =
        amount.minor.get() == stored.charged_minor && amount.currency.as_str() == stored.currency;
    if !is_the_charge && !stored.figures.contains(amount) {
        return Some(format!(
            "shiponce has {} {} in minor units",
            stored.charged_minor, stored.currency
        ));
    }
    match refunded {
        Some(refunded) if refunded.get() != stored.refunded_minor => Some(format!(
            "the file has {} refunded and shiponce {}, in minor units",
            refunded.get(),
            stored.refunded_minor
        )),
        None if is_taken_back && stored.refunded_minor == 0 => {
            Some("the file has it refunded or disputed, and shiponce has no refund".to_owned())
        }
        Some(_) | None => None,
    }
}

/// How far a capture of the right amount has come.
fn progress(stored: &StoredPayment) -> (Standing, Option<String>) {
    let note = |text: &str| Some(text.to_owned());
    if stored.reference.is_none() {
        return (Standing::NoOrder, None);
    }
    if stored.is_under_review {
        return (Standing::UnderReview, None);
    }
    match stored.message_state {
        Some(OutboxState::Published) if stored.is_unconsumed => (Standing::NotConsumed, None),
        Some(OutboxState::Published) => (Standing::Agrees, None),
        Some(OutboxState::Suppressed) | None if stored.is_old_handlers => {
            (Standing::Suppressed, None)
        }
        Some(OutboxState::Suppressed) => (Standing::Suppressed, None),
        Some(state) => (
            Standing::NotPublished,
            Some(format!("its order.paid is {state}")),
        ),
        // It was imported, or its message has been pruned.
        None if stored.is_shipped => (Standing::Agrees, None),
        None if stored.is_unjudged => (Standing::NotPublished, note("its receipt is not finished")),
        None => (
            Standing::Agrees,
            note("it ships nothing: it is refunded, dismissed, or a part"),
        ),
    }
}

fn of_refund(
    entry: &Entry,
    amount: &Money,
    refunds: &[StoredRefund],
) -> (Standing, Option<String>) {
    let is_named = |id: &String| *id == entry.id || entry.other_ids.contains(id);
    let has_amount = |refund: &StoredRefund| refund.amount_minor == amount.minor.get();
    let standing = match refunds.iter().find(|refund| is_named(&refund.refund_id)) {
        Some(refund) if has_amount(refund) => Standing::Agrees,
        Some(_) => Standing::AnotherAmount,
        // A row with no refund id of its own is known only by its payment and its amount.
        None if !entry.names_refund
            && refunds
                .iter()
                .any(|refund| is_named(&refund.payment_id) && has_amount(refund)) =>
        {
            Standing::Agrees
        }
        None => Standing::NeverSeen,
    };
    (standing, Some("a refund".to_owned()))
}
