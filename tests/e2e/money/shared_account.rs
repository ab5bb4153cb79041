//! On a shared account, a payment that names no order at all is someone else's.

use super::prelude::*;

#[tokio::test]
async fn only_on_a_shared_account_do_payments_that_name_no_order_close_by_themselves() {
    for is_shared in [true, false] {
        let settings = format!("shared_account = {is_shared}");
        let stage = Stage::at(&[Stripe, Razorpay], &settings).await;
        let shop = &stage.shop;
        let nameless = [
            Api::New.succeeded(1, json!({})),
            Api::Old.invoice_paid(2, &json!({}), json!({})),
            razorpay::captured(&razorpay::payment(1, json!({}))),
            razorpay::charged(2, &json!([])),
        ];
        let naming_an_unknown_order =
            [Stripe, Razorpay].map(|gateway| gateway.webhook(Captured, "lost"));
        for webhook in nameless.iter().chain(&naming_an_unknown_order) {
            assert_eq!(stage.receiver.deliver(webhook).await, "waiting");
        }
        stage.settle().await;

        shop.sql("update shiponce.webhook_receipts set received_at = now() - interval '25 hours'")
            .await;
        let outcomes = "select string_agg(outcome, ' ' order by id) from shiponce.webhook_receipts";
        let nameless_outcome = if is_shared { "ignored " } else { "unmatched " };
        let expected = nameless_outcome.repeat(nameless.len()) + "unmatched unmatched";
        shop.expect(outcomes, &expected).await;

        shop.sql("update shiponce.webhook_receipts set received_at = now() - interval '91 days'")
            .await;
        let pruned = shop.json("prune --archive old").await;
        assert_eq!(
            pruned["receipts"],
            if is_shared { nameless.len() } else { 0 }
        );
        let kept =
            "select count(*) from shiponce.webhook_receipts where position('lost' in body) > 0";
        assert_eq!(shop.sql(kept).await, "2");
    }
}
