//! Which column holds what.
//!
//! A heading is compared by its letters and digits alone, so `Created At` is `created_at`. For each
//! field the first of its known headings that the row has is taken, unless `--column` names one.

use std::collections::BTreeMap;

use shiponce_gateways::export::Field;
use strum::VariantArray;

use super::format::Format;

#[derive(Debug)]
pub(super) struct Layout {
    columns: BTreeMap<Field, usize>,
    pub headings: Vec<String>,
    pub is_in_utc: bool,
    /// Each column of [`Field::Payment`], best first, and whether shiponce keeps its ids only as aliases.
    pub id_columns: Vec<(usize, bool)>,
}

fn simple(heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric());
    kept.flat_map(char::to_lowercase).collect()
}

/// The gateway's own headings for the field, or else those that any file may have.
fn known_headings(format: &Format, field: Field) -> Vec<String> {
    let own = format.spec.headings.iter().find(|(own, _)| *own == field);
    let names = match own {
        Some((_, names)) => names,
        None if field == Field::Reference => return reference_headings(&format.reference_key),
        None => common_headings(field),
    };
    names.iter().map(|name| (*name).to_owned()).collect()
}

fn reference_headings(reference_key: &str) -> Vec<String> {
    let key = simple(reference_key);
    vec![
        format!("{key}metadata"),
        format!("paymentmetadata{key}"),
        key,
    ]
}

fn common_headings(field: Field) -> &'static [&'static str] {
    match field {
        Field::Amount => &[
            "amount",
            "eventamount",
            "gross",
            "paymentamount",
            "transactionamount",
            "amt",
            "amountinr",
            "disputeamount",
        ],
        Field::Currency => &[
            "currency",
            "eventcurrency",
            "paymentcurrency",
            "disputecurrency",
        ],
        Field::Status => &[
            "status",
            "eventstatus",
            "paymentstatus",
            "transactionstatus",
        ],
        Field::Time => &[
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
        Field::Refunded => &["amountrefunded", "refundedamount"],
        Field::Mode => &["livemode", "mode", "environment"],
        Field::Captured => &["captured"],
        Field::Type => &[
            "transactionentity",
            "eventtype",
            "reportingcategory",
            "action",
            "transactiontype",
            "type",
        ],
        Field::Dispute => &["disputeid", "disputedateutc"],
        Field::Refund => &["refundid"],
        Field::OrderNotes => &["ordernotes", "ordertags"],
        Field::Payment
        | Field::BuyerAmount
        | Field::BuyerCurrency
        | Field::Reference
        | Field::Receipt
        | Field::Order
        | Field::RefundOf
        | Field::Notes => &[],
    }
}

impl Layout {
    /// Returns `None` if this row is no header.
    pub fn of(headings: &[&str], format: &Format) -> Result<Option<Self>, String> {
        let simple_headings: Vec<String> = headings.iter().copied().map(simple).collect();
        let mut columns = BTreeMap::new();
        let mut repeated = None;
        let mut id_columns = Vec::new();
        for &field in Field::VARIANTS {
            let given = format.columns.get(&field);
            let wanted = match given {
                Some(heading) => vec![simple(heading)],
                None => known_headings(format, field),
            };
            let column_of =
                |name: &String| simple_headings.iter().position(|heading| heading == name);
            if field == Field::Payment {
                let is_alias = |column: usize| {
                    format
                        .spec
                        .alias_headings
                        .contains(&simple_headings[column].as_str())
                };
                id_columns.extend(
                    wanted
                        .iter()
                        .filter_map(column_of)
                        .map(|column| (column, is_alias(column))),
                );
            }
            match wanted.iter().find_map(column_of) {
                Some(column) => {
                    if simple_headings[column + 1..].contains(&simple_headings[column]) {
                        repeated = Some(headings[column]);
                    }
                    columns.insert(field, column);
                }
                None if given.is_some() => return Ok(None),
                None => {}
            }
        }
        let has = |field| columns.contains_key(&field);
        if id_columns.is_empty()
            && has(Field::Amount)
            && has(Field::Type)
            && format.spec.lists_unpaid_charges
        {
            return Err(format!(
                "no column names a payment; export it again, and {}",
                format.spec.id_advice
            ));
        }
        if id_columns.is_empty() || !has(Field::Amount) {
            return Ok(None);
        }
        if let Some(heading) = repeated {
            return Err(format!(
                "two columns are called {heading:?}; rename or remove one"
            ));
        }
        let time = columns.get(&Field::Time);
        Ok(Some(Self {
            is_in_utc: time.is_some_and(|column| simple_headings[*column].ends_with("utc")),
            id_columns,
            headings: headings
                .iter()
                .map(|heading| (*heading).to_owned())
                .collect(),
            columns,
        }))
    }

    pub fn column(&self, field: Field) -> Option<usize> {
        self.columns.get(&field).copied()
    }

    pub fn has(&self, field: Field) -> bool {
        self.columns.contains_key(&field)
    }
}
