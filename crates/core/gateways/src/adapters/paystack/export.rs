//! The exports of Paystack's dashboard.

use crate::{
    UTC,
    export::{ExportSpec, Field},
};

pub(super) static SPEC: ExportSpec = ExportSpec {
    zone: UTC,
    currency: None,
    is_day_first: true,
    headings: &[(Field::Payment, &["reference", "transactionreference"])],
    alias_headings: &[],
    is_payment_id: |_, _| true,
    is_payment_id_a_reference: true,
    id_advice: "add the column `Reference`",
    row_id_prefixes: &[],
    lists_unpaid_charges: true,
    dispute_id_prefixes: &[],
    refund_id_prefixes: &[],
    has_refund_id_in_every_row: false,
};
