//! The lists of money that waits for a person: each is counted, and a command ends it.

use shiponce_tests::{shop::ADMIN_TOKEN, visitor::Visitor};

use crate::prelude::*;

fn naming_no_order(name: &str) -> shiponce_tests::gateway::Webhook {
    Stripe.webhook(Captured, name).with("order_ref", "other")
}

async fn attention_page(shop: &Shop) -> String {
    let admin = shop.admin().await;
    let visitor = Visitor::sign_in(&admin, ADMIN_TOKEN).await.unwrap();
    visitor.get("/attention").await.text
}

#[tokio::test]
async fn a_capture_with_no_order_is_counted_once_by_whether_it_names_one() {
    let (mut shop, receiver) = shop_with_receiver().await;
    let nameless = naming_no_order("nameless");
    receiver.deliver(&nameless).await;
    receiver.send(Stripe, Captured, "unknown").await;
    receiver.send(Stripe, Sibling, "unknown").await;
    receiver.send(Stripe, Failed, "no-money").await;
    expect_status(&shop, "unknown_order_payments", 1).await;
    expect_status(&shop, "no_order_payments", 1).await;
    assert_eq!(
        shop.json("status --tenant other").await["no_order_payments"],
        0
    );
    age_captures(&shop).await;
    assert!(
        shop.cli("status")
            .await
            .ok()
            .contains("A payment names no order")
    );

    use_role(&mut shop, "relay").await;
    let relay = shop.relay().await;
    for gauge in [
        "shiponce_unknown_order_payments",
        "shiponce_no_order_payments",
    ] {
        wait::until_eq(gauge, Some(1.0), async || relay.metric(gauge).await).await;
    }
    shop.env.clear();

    shop.register("unknown").await;
    expect_status(&shop, "unknown_order_payments", 0).await;
    shop.cli(&format!("receipts dismiss {}", nameless.event_id))
        .await
        .ok();
    expect_status(&shop, "no_order_payments", 0).await;
}

#[tokio::test]
async fn on_a_shared_account_only_a_payment_that_names_an_order_alerts() {
    let shop = Shop::open().await;
    shop.configure(&Stripe.endpoint("shared_account = true"), &["#"]);
    let receiver = shop.receiver().await;
    shop.expect("select is_shared_account from shiponce.endpoints", "t")
        .await;
    let age = "update shiponce.webhook_receipts set received_at = now() - interval '1 hour'";
    receiver.deliver(&naming_no_order("theirs")).await;
    shop.sql(age).await;
    let status = shop.json("status").await;
    assert_eq!(status["waiting"], 1);
    assert!(status["oldest_waiting_seconds"].as_f64() >= Some(3600.0));
    assert_eq!(status["oldest_own_waiting_seconds"], 0.0);
    assert_eq!(status["no_order_payments"], 0);

    receiver.send(Stripe, Captured, "ours").await;
    shop.sql(age).await;
    let status = shop.json("status").await;
    assert!(status["oldest_own_waiting_seconds"].as_f64() >= Some(3600.0));
    assert_eq!(status["unknown_order_payments"], 1);
}

#[tokio::test]
async fn parts_are_listed_after_thirty_days_until_the_order_ships() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    shop.sql("select shiponce.allow_parts('o')").await;
    let part = Razorpay.event(Captured, "o").of(100);
    receiver.deliver(&part.webhook()).await;
    shop.expect_order("o", "partially_paid: payment.received")
        .await;
    for (days, count) in [(29, 0), (31, 1)] {
        shop.sql(&format!(
            "update shiponce.orders set unshipped_parts_since = now() - interval '{days} days'
             where unshipped_parts_since is not null"
        ))
        .await;
        expect_status(&shop, "unshipped_parts", count).await;
    }
    assert!(
        attention_page(&shop)
            .await
            .contains("Parts have shipped nothing")
    );
    shop.sql("select shiponce.allow_parts('o', 100)").await;
    expect_status(&shop, "unshipped_parts", 0).await;
}

#[tokio::test]
async fn an_unrouted_renewal_outlives_prune_until_it_is_resent_or_discarded() {
    let shop = Shop::open().await;
    shop.enqueue(1, 3, "null").await;
    shop.sql(
        "update shiponce.messages set event_type = 'order.renewed' where dedupe_key <> 'default:note:3';
         update shiponce.fulfilment_outbox set state = 'unrouted', created_at = now() - interval '1 year'",
    )
    .await;
    assert_eq!(shop.json("prune --archive old").await["messages"], 1);
    expect_status(&shop, "unrouted_renewals", 2).await;
    assert!(attention_page(&shop).await.contains("default:note:2"));
    shop.cli("outbox discard default:note:1").await.ok();
    shop.cli("outbox resend --state unrouted --type order.renewed")
        .await
        .ok();
    expect_status(&shop, "unrouted_renewals", 0).await;
    shop.expect_outbox("discarded 1, pending 1").await;
}

#[tokio::test]
async fn the_starter_settings_route_what_takes_money_back_and_the_rest_is_shown_as_unrouted() {
    let shop = Shop::open().await;
    shop.cli("init starter.toml").await.ok();
    let starter = shop
        .read("starter.toml")
        .replace("env:WEBHOOK_SECRET", SECRET)
        .replace("\"shiponce.", &format!("\"{}.", shop.name));
    shop.write(
        "shiponce.toml",
        format!("{starter}\n[broker]\nexchange = '{}'\n", shop.name),
    );
    let receiver = shop.receiver().await;
    let _relay = shop.relay().await;
    shop.register("o").await;
    receiver
        .deliver(&Razorpay.event(Failed, "o").attempt(2).webhook())
        .await;
    for kind in [Captured, DisputeOpened, Refund] {
        receiver.send(Razorpay, kind, "o").await;
    }
    shop.expect_outbox("published 2, unrouted 3").await;
    let broker = shop.broker().await;
    assert_eq!(
        broker
            .take_all(&format!("{}.fulfilment", shop.name))
            .await
            .len(),
        2
    );
    expect_problems(&shop, "unrouted", &[]).await;
    assert_eq!(
        shop.json("status").await["unrouted_types"],
        json!({ "dispute.opened": 1, "payment.failed": 1, "refund.succeeded": 1 })
    );
    assert!(
        shop.cli("status")
            .await
            .ok()
            .contains("unrouted payment.failed")
    );

    assert!(
        shop.cli("doctor")
            .await
            .out
            .contains("--state unrouted --type dispute.opened")
    );
}
