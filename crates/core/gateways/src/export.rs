//! How a gateway's dashboard writes its exports. The reconciler reads the files.

use chrono::FixedOffset;
use shiponce_domain::{Currency, UnknownWord};
use strum::{EnumString, IntoStaticStr, VariantArray};

pub struct ExportSpec {
    /// The zone of a time that names none.
    pub zone: FixedOffset,
    /// The currency of a row that names none. With `None`, the operator must give it.
    pub currency: Option<fn() -> Currency>,
    /// A date such as `01/02/2026` begins with the day, unless another row shows otherwise.
    pub is_day_first: bool,
    /// The headings of each field, best first, in lowercase letters and digits. They take the place
    /// of those that the reconciler knows for any file.
    pub headings: &'static [(Field, &'static [&'static str])],
    /// The headings of [`Field::Payment`] whose ids shiponce keeps only as aliases.
    pub alias_headings: &'static [&'static str],
    /// Whether shiponce keeps a payment under this kind of id. It is given the row's order id too.
    pub is_payment_id: fn(id: &str, order_id: &str) -> bool,
    /// The payment's id is the shop's reference, unless the row has a better one.
    pub is_payment_id_a_reference: bool,
    /// What to add to an export whose ids do not settle which payment a row is.
    pub id_advice: &'static str,
    /// How the ids begin that are a row's own, and name no payment.
    pub row_id_prefixes: &'static [&'static str],
    /// Its reports list a charge before the bank has paid, so only a status proves a capture.
    pub lists_unpaid_charges: bool,
    pub dispute_id_prefixes: &'static [&'static str],
    pub refund_id_prefixes: &'static [&'static str],
    /// [`Field::Refund`] is filled in for payments too, so it does not show that a row is a refund.
    pub has_refund_id_in_every_row: bool,
}

/// What a column can hold. `--column` takes these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Field {
    /// A file may have several such columns. The first that is filled gives the row's id.
    Payment,
    Amount,
    Currency,
    /// What the buyer paid, where `amount` is in the currency of the shop's balance.
    BuyerAmount,
    BuyerCurrency,
    Status,
    Time,
    /// The shop's own reference for the order.
    Reference,
    /// The gateway's own field for that reference, such as `receipt`.
    Receipt,
    /// The gateway's id for the order.
    Order,
    Refunded,
    Captured,
    /// Whether the row is a payment, a refund or something else.
    Type,
    Refund,
    /// The payment that a refund is of.
    RefundOf,
    /// Filled in where the payment is disputed.
    Dispute,
    /// JSON that holds `reference_key`: a payment's, and an order's.
    Notes,
    OrderNotes,
    /// Whether the row is of live or of test mode.
    Mode,
}
