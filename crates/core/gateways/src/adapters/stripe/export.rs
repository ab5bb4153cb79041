//! The exports of Stripe's dashboard.

use crate::{
    UTC,
    export::{ExportSpec, Field},
};

pub(super) static SPEC: ExportSpec = ExportSpec {
    zone: UTC,
    currency: None,
    is_day_first: false,
    headings: &[
        (
            Field::Payment,
            &["paymentintentid", "paymentintent", "id", "chargeid"],
        ),
        (Field::Receipt, &["clientreferenceid"]),
        (Field::Order, &["checkoutsessionid"]),
    ],
    alias_headings: &[],
    is_payment_id: |id, _| id.starts_with("pi_"),
    is_payment_id_a_reference: false,
    refund_id_prefixes: &["re_", "pyr_"],
    has_refund_id_in_every_row: false,
};
