//! The exports of VyaparGateway's dashboard.

use shiponce_domain::Currency;

use crate::{
    INDIA,
    export::{ExportSpec, Field},
};

pub(super) static SPEC: ExportSpec = ExportSpec {
    zone: INDIA,
    currency: Some(Currency::inr),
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
