//! No one item stops a pass, and no gateway can keep one going for ever.

use shiponce_tests::read_api::Trouble;

use super::{EAGER, IDLE, await_pass, simulate};
use crate::prelude::*;

#[tokio::test]
async fn what_cannot_be_fetched_is_a_problem_and_is_tried_again_after_the_cursor_has_left_it() {
    let shop = Shop::open().await;
    shop.sql("update shiponce.migrations set installed_on = now() - interval '20 days'")
        .await;
    let apis = simulate(&shop, &[Stripe], EAGER).await;
    apis[0].state().trouble = Trouble::Answers("refunds", 400, "{}");
    let orders = ["a", "b", "c", "d", "e", "f"];
    for order in orders {
        shop.register(order).await;
        apis[0].happened(&Stripe.webhook(Captured, order), 3 * 3600);
    }
    let _reconciler = shop.reconciler().await;
    await_pass(&shop, 1).await;
    let problems = shop.json("problems --kind not_fetched").await;
    assert_eq!(problems["items"].as_array().unwrap().len(), orders.len());
    assert_eq!(
        shop.sql("select count(*) from shiponce.payments").await,
        "0"
    );

    apis[0].state().trouble = Trouble::None;
    for order in orders {
        shop.expect_order(order, "paid: order.paid").await;
    }
    expect_problems(&shop, "not_fetched", &[]).await;
}

#[tokio::test]
async fn a_dispute_whose_order_razorpay_has_forgotten_is_recorded_without_it() {
    let shop = Shop::open().await;
    let api = simulate(&shop, &[Razorpay], IDLE).await.remove(0);
    let receiver = shop.receiver().await;
    shop.register("o").await;
    receiver.send(Razorpay, Captured, "o").await;
    for kind in [Captured, DisputeOpened] {
        api.happened(&Razorpay.webhook(kind, "o"), 200 * super::DAY);
    }
    let too_old = r#"{"error":{"description":"Order older than 180 days, please use reports."}}"#;
    api.state().trouble = Trouble::Answers("/orders/", 400, too_old);
    shop.cli("reconcile --since 1h").await.ok();
    shop.expect_order("o", "paid: order.paid dispute.opened")
        .await;

    api.state().trouble = Trouble::Unlisted("/v1/disputes");
    let _reconciler = shop.reconciler().await;
    shop.expect(
        "select count(read_until) from shiponce.reconciliations",
        "1",
    )
    .await;
    expect_problems(&shop, "not_fetched", &["default/razorpay:disputes"]).await;
}

#[tokio::test]
async fn failing_passes_slow_down_once_half_of_the_allowance_is_gone() {
    let shop = Shop::open().await;
    let api = simulate(&shop, &[Stripe], EAGER).await.remove(0);
    api.state().trouble = Trouble::Down("events");
    shop.sql(
        "insert into shiponce.request_budgets (tenant, gateway, resource, month, month_count)
              values ('default', 'stripe', 'all', date_trunc('month', now()), 5000)",
    )
    .await;
    let _reconciler = shop.reconciler().await;
    let rest = "select round(extract(epoch from due_at - failing_since) / 600) from shiponce.reconciliations";
    shop.expect(rest, "3").await;
    assert_eq!(api.count("events"), 3);
}

#[tokio::test]
async fn an_endless_list_or_wait_ends_in_an_error() {
    let shop = Shop::open().await;
    let api = simulate(&shop, &[Stripe], "max_per_minute = 60000")
        .await
        .remove(0);
    for (trouble, words) in [
        (Trouble::Endless, "too long"),
        (Trouble::Waits("18446744073709551615"), "rate limit"),
    ] {
        api.state().trouble = trouble;
        shop.cli("reconcile --since 1h").await.fails_saying(words);
    }
    assert_eq!(api.count("events"), 1002);
}
