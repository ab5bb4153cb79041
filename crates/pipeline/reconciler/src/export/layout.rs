//! Which column holds what.
//!
//! A heading is compared by its letters and digits alone, so `Created At` is `created_at`. For each
//! field the first of its known headings that the row has is taken, unless `--column` names one.

use std::collections::BTreeMap;

use shiponce_domain::UnknownWord;
use shiponce_gateways::GatewayKind;
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Field {
    Payment,
    Amount,
    Currency,
    Status,
    Time,
    /// The shop's own.
    Reference,
    /// The gateway's own field for it, such as `receipt`.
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

/// PayU's own ids, which shiponce keeps only as aliases.
const PAYU_ALIASES: [&str; 4] = ["mihpayid", "payuid", "paymentid", "id"];

/// Under these a file may say `refund`, or just as well `UPI`.
const VAGUE_TYPES: [&str; 2] = ["transactiontype", "type"];

#[derive(Debug)]
pub(super) struct Layout {
    places: BTreeMap<Field, usize>,
    pub headings: Vec<String>,
    pub is_in_utc: bool,
    pub has_aliases_for_ids: bool,
    pub has_vague_types: bool,
}

fn simple(heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric());
    kept.flat_map(char::to_lowercase).collect()
}

fn known_headings(kind: GatewayKind, field: Field, reference_key: &str) -> Vec<String> {
    use GatewayKind::{Cashfree, PayU, Razorpay, Stripe};
    let key = simple(reference_key);
    let names: &[&str] = match (field, kind) {
        (Field::Payment, Stripe) => &["paymentintentid", "paymentintent", "id", "chargeid"],
        (Field::Payment, Razorpay) => &["entityid", "id", "paymentid"],
        (Field::Payment, PayU) => &[
            "txnid",
            "merchanttxnid",
            "merchanttransactionid",
            "transactionid",
            "mihpayid",
            "payuid",
            "paymentid",
            "id",
        ],
        (Field::Payment, Cashfree) => &[
            "cfpaymentid",
            "cashfreereferenceid",
            "eventid",
            "referenceid",
        ],
        (Field::Payment, _) => &["paymentid", "id"],
        (Field::Amount, _) => &[
            "amount",
            "eventamount",
            "gross",
            "paymentamount",
            "transactionamount",
            "amt",
            "amountinr",
        ],
        (Field::Currency, _) => &["currency", "eventcurrency", "paymentcurrency"],
        (Field::Status, _) => &[
            "status",
            "eventstatus",
            "paymentstatus",
            "transactionstatus",
        ],
        (Field::Time, _) => &[
            "createddateutc",
            "createdutc",
            "createdat",
            "entitycreatedat",
            "eventtime",
            "addedon",
            "paymenttime",
            "transactiontime",
            "transactiondate",
            "capturedat",
            "created",
            "date",
        ],
        (Field::Reference, _) => {
            return vec![
                format!("{key}metadata"),
                format!("paymentmetadata{key}"),
                key,
            ];
        }
        (Field::Receipt, Stripe) => &["clientreferenceid"],
        (Field::Receipt, Razorpay) => &["orderreceipt", "receipt"],
        (Field::Receipt | Field::Order, Cashfree) => &["merchantreferenceid", "orderid"],
        (Field::Order, Razorpay) => &["orderid"],
        (Field::Order, Stripe) => &["checkoutsessionid"],
        (Field::Refunded, _) => &["amountrefunded", "refundedamount"],
        (Field::Mode, _) => &["livemode", "mode", "environment"],
        (Field::Captured, _) => &["captured"],
        (Field::Type, _) => &[
            "transactionentity",
            "eventtype",
            "reportingcategory",
            "action",
            VAGUE_TYPES[0],
            VAGUE_TYPES[1],
        ],
        (Field::Dispute, _) => &["disputeid", "disputedateutc"],
        (Field::Refund, Cashfree) => &["cfrefundid", "eventid"],
        (Field::Refund, PayU) => &["requestid"],
        (Field::Refund, _) => &["refundid"],
        (Field::RefundOf, Razorpay) => &["paymentid"],
        (Field::Notes, Razorpay) => &["notes", "paymentnotes"],
        (Field::OrderNotes, _) => &["ordernotes", "ordertags"],
        (Field::Receipt | Field::Order | Field::RefundOf | Field::Notes, _) => &[],
    };
    names.iter().map(|name| (*name).to_owned()).collect()
}

impl Layout {
    /// Absent if this row is no header.
    pub fn of(headings: &[&str], format: &Format) -> Result<Option<Self>, String> {
        let simple_headings: Vec<String> = headings.iter().copied().map(simple).collect();
        let mut places = BTreeMap::new();
        let mut repeated = None;
        for &field in Field::VARIANTS {
            let given = format.columns.get(&field);
            let wanted = match given {
                Some(heading) => vec![simple(heading)],
                None => known_headings(format.kind, field, &format.reference_key),
            };
            let place_of =
                |name: &String| simple_headings.iter().position(|heading| heading == name);
            match wanted.iter().find_map(place_of) {
                Some(place) => {
                    if simple_headings[place + 1..].contains(&simple_headings[place]) {
                        repeated = Some(headings[place]);
                    }
                    places.insert(field, place);
                }
                None if given.is_some() => return Ok(None),
                None => {}
            }
        }
        let Some(&payment) = places.get(&Field::Payment) else {
            return Ok(None);
        };
        if !places.contains_key(&Field::Amount) {
            return Ok(None);
        }
        if let Some(heading) = repeated {
            return Err(format!(
                "two columns are called {heading:?}; rename or remove one"
            ));
        }
        let time = places.get(&Field::Time);
        Ok(Some(Self {
            is_in_utc: time.is_some_and(|place| simple_headings[*place].ends_with("utc")),
            has_aliases_for_ids: format.kind == GatewayKind::PayU
                && PAYU_ALIASES.contains(&simple_headings[payment].as_str()),
            has_vague_types: places
                .get(&Field::Type)
                .is_some_and(|place| VAGUE_TYPES.contains(&simple_headings[*place].as_str())),
            headings: headings
                .iter()
                .map(|heading| (*heading).to_owned())
                .collect(),
            places,
        }))
    }

    pub fn place(&self, field: Field) -> Option<usize> {
        self.places.get(&field).copied()
    }

    pub fn has(&self, field: Field) -> bool {
        self.places.contains_key(&field)
    }
}
