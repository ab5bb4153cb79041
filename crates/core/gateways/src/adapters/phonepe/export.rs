//! The exports of PhonePe's dashboard.

use shiponce_domain::Currency;

use crate::{
    INDIA,
    export::{ExportSpec, Field},
};

pub(super) static SPEC: ExportSpec = ExportSpec {
    zone: INDIA,
    currency: Some(Currency::inr),
    is_day_first: true,
    headings: &[(Field::Payment, &["merchantorderid"])],
    alias_headings: &[],
    is_payment_id: |_, _| true,
    is_payment_id_a_reference: true,
    id_advice: "add the column `Merchant Order Id`",
    row_id_prefixes: &[],
    lists_unpaid_charges: true,
    dispute_id_prefixes: &[],
    refund_id_prefixes: &[],
    has_refund_id_in_every_row: false,
};
