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
            &[
                "paymentintentid",
                "paymentintent",
                "id",
                "chargeid",
                "sourceid",
                "source",
            ],
        ),
        (Field::BuyerAmount, &["customerfacingamount"]),
        (Field::BuyerCurrency, &["customerfacingcurrency"]),
        (Field::Receipt, &["clientreferenceid"]),
        (Field::Order, &["checkoutsessionid"]),
    ],
    alias_headings: &[],
    is_payment_id: |id, _| id.starts_with("pi_"),
    is_payment_id_a_reference: false,
    id_advice: "add the column `PaymentIntent ID`, which reports call `payment_intent_id`",
    row_id_prefixes: &["txn_"],
    lists_unpaid_charges: true,
    dispute_id_prefixes: &["du_", "dp_"],
    refund_id_prefixes: &["re_", "pyr_"],
    has_refund_id_in_every_row: false,
};
