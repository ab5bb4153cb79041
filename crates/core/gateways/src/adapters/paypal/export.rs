//! The exports of PayPal's dashboard.

use crate::{
    UTC,
    export::{ExportSpec, Field},
};

pub(super) static SPEC: ExportSpec = ExportSpec {
    zone: UTC,
    currency: None,
    is_day_first: false,
    headings: &[
        (Field::Payment, &["transactionid"]),
        (Field::Amount, &["gross"]),
        (Field::Reference, &["customnumber", "customfield"]),
        (Field::Receipt, &["invoicenumber", "invoiceid"]),
        (Field::RefundOf, &["referencetxnid", "paypalreferenceid"]),
    ],
    alias_headings: &[],
    is_payment_id: |_, _| true,
    is_payment_id_a_reference: false,
    id_advice: "add the column `Transaction ID`",
    row_id_prefixes: &[],
    lists_unpaid_charges: true,
    dispute_id_prefixes: &[],
    refund_id_prefixes: &[],
    has_refund_id_in_every_row: false,
};
