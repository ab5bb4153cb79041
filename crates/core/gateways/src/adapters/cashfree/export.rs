//! The exports of Cashfree's dashboard.

use shiponce_domain::Currency;

use crate::{
    INDIA,
    export::{ExportSpec, Field},
};

pub(super) static SPEC: ExportSpec = ExportSpec {
    zone: INDIA,
    currency: Some(Currency::inr),
    is_day_first: false,
    headings: &[
        (
            Field::Payment,
            &[
                "cfpaymentid",
                "cashfreereferenceid",
                "eventid",
                "referenceid",
            ],
        ),
        (Field::Receipt, &["merchantreferenceid", "orderid"]),
        (Field::Order, &["merchantreferenceid", "orderid"]),
        (Field::Refund, &["cfrefundid", "eventid"]),
    ],
    alias_headings: &[],
    is_payment_id,
    is_payment_id_a_reference: false,
    id_advice: "add the column `cf_payment_id`",
    row_id_prefixes: &[],
    lists_unpaid_charges: false,
    dispute_id_prefixes: &[],
    refund_id_prefixes: &[],
    has_refund_id_in_every_row: true,
};

/// Some exports put an order's id in the payment's column.
fn is_payment_id(id: &str, order_id: &str) -> bool {
    id != order_id && !id.starts_with("order_") && !id.starts_with("CFPay_")
}
