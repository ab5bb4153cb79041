//! Each remedy, judged by the database and the queue.

use shiponce_tests::read_api::ReadApi;

use super::{Desk, UNMATCH, actions, shipped, underpay};
use crate::prelude::*;

#[tokio::test]
async fn a_payment_with_no_order_is_registered_linked_applied_or_dismissed() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let _relay = shop.relay().await;
    for reference in ["late", "stray", "typo", "new"] {
        assert_eq!(
            receiver.send(Razorpay, Captured, reference).await,
            "waiting"
        );
        receiver.send(Razorpay, Sibling, reference).await;
    }
    shop.expect("select count(retry_at) from shiponce.webhook_receipts", "0")
        .await;
    shop.sql(UNMATCH).await;
    shop.register("late").await;
    shop.register("meant").await;
    let desk = Desk::open(&admin).await;
    let open_newest = async || {
        desk.visit("/receipts?only=without_order").await;
        desk.press("Resolve").await;
    };

    open_newest().await;
    desk.shows("captured 500.00 INR").await;
    desk.remedy("Register the order", &[("metadata", "{sku")])
        .await;
    desk.shows("The metadata is not JSON").await;
    desk.fill("metadata", r#"{"sku": "c7"}"#).await;
    desk.confirm().await;
    desk.shows("The order is paid").await;

    open_newest().await;
    desk.remedy("Link to an order", &[("reference", "nobody")])
        .await;
    desk.shows("The tenant has no order").await;
    desk.remedy("Go back", &[("reference", " meant ")]).await;
    desk.shows("Due").await;
    assert!(!actions(&shop).await.ends_with("orders.link"));
    desk.confirm().await;
    desk.shows("The payment is linked").await;

    open_newest().await;
    desk.remedy("Dismiss", &[("note", "refunded by hand")])
        .await;

    desk.visit_order("late").await;
    assert!(!desk.text().await.contains("No webhook has come"));
    desk.remedy("Apply pi_late", &[]).await;
    desk.shows("It is replayed.").await;

    assert_eq!(shipped(&shop).await, ["late", "meant", "new"]);
    let outcomes = "select distinct payment_id, outcome from shiponce.webhook_receipts where outcome not in ('applied', 'no_change')";
    shop.expect(outcomes, "pi_stray|ignored").await;
    let registered =
        "select amount_minor, metadata ->> 'sku' from shiponce.orders where reference = 'new'";
    assert_eq!(shop.sql(registered).await, "50000|c7");
}

#[tokio::test]
async fn reviews_conflicts_and_refused_messages_are_cleared() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let _relay = shop.relay().await;
    underpay(&shop, &receiver, "a").await;
    underpay(&shop, &receiver, "b").await;
    let desk = Desk::open(&admin).await;

    desk.visit("/reviews").await;
    desk.press("Accept").await;
    desk.shows("It ships, with 499.00 INR counted of 500.00 INR.")
        .await;
    desk.write("[name=note]", "agreed\n").await;
    assert_eq!(actions(&shop).await, "", "Enter must not ship");
    desk.confirm().await;
    desk.shows("Done by console:mira").await;
    desk.visit("/reviews").await;
    desk.remedy("Dismiss", &[]).await;
    assert_eq!(shipped(&shop).await, ["a"]);
    let reviews = "select string_agg(resolution, ' ' order by reference) from shiponce.reviews";
    assert_eq!(shop.sql(reviews).await, "accepted dismissed");
    assert_eq!(
        shop.sql("select note from shiponce.operator_actions where action = 'orders.accept'")
            .await,
        "agreed"
    );

    shop.register("c").await;
    let capture = Razorpay.event(Captured, "c");
    receiver.deliver(&capture.webhook()).await;
    shop.sql("update shiponce.webhook_receipts set received_at = now() - interval '8 days'")
        .await;
    let refund = Event {
        id: capture.id.clone(),
        ..Razorpay.event(Refund, "c")
    };
    assert_eq!(receiver.deliver(&refund.webhook()).await, "conflict");
    desk.visit("/").await;
    desk.click(".tile[href*=conflict]").await;
    desk.press("Open").await;
    desk.shows("First body: payment.captured").await;
    desk.shows("Conflicting body: refund.processed, not applied")
        .await;
    assert_eq!(
        [desk.count("pre").await, desk.count("h1 .badge.bad").await],
        [3, 1]
    );
    desk.remedy("Acknowledge the conflict", &[]).await;
    assert_eq!(shop.json("status").await["open_conflicts"], 0);
    assert_eq!(shipped(&shop).await, ["c"]);

    shop.sql("select shiponce.register_order('big', 50000, 'INR', jsonb_build_object('x', repeat('x', 140000)))").await;
    receiver.send(Stripe, Captured, "big").await;
    let state =
        "select state from shiponce.fulfilment_outbox where dedupe_key = 'default:order.paid:big'";
    for label in ["Retry", "Discard"] {
        shop.expect(state, "dead").await;
        desk.visit("/messages?state=dead").await;
        desk.remedy(label, &[]).await;
    }
    assert_eq!(shop.sql(state).await, "discarded");
    desk.visit_order("big").await;
    desk.shows("Nothing has shipped: an operator discarded")
        .await;
    desk.visit("/orders").await;
    desk.shows("paid, nothing shipped").await;
    assert!(shipped(&shop).await.is_empty());
    assert_eq!(
        actions(&shop).await,
        "orders.accept orders.dismiss receipts.acknowledge outbox.retry outbox.discard"
    );
}

#[tokio::test]
async fn an_order_is_asked_about_recorded_judged_or_taken_over() {
    let shop = Shop::open().await;
    let api = ReadApi::start(Stripe).await;
    let old = Mock::start(|_| async { axum::http::StatusCode::BAD_GATEWAY }).await;
    let shadow = format!("mode = 'shadow'\nforward_to = '{}'", old.url);
    let asked = api.setting("every = '1h', max_per_minute = 6000");
    shop.configure(
        &(Stripe.endpoint(&asked) + &Razorpay.endpoint(&shadow)),
        &["#"],
    );
    let receiver = shop.receiver().await;
    let admin = shop.admin().await;
    let _relay = shop.relay().await;
    let desk = Desk::open(&admin).await;

    shop.register("cash").await;
    desk.visit_order("cash").await;
    desk.remedy("Ask the gateway", &[]).await;
    desk.shows("stripe was not asked, because no reconciler is running")
        .await;
    desk.remedy(
        "Record a payment",
        &[
            ("gateway", "Cash"),
            ("payment_id", "till-7"),
            ("amount", "500.001"),
        ],
    )
    .await;
    desk.shows("whole number of minor units").await;
    desk.fill("amount", "500").await;
    desk.confirm().await;
    shop.expect_order("cash", "paid: order.paid").await;

    let _reconciler = shop.reconciler().await;
    shop.expect(
        "select count(read_until) from shiponce.reconciliations",
        "1",
    )
    .await;
    shop.register("lost").await;
    api.happen(&Stripe.webhook(Captured, "lost"));
    desk.visit_order("lost").await;
    desk.remedy("Ask the gateway", &[]).await;
    shop.expect_order("lost", "paid: order.paid").await;

    shop.sql(
        "select shiponce.register_order('parts', 90000, 'INR'), shiponce.allow_parts('parts')",
    )
    .await;
    receiver.send(Stripe, Captured, "parts").await;
    desk.visit_order("parts").await;
    desk.remedy("Change when it ships", &[("amount", "500")])
        .await;
    shop.expect(
        "select is_shipped from shiponce.orders where reference = 'parts'",
        "t",
    )
    .await;

    for (reference, label) in [
        ("taken", "Take over"),
        ("left", "Leave with the old handler"),
    ] {
        shop.register(reference).await;
        receiver.send(Razorpay, Captured, reference).await;
        shop.expect("select count(*) from shiponce.webhook_deliveries where mode = 'shadow' and forward_status is null", "0").await;
        desk.visit("/unaccepted").await;
        desk.remedy(label, &[]).await;
    }

    let refusal =
        "if current_setting('application_name') <> 'shiponce admin' then raise 'not now'; end if";
    add_trigger(&shop, "before insert on shiponce.messages", refusal).await;
    shop.sql(
        "select shiponce.register_order('marked', 1, 'INR'), shiponce.mark_paid('marked', 'gift')",
    )
    .await;
    shop.expect(
        "select bool_or(failures > 0) from shiponce.orders_to_judge",
        "t",
    )
    .await;
    desk.visit("/unjudged").await;
    desk.remedy("Judge now", &[]).await;

    assert_eq!(
        shipped(&shop).await,
        ["cash", "lost", "marked", "parts", "taken"]
    );
    let status = shop.json("status").await;
    assert_eq!(
        [&status["unaccepted_orders"], &status["unjudged_orders"]],
        [0, 0]
    );
}

#[tokio::test]
async fn dead_letters_are_redriven_or_discarded() {
    let shop = Shop::open().await;
    shop.configure_queue(&Stripe.endpoint(""), &["#"], "acknowledge_within = '1s'");
    let receiver = shop.receiver().await;
    let admin = shop.admin().await;
    let _relay = shop.relay().await;
    let broker = shop.broker().await;
    for order in ["given-up", "one", "rest"] {
        shop.register(order).await;
        receiver.send(Stripe, Captured, order).await;
        broker.reject(&shop.name, 1).await;
    }
    let desk = Desk::open(&admin).await;
    let queue = format!("/queue?name={}", shop.name);

    for (before, label, id) in [(3, "Discard", "given-up"), (2, "Redrive", "one")] {
        expect_dead_letters(&shop, before).await;
        desk.visit(&format!(
            "/act/queue?act={}&name={}&id=default:order.paid:{id}",
            label.to_lowercase(),
            shop.name
        ))
        .await;
        desk.confirm().await;
        desk.shows("Done by").await;
    }
    expect_dead_letters(&shop, 1).await;
    assert_eq!(shipped(&shop).await, ["one"]);
    desk.visit(&queue).await;
    desk.shows("default:order.paid:rest").await;
    expect_dead_letters(&shop, 1).await;
    desk.remedy("Redrive all", &[]).await;
    expect_dead_letters(&shop, 0).await;
    assert_eq!(shipped(&shop).await, ["rest"]);
    desk.visit_order("given-up").await;
    desk.shows("paid, nothing shipped").await;

    expect_status(&shop, "unacknowledged", 2).await;
    desk.visit(&queue).await;
    desk.remedy("Stop waiting for the unacknowledged", &[])
        .await;
    expect_status(&shop, "unacknowledged", 0).await;

    shop.sql(&format!(
        "insert into shiponce.posts (queue, message_id, tenant, tries, last_answer, body)
         values ('{}', 'default:order.paid:one', 'default', 3, 'answered 500', '')",
        shop.name
    ))
    .await;
    desk.visit(&queue).await;
    desk.shows("answered 500").await;
    desk.remedy("Abandon the undelivered", &[]).await;
    assert_eq!(shop.sql("select count(*) from shiponce.posts").await, "0");
    desk.visit_order("one").await;
    desk.shows("paid, nothing shipped").await;
}
