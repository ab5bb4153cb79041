//! Whether a row is a capture, a refund, a dispute or none of them. A word that is not listed here
//! never makes a capture, and is never passed over.

use shiponce_domain::{DisputeResult, Minor, Money, RefundStatus};
use shiponce_gateways::{
    export::{ExportSpec, Field},
    gateways,
};

use super::{error::CellError, row::Row};

const PAID: &str = "captured paid success successful succeeded settled processed";
const REFUNDED: &str = "refunded partiallyrefunded partialrefund";
const FAILED: &str = "failed failure cancelled canceled";
const UNPAID: &str = "authorized auth uncaptured created pending incomplete processing initiated inprogress \
                      userdropped usercancelled dropped bounced notattempted void expired blocked";
const PAYMENT_TYPES: &str = "payment charge capture sale";
/// Under a heading such as `Type`, a file may say `refund`, or just as well `UPI`.
const MEANS_OF_PAYMENT: &str =
    "upi card creditcard debitcard cc dc netbanking nb wallet emi paylater banktransfer cash";
/// The shop's own dealings with its gateway.
const OTHER_TYPES: &str = "fee stripefee stripefxfee networkcost tax payout payoutreversal payoutfailure payoutcancel \
                           settlement transfer topup otheradjustment";
const MAX_QUOTED_CHARACTERS: usize = 60;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Capture(Capture),
    Refund {
        amount: Money,
        /// `None` where the row does not say.
        status: Option<RefundStatus>,
        has_own_id: bool,
    },
    Dispute {
        amount: Money,
        result: Option<DisputeResult>,
        has_own_id: bool,
    },
    /// A try that took no money, or a line that is no entry. The text says which.
    Unpaid(String),
    /// Money that is no buyer's, such as a fee or a payout. The text is its type.
    Other(String),
    /// The text says what is not understood.
    Unclear(String),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Capture {
    pub amount: Money,
    /// `None` where the file has no such column.
    pub refunded: Option<Minor>,
    /// Its status says that money has gone back.
    pub is_refunded: bool,
    pub is_disputed: bool,
    pub proof: Proof,
}

/// Whether the row shows that the money was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Proof {
    Shown,
    /// The file has no column that could, so only `--all-captured` can say so.
    Unsaid,
    /// A row like this is also written for a bank debit that is pending, or that has failed.
    Doubtful,
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// Any gateway's prefix counts, since a sender may pass on another's ids.
fn has_prefix(ids: &[String], prefixes: fn(&ExportSpec) -> &'static [&'static str]) -> bool {
    let mut prefixes = gateways().flat_map(|gateway| prefixes(gateway.export));
    prefixes.any(|prefix| ids.iter().any(|id| id.starts_with(prefix)))
}

fn quoted(row: &Row, field: Field) -> String {
    row.text(field)
        .chars()
        .take(MAX_QUOTED_CHARACTERS)
        .collect()
}

/// `ids` are those in the columns for a payment's id.
pub(super) fn of(row: &mut Row, ids: &[String]) -> Result<Kind, CellError> {
    let kind = row.word(Field::Type);
    let is_payment = is_among(PAYMENT_TYPES, &kind) || is_among(MEANS_OF_PAYMENT, &kind);
    let is_reversal = kind.contains("revers") || kind.contains("fail");
    let has_dispute_cell = !matches!(row.text(Field::Dispute), "" | "-");
    let has_dispute_id = has_prefix(ids, |spec| spec.dispute_id_prefixes);
    let has_refund_cell = !row.text(Field::Refund).is_empty();
    let has_refund_id = has_prefix(ids, |spec| spec.refund_id_prefixes);
    let names_refund =
        has_refund_id || (has_refund_cell && !row.format.spec.has_refund_id_in_every_row);

    if is_among(OTHER_TYPES, &kind) || kind.contains("total") {
        Ok(Kind::Other(quoted(row, Field::Type)))
    } else if has_dispute_id
        || kind.contains("dispute")
        || kind.contains("chargeback")
        || (kind == "adjustment" && has_dispute_cell)
    {
        // In a report of the balance, money that comes back is a dispute that was won.
        let is_credit =
            kind == "adjustment" && row.format.spec.lists_unpaid_charges && !row.is_negative();
        let result = match row.word(Field::Status).as_str() {
            "lost" => Some(DisputeResult::Lost),
            "won" => Some(DisputeResult::Won),
            _ => (is_reversal || is_credit).then_some(DisputeResult::Won),
        };
        Ok(Kind::Dispute {
            amount: row.amount()?,
            result,
            has_own_id: has_dispute_id || has_dispute_cell,
        })
    } else if kind.contains("refund") || (kind.is_empty() && names_refund) {
        let status = match row.word(Field::Status).as_str() {
            word if is_reversal || is_among(FAILED, word) => Some(RefundStatus::Failed),
            word => is_among(PAID, word).then_some(RefundStatus::Succeeded),
        };
        Ok(Kind::Refund {
            amount: row.amount()?,
            status,
            has_own_id: names_refund,
        })
    } else if is_payment || kind.is_empty() {
        payment(
            row,
            ids.first().map_or("", String::as_str),
            has_dispute_cell,
        )
    } else {
        Ok(Kind::Unclear(format!(
            "its type is not known: {:?}",
            quoted(row, Field::Type)
        )))
    }
}

fn payment(row: &mut Row, id: &str, has_dispute_cell: bool) -> Result<Kind, CellError> {
    let status = row.word(Field::Status);
    let is_total = id.to_lowercase().contains("total") || id.eq_ignore_ascii_case("sum");
    let is_bare =
        status.is_empty() && row.text(Field::Time).is_empty() && row.text(Field::Type).is_empty();
    let is_remark = row.text(Field::Amount).is_empty() && id.contains(' ');
    if is_bare && (id.is_empty() || is_total || is_remark) {
        return Ok(Kind::Unpaid("a total or a remark".to_owned()));
    }
    if row.is_negative() && !matches!(row.text(Field::Amount), "-") {
        return Ok(Kind::Refund {
            amount: row.amount()?,
            status: None,
            has_own_id: false,
        });
    }
    let says_captured = match row.word(Field::Captured).as_str() {
        "true" | "t" | "yes" | "y" | "1" | "captured" => true,
        "false" | "f" | "no" | "n" | "0" => return Ok(Kind::Unpaid("not captured".to_owned())),
        _ => false,
    };
    if is_among(FAILED, &status) || is_among(UNPAID, &status) || status.starts_with("requires") {
        return Ok(Kind::Unpaid(quoted(row, Field::Status)));
    }
    let (is_refunded, is_disputed) = (is_among(REFUNDED, &status), status == "disputed");
    let has = |field| row.layout.has(field);
    let is_shown = if has(Field::Status) {
        is_among(PAID, &status) || is_refunded || is_disputed
    } else if has(Field::Captured) {
        says_captured
    } else {
        is_among(PAYMENT_TYPES, &row.word(Field::Type))
    };
    let proof = if ![Field::Status, Field::Captured, Field::Type]
        .into_iter()
        .any(has)
    {
        Proof::Unsaid
    } else if !is_shown {
        return Ok(Kind::Unclear(format!(
            "cannot tell whether this is paid: {:?}",
            quoted(row, Field::Status)
        )));
    } else if row.format.spec.lists_unpaid_charges && !has(Field::Status) {
        Proof::Doubtful
    } else {
        Proof::Shown
    };
    if has(Field::Refunded) && row.cell(Field::Refunded).is_none() {
        return Ok(Kind::Unclear("the row is cut short".to_owned()));
    }
    let refunded = match row.text(Field::Refunded) {
        _ if !has(Field::Refunded) => None,
        "" | "-" => Some(Minor::ZERO),
        _ => Some(row.money(Field::Refunded, Field::Currency)?.minor),
    };
    Ok(Kind::Capture(Capture {
        amount: row.amount()?,
        refunded,
        is_refunded,
        is_disputed: is_disputed || has_dispute_cell,
        proof,
    }))
}

impl Kind {
    pub fn amount(&self) -> Option<&Money> {
        match self {
            Self::Capture(Capture { amount, .. })
            | Self::Refund { amount, .. }
            | Self::Dispute { amount, .. } => Some(amount),
            Self::Unpaid(_) | Self::Other(_) | Self::Unclear(_) => None,
        }
    }
}

impl Capture {
    pub fn has_money_back(&self) -> bool {
        self.is_refunded || self.is_disputed || self.refunded > Some(Minor::ZERO)
    }
}
