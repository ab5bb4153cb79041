//! Changes of a subscription whose webhook never came.

use shiponce_tests::read_api::Trouble;

use super::{EAGER, IDLE, await_pass, old_shop, simulate};
use crate::prelude::*;

const PLANS: &str = "select string_agg(concat_ws(' ', reference, state, has_access), ', ' order by reference) from shiponce.subscriptions";

#[tokio::test]
async fn a_pass_finds_a_lost_trial_renewal_and_end() {
    let shop = old_shop().await;
    let apis = simulate(&shop, &[Razorpay, Stripe], EAGER).await;
    let _reconciler = shop.reconciler().await;
    for api in &apis {
        let order = order_for(&shop, api.gateway, "p").await;
        api.happen(
            &api.gateway
                .event(Captured, &order)
                .change(0, 0, "trialing", "basic"),
        );
    }
    shop.expect(PLANS, "razorpay-p trialing t, stripe-p trialing t")
        .await;
    for api in &apis {
        let event = || {
            api.gateway
                .event(Captured, &format!("{}-p", api.gateway.name()))
        };
        for webhook in [1, 2]
            .into_iter()
            .flat_map(|number| event().attempt(number).invoice(number))
        {
            api.happen(&webhook);
        }
        api.happen(&event().change(2, 1, "unpaid", "basic"));
    }
    shop.expect(PLANS, "razorpay-p unpaid f, stripe-p unpaid f")
        .await;
    let counts = "select count(*) filter (where event_type = 'order.paid'), count(*) filter (where event_type = 'order.renewed')
                  from shiponce.fulfilment_outbox";
    shop.expect(counts, "2|2").await;

    // With no list of subscriptions, each is asked about.
    apis[0].state().trouble = Trouble::Unlisted("/v1/subscriptions");
    for api in &apis {
        let event = api
            .gateway
            .event(Captured, &format!("{}-p", api.gateway.name()));
        api.happen(&event.change(2, 2, "ended", "basic"));
    }
    shop.expect(PLANS, "razorpay-p ended f, stripe-p ended f")
        .await;
    await_pass(&shop, 2).await;
    let receipts = shop
        .sql("select count(*) from shiponce.webhook_receipts")
        .await;
    await_pass(&shop, 2).await;
    assert_eq!(
        shop.sql("select count(*) from shiponce.webhook_receipts")
            .await,
        receipts
    );
}

#[tokio::test]
async fn the_gateway_settles_two_events_of_one_second_and_answers_a_question() {
    let shop = old_shop().await;
    let apis = simulate(&shop, &[Stripe], IDLE).await;
    let receiver = shop.receiver().await;
    let _reconciler = shop.reconciler().await;
    shop.expect(
        "select count(read_until) from shiponce.reconciliations",
        "1",
    )
    .await;
    shop.register("p").await;
    let event = Stripe.event(Captured, "p");
    for state in ["active", "unpaid"] {
        apis[0].happen(&event.change(1, 1, state, "basic"));
        receiver.deliver(&event.change(1, 1, state, "basic")).await;
    }
    shop.expect(PLANS, "p unpaid f").await;
    shop.expect("select count(unclear_since) from shiponce.plans", "0")
        .await;

    apis[0].happen(&event.change(1, 2, "active", "basic"));
    for webhook in event.invoice(1) {
        apis[0].happen(&webhook);
    }
    shop.cli("reconcile --order p").await.ok();
    shop.expect(PLANS, "p active t").await;
    assert_eq!(shop.sql("select status from shiponce.orders").await, "paid");
}

/// Its rows are as 0.2.0 leaves them: payments and a link, and no plan.
#[tokio::test]
async fn a_subscription_from_before_plans_gets_its_state_and_keeps_its_periods() {
    let shop = old_shop().await;
    let apis = simulate(&shop, &[Stripe], IDLE).await;
    let receiver = shop.receiver().await;
    shop.register("p").await;
    for number in 1..=3 {
        for webhook in Stripe.event(Captured, "p").attempt(number).invoice(number) {
            receiver.deliver(&webhook).await;
        }
    }
    shop.sql("delete from shiponce.plans; update shiponce.payments set details = details #- '{invoice,period}'").await;
    receiver
        .deliver(&Stripe.event(Refund, "p").attempt(1).webhook())
        .await;
    let kept = "partially_refunded: order.paid order.renewed order.renewed refund.succeeded";
    shop.expect_order("p", kept).await;

    apis[0].happened(
        &Stripe.event(Captured, "p").change(3, 1, "active", "basic"),
        90 * super::DAY,
    );
    let _reconciler = shop.reconciler().await;
    shop.expect_order("p", &format!("{kept} subscription.changed"))
        .await;
    shop.expect(PLANS, "p active t").await;
}

#[tokio::test]
async fn a_payment_that_looks_like_a_second_one_is_found_to_be_a_renewal() {
    let shop = old_shop().await;
    let api = simulate(&shop, &[Razorpay], IDLE).await.remove(0);
    let receiver = shop.receiver().await;
    shop.register("p").await;
    let month = |number| {
        Razorpay
            .event(Captured, "p")
            .attempt(number)
            .invoice(number)
    };
    for webhook in month(1).iter().chain(&month(2)) {
        api.happen(webhook);
    }
    // Only `subscription.charged` names the subscription, and the second month's is lost.
    receiver.deliver(&month(1)[0]).await;
    receiver
        .deliver(
            &month(2)[1]
                .clone()
                .with(r#""notes":[]"#, r#""notes":{"order_ref":"p"}"#),
        )
        .await;
    let state = "select paid_minor, (select count(*) from shiponce.reviews where resolution is null),
                        (select count(*) from shiponce.fulfilment_outbox where event_type = 'order.renewed') from shiponce.orders";
    shop.expect(state, "50000|0|0").await;
    shop.cli("reconcile --since 1h").await.ok();
    shop.expect(state, "50000|0|1").await;
}
