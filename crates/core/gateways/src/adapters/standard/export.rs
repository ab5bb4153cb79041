//! The exports of any other sender. Nothing is assumed of where it is.

use crate::{
    UTC,
    export::{ExportSpec, Field},
};

pub(super) static SPEC: ExportSpec = ExportSpec {
    zone: UTC,
    currency: None,
    is_day_first: false,
    headings: &[(Field::Payment, &["paymentid", "id"])],
    alias_headings: &[],
    is_payment_id: |_, _| true,
    is_payment_id_a_reference: false,
    id_advice: "add the column `payment_id`",
    row_id_prefixes: &[],
    lists_unpaid_charges: false,
    dispute_id_prefixes: &[],
    refund_id_prefixes: &[],
    has_refund_id_in_every_row: false,
};
