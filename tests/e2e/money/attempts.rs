//! A refund takes back only the attempt that it is for.

use super::prelude::*;

#[tokio::test]
async fn the_refund_of_a_failed_attempt_leaves_the_order_paid() {
    let stage = Stage::open().await;
    let failure =
        json!({ "mihpayid": payu::mihpayid(7), "status": "failure", "unmappedstatus": "failed" });
    let at_payu = vec![
        payu::payment(json!({})),
        payu::payment(failure),
        payu::refund(7, "500.00"),
    ];
    let at_cashfree = vec![
        cashfree::success(json!({})),
        event(Cashfree, Failed, 2).webhook(),
        cashfree::auto_refund(2),
    ];
    let late = razorpay::payment(2, json!({ "captured": false }));
    let at_razorpay = vec![
        razorpay::order_paid(&razorpay::payment(1, json!({})), json!({})),
        razorpay::failed(&late),
        razorpay::refunded(&late),
    ];
    for events in [at_payu, at_cashfree, at_razorpay] {
        let story = stage.story(events[0].gateway.name());
        let runs = story.in_every_order(events).await;
        runs.then_minutes_pass().await;
        runs.end_as(&format!("{PAID} payment.failed? refund.succeeded?"))
            .await;
    }
    stage.close().await;
}

#[tokio::test]
async fn the_refund_of_payus_successful_attempt_revokes() {
    let stage = Stage::open().await;
    let failure =
        json!({ "mihpayid": payu::mihpayid(7), "status": "failure", "unmappedstatus": "failed" });
    let events = [payu::payment(json!({})), payu::payment(failure)];
    let runs = stage.story("payu").in_every_order(events).await;
    runs.then(payu::refund(6, "500.00")).await;
    runs.end_as(&format!("{REVOKED} payment.failed?")).await;
    stage.close().await;
}

#[tokio::test]
async fn refunds_that_are_numbered_for_each_payment_revoke_each_order() {
    let stage = Stage::open().await;
    for gateway in Gateway::having(&[Refund]) {
        // The other gateways' refund ids are their events' ids too, so they cannot repeat.
        if gateway == Payu || gateway == Cashfree {
            continue;
        }
        for _ in 0..2 {
            let refund = Event {
                case: "1".to_owned(),
                ..event(gateway, Refund, 1)
            };
            let events = [event(gateway, Captured, 1), refund];
            let runs = stage.story(gateway.name()).in_this_order(events).await;
            runs.end_as(REVOKED).await;
            runs.have_sent("refund.succeeded", "refund_id", "1").await;
        }
    }
    stage.close().await;
}
