//! The exports of PayU's dashboard.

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
                "txnid",
                "merchanttxnid",
                "merchanttransactionid",
                "transactionid",
                "mihpayid",
                "payuid",
                "paymentid",
                "id",
            ],
        ),
        (Field::Refund, &["requestid"]),
    ],
    alias_headings: &["mihpayid", "payuid", "paymentid", "id"],
    is_payment_id: |_, _| true,
    is_payment_id_a_reference: true,
    id_advice: "add the column `txnid`",
    row_id_prefixes: &[],
    lists_unpaid_charges: false,
    dispute_id_prefixes: &[],
    refund_id_prefixes: &[],
    has_refund_id_in_every_row: false,
};
