//! The kinds of problem with a receipt or an order, and what is no problem.

use super::kinds;
use crate::prelude::*;

const AGE_RECEIPTS: &str =
    "update shiponce.webhook_receipts set received_at = now() - interval '16 minutes'";

#[tokio::test]
async fn each_event_with_no_order_is_one_problem_or_needs_nobody() {
    let (shop, receiver) = shop_with_receiver().await;
    let _relay = shop.relay().await;
    for (kind, reference) in [
        (Failed, "declined"),
        (Captured, "paid"),
        (Sibling, "paid"),
        (DisputeOpened, "old"),
    ] {
        receiver.send(Stripe, kind, reference).await;
    }
    assert_eq!(
        kinds(&shop).await,
        "",
        "an order may be registered a moment after its webhook"
    );
    shop.sql(AGE_RECEIPTS).await;
    age_captures(&shop).await;
    assert_eq!(kinds(&shop).await, "unknown_order 1, unmatched_event 1");
    for problem in shop.json("problems").await["items"].as_array().unwrap() {
        shop.run_remedy(problem).await;
    }
    shop.register("paid").await;
    wait::until_eq("the list", "unmatched_event 1", async || kinds(&shop).await).await;
}

#[tokio::test]
async fn a_receipt_in_error_is_not_also_listed_as_having_no_order() {
    let (shop, receiver) = shop_with_receiver().await;
    let _relay = shop.relay().await;
    shop.register("o").await;
    add_trigger(&shop, "after update on shiponce.orders", "raise 'no'").await;
    assert_eq!(receiver.send(Stripe, Captured, "o").await, "error");
    shop.sql(AGE_RECEIPTS).await;
    age_captures(&shop).await;
    assert_eq!(kinds(&shop).await, "receipt_error 1");
}

#[tokio::test]
async fn a_receipt_behind_a_lock_is_listed_until_the_lock_goes() {
    let (shop, receiver) = shop_with_receiver().await;
    let _relay = shop.relay().await;
    shop.register("o").await;
    // The registration's wake-up would make the receipt fresh again, just as the test makes it old.
    shop.expect("select count(*) from shiponce.wakeups", "0")
        .await;
    let mut holder = shop.session().await;
    holder
        .sql("begin; select from shiponce.orders for update")
        .await;
    assert_eq!(receiver.send(Stripe, Captured, "o").await, "waiting");
    shop.sql(AGE_RECEIPTS).await;
    age_captures(&shop).await;
    // Storing the payment wakes its own receipt, which counts as blocked again once that try has failed.
    wait::until_eq("the list", "receipt_blocked 1", async || kinds(&shop).await).await;
    holder.sql("commit").await;
    wait::until_eq("the list", "", async || kinds(&shop).await).await;
}

#[tokio::test]
async fn the_remedy_of_an_unjudged_order_ships_it() {
    let shop = Shop::open().await;
    shop.register("o").await;
    shop.sql("select shiponce.mark_paid('o', 'cash')").await;
    expect_problems(&shop, "unjudged_order", &[]).await;
    shop.sql("update shiponce.orders_to_judge set due_at = now() - interval '2 minutes'")
        .await;
    let problems = expect_problems(&shop, "unjudged_order", &["o"]).await;
    shop.run_remedy(&problems[0]).await;
    shop.expect_order("o", "paid: order.paid").await;
    expect_problems(&shop, "unjudged_order", &[]).await;
}

#[tokio::test]
async fn an_event_that_the_gateway_keeps_retrying_is_a_problem_and_a_burst_of_copies_is_not() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    let webhook = Stripe.webhook(Captured, "o");
    for _ in 0..7 {
        receiver.deliver(&webhook).await;
    }
    expect_problems(&shop, "repeated_event", &[]).await;
    shop.sql(AGE_RECEIPTS).await;
    expect_problems(
        &shop,
        "repeated_event",
        &[&format!("stripe:{}", webhook.event_id)],
    )
    .await;
}

#[tokio::test]
async fn a_conflict_that_was_acknowledged_is_not_reopened_by_the_same_body() {
    let (shop, receiver) = shop_with_receiver().await;
    let event = Stripe.event(Captured, "o");
    let second = event.clone().of(1).webhook();
    receiver.deliver(&event.webhook()).await;
    assert_eq!(receiver.deliver(&second).await, "conflict");
    expect_problems(&shop, "conflict", &[&format!("stripe:{}", event.id)]).await;
    shop.cli(&format!("receipts acknowledge {}", event.id))
        .await
        .ok();
    assert_eq!(receiver.deliver(&second).await, "conflict");
    assert_eq!(shop.json("status").await["open_conflicts"], 0);
}
