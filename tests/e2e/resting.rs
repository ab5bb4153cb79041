//! Guarantee 9: wherever a payment comes to rest, `status` and a metric count it, and a command ends it.

use crate::prelude::*;

/// Waits until `status` and the metric of the same name both give this count.
async fn expect_count(shop: &Shop, receiver: &Server, name: &str, count: i32) {
    expect_status(shop, name, count).await;
    let series = format!("shiponce_{name}");
    wait::until_eq(&series, Some(f64::from(count)), async || {
        receiver.metric(&series).await
    })
    .await;
}

#[tokio::test]
async fn a_trigger_that_claims_postgres_is_away_still_leaves_a_receipt_in_error() {
    let (shop, receiver) = shop_with_receiver().await;
    let codes = [
        "08001", "53400", "53100", "57P01", "58030", "25006", "28000", "3D000",
    ];
    add_trigger(
        &shop,
        "after update on shiponce.orders",
        "raise 'far away' using errcode = new.reference",
    )
    .await;
    for code in codes {
        shop.register(code).await;
        assert_eq!(
            receiver.send(Stripe, Captured, code).await,
            "error",
            "{code}"
        );
    }
    assert_eq!(receiver.ops("/readyz").await.status, 200);
    add_trigger(&shop, "after update on shiponce.orders", "null").await;
    shop.expect_outbox("pending 8").await;
}

#[tokio::test]
async fn an_order_marked_paid_that_cannot_be_judged_is_listed_until_it_is() {
    let (shop, receiver) = shop_with_receiver().await;
    let when = "before insert on shiponce.messages";
    let body =
        "if current_setting('application_name') = 'shiponce receiver' then raise 'not now'; end if";
    add_trigger(&shop, when, body).await;
    shop.register("o").await;
    shop.sql("select shiponce.mark_paid('o', 'cash')").await;
    expect_count(&shop, &receiver, "unjudged_orders", 1).await;
    let listed = &shop.json("orders unjudged").await["items"][0];
    assert_eq!(
        (&listed["reference"], &listed["last_error"]),
        (&json!("o"), &json!("not now"))
    );

    for _ in 0..2 {
        shop.cli("orders judge o").await.ok();
    }
    shop.expect_order("o", "paid: order.paid").await;
    expect_count(&shop, &receiver, "unjudged_orders", 0).await;
    shop.cli("orders judge nobody").await.fails_saying("nobody");
}

#[tokio::test]
async fn an_order_marked_paid_under_a_slow_trigger_ships_by_itself() {
    let (shop, _receiver) = shop_with_receiver().await;
    add_trigger(
        &shop,
        "before insert on shiponce.messages",
        "perform pg_sleep(6)",
    )
    .await;
    shop.register("o").await;
    shop.sql("select shiponce.mark_paid('o', 'cash')").await;
    shop.expect_order("o", "paid: order.paid").await;
}

#[tokio::test]
async fn a_conflict_is_counted_until_it_is_acknowledged_and_again_if_it_returns() {
    let (shop, receiver) = shop_with_receiver().await;
    let event = Stripe.event(Captured, "o");
    receiver.deliver(&event.webhook()).await;
    for amount in [1, 2] {
        assert_eq!(
            receiver.deliver(&event.clone().of(amount).webhook()).await,
            "conflict"
        );
        shop.sql("update shiponce.webhook_deliveries set received_at = now() - interval '8 days'")
            .await;
        expect_count(&shop, &receiver, "open_conflicts", 1).await;
        assert_eq!(
            shop.json(&format!("receipts acknowledge {}", event.id))
                .await["changed"],
            1
        );
        expect_count(&shop, &receiver, "open_conflicts", 0).await;
    }
}

#[tokio::test]
async fn a_dedupe_override_that_has_lost_its_old_handler_is_not_followed() {
    let shop = Shop::open().await;
    shop.configure(
        &Stripe.endpoint("mode = 'shadow'\nforward_to = 'http://127.0.0.1:1/'"),
        &["#"],
    );
    shop.cli("mode set default/stripe dedupe").await.ok();
    shop.configure(&Stripe.endpoint("mode = 'enforce'"), &["#"]);
    let receiver = shop.receiver().await;
    shop.register("o").await;
    assert_eq!(receiver.send(Stripe, Captured, "o").await, "applied");
    shop.expect_outbox("pending 1").await;
    receiver.says("mode unset default/stripe").await;
    expect_count(&shop, &receiver, "refused_modes", 1).await;
    shop.cli("mode unset default/stripe").await.ok();
    expect_count(&shop, &receiver, "refused_modes", 0).await;
}

#[tokio::test]
async fn a_payment_of_an_unregistered_order_stays_listed_after_a_step_back_to_dedupe() {
    let old = Mock::accepting().await;
    let shop = Shop::open().await;
    let open = async |mode: &str| {
        shop.configure(
            &Stripe.endpoint(&format!("mode = '{mode}'\nforward_to = '{}'", old.url)),
            &["#"],
        );
        shop.receiver().await
    };
    let event = Stripe.webhook(Captured, "o");
    assert_eq!(open("enforce").await.deliver(&event).await, "waiting");
    let receiver = open("dedupe").await;
    assert_eq!(receiver.deliver(&event).await, "duplicate");
    expect_count(&shop, &receiver, "unknown_order_payments", 1).await;
    shop.register("o").await;
    shop.expect_outbox("pending 1").await;
    assert!(old.seen().is_empty());
}

#[tokio::test]
async fn in_shadow_an_event_that_is_not_recorded_is_forwarded_unless_its_order_is_shiponces() {
    let old = Mock::accepting().await;
    let shop = Shop::open().await;
    shop.register("ours").await;
    assert_eq!(
        shop.receiver().await.send(Stripe, Captured, "ours").await,
        "applied"
    );
    shop.configure(
        &Stripe.endpoint(&format!("mode = 'shadow'\nforward_to = '{}'", old.url)),
        &["#"],
    );
    let receiver = shop.receiver().await;
    add_trigger(
        &shop,
        "before insert on shiponce.webhook_receipts",
        "raise 'no'",
    )
    .await;
    for event in [
        Stripe.event(Sibling, "ours"),
        Stripe.event(Captured, "ours").attempt(2),
    ] {
        assert_eq!(receiver.deliver(&event.webhook()).await, "503");
    }
    assert_eq!(receiver.send(Stripe, Captured, "theirs").await, "200");
    assert_eq!(old.seen().len(), 1);
}

#[tokio::test]
async fn a_renamed_endpoints_receipt_is_not_explained_away_by_another_accounts() {
    let shop = Shop::open().await;
    let other = Stripe.endpoint("name = 'another'\naccount = 'acct_other'");
    shop.configure(
        &(other.clone() + &Stripe.endpoint("name = 'before'")),
        &["#"],
    );
    shop.register("o").await;
    add_trigger(&shop, "after update on shiponce.orders", "raise 'no'").await;
    let event = Stripe.webhook(Captured, "o").at("before");
    assert_eq!(shop.receiver().await.deliver(&event).await, "error");
    add_trigger(&shop, "after update on shiponce.orders", "null").await;

    // 0.1.0 lists an endpoint without its settings.
    shop.sql("update shiponce.endpoints set settings = null")
        .await;
    let leave_a_minute =
        "update shiponce.webhook_receipts set retry_at = now() - interval '2 minutes', tries = 0";
    shop.configure(&other, &["#"]);
    let receiver = shop.receiver().await;
    shop.sql(leave_a_minute).await;
    shop.expect(
        "select outcome, tries from shiponce.webhook_receipts",
        "error|1",
    )
    .await;
    drop(receiver);

    shop.configure(&(other + &Stripe.endpoint("name = 'renamed'")), &["#"]);
    let _receiver = shop.receiver().await;
    shop.sql(leave_a_minute).await;
    shop.expect_order("o", "paid: order.paid").await;
}

#[tokio::test]
async fn a_trigger_that_misspells_one_of_shiponces_names_leaves_a_receipt_in_error() {
    let (shop, receiver) = shop_with_receiver().await;
    for (order, body) in [
        ("a", "perform shiponce.enqueue(1)"),
        ("b", "perform from shiponce.ordres"),
    ] {
        add_trigger(&shop, "after update on shiponce.orders", body).await;
        shop.register(order).await;
        assert_eq!(receiver.send(Stripe, Captured, order).await, "error");
    }
}

#[tokio::test]
async fn a_refund_that_is_parked_behind_a_lock_on_all_orders_keeps_its_facts() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    let mut holder = shop.session().await;
    holder
        .sql("begin; lock table shiponce.orders in share mode")
        .await;
    for kind in [Captured, Refund] {
        assert_eq!(receiver.send(Stripe, kind, "o").await, "waiting");
    }
    assert_eq!(shop.sql("select count(*) from shiponce.refunds").await, "1");
    holder.sql("commit").await;
    shop.expect_order("o", "refunded: refund.succeeded").await;
}
