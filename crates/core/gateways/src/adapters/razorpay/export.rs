//! The exports of Razorpay's dashboard.

use shiponce_domain::Currency;

use crate::{
    INDIA,
    export::{ExportSpec, Field},
};

pub(super) static SPEC: ExportSpec = ExportSpec {
    zone: INDIA,
    currency: Some(Currency::inr),
    is_day_first: true,
    headings: &[
        (Field::Payment, &["entityid", "id", "paymentid"]),
        (Field::Receipt, &["orderreceipt", "receipt"]),
        (Field::Order, &["orderid"]),
        (Field::RefundOf, &["paymentid"]),
        (Field::Notes, &["notes", "paymentnotes"]),
    ],
    alias_headings: &[],
    is_payment_id: |id, _| id.starts_with("pay_"),
    is_payment_id_a_reference: false,
    id_advice: "add the column `payment_id`",
    row_id_prefixes: &[],
    lists_unpaid_charges: false,
    dispute_id_prefixes: &["disp_"],
    refund_id_prefixes: &["rfnd_"],
    has_refund_id_in_every_row: false,
};
