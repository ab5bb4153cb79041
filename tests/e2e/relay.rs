//! The relay's states and its order, on a healthy broker.

use lapin::types::AMQPValue;
use shiponce_tests::broker::table;

use crate::prelude::*;

#[tokio::test]
async fn four_relays_publish_each_message_once_and_each_key_in_order() {
    let shop = Shop::open().await;
    shop.enqueue(
        1,
        3000,
        "case when n % 10 = 0 then 'hot' when n % 10 > 1 then (n % 97)::text end",
    )
    .await;
    let _relays = join_all((0..4).map(|_| shop.relay())).await;
    join_all((0..10).map(|part| {
        shop.enqueue(
            4000 + part * 100,
            4099 + part * 100,
            "'part' || n / 100 || '-' || n % 7",
        )
    }))
    .await;
    let messages = shop.delivered().await;
    assert_eq!((messages.len(), distinct_in_order(&messages)), (4000, 4000));
}

#[tokio::test]
async fn a_row_that_commits_late_is_not_passed_over() {
    let shop = Shop::open().await;
    let _relay = shop.relay().await;
    let mut slow = shop.session().await;
    slow.sql("begin; select shiponce.enqueue('note', 'slow', '{}')")
        .await;
    shop.enqueue(1, 200, "null").await;
    shop.expect_outbox("published 200").await;
    slow.sql("commit").await;
    shop.expect_outbox("published 201").await;
}

#[tokio::test]
async fn the_rows_marked_published_are_exactly_those_in_the_queue() {
    let shop = Shop::open().await;
    shop.configure("", &["*.note"]);
    shop.sql(
        "select count(shiponce.enqueue(case n % 7 when 0 then 'unbound' else 'note' end, n::text, '1'))
         from generate_series(1, 10000) n",
    )
    .await;
    let _relay = shop.relay().await;
    shop.expect_outbox("pending 1428, published 8572").await;
    let failing =
        "select count(*) > 0 from shiponce.fulfilment_outbox where last_error is not null";
    shop.expect(failing, "t").await;
    let broker = shop.broker().await;
    let queued: BTreeSet<String> = broker
        .take_all(&shop.name)
        .await
        .into_iter()
        .map(|message| message.id)
        .collect();
    let published = shop
        .sql("select dedupe_key from shiponce.fulfilment_outbox where state = 'published'")
        .await;
    assert!(queued.len() == 8572 && queued == published.lines().map(str::to_owned).collect());
    shop.cli("doctor").await.fails_saying("failed");

    broker
        .channel()
        .await
        .queue_bind(
            shop.name.as_str().into(),
            shop.name.as_str().into(),
            "#".into(),
            Default::default(),
            table(&[]),
        )
        .await
        .unwrap();
    assert_eq!(shop.delivered().await.len(), 1428);
}

#[tokio::test]
async fn an_unwanted_optional_message_never_holds_up_a_shipment() {
    let shop = Shop::open().await;
    shop.configure(&Razorpay.endpoint(""), &["*.order.paid"]);
    let receiver = shop.receiver().await;
    let _relay = shop.relay().await;
    shop.register("o").await;
    for kind in [Failed, Captured, Refund] {
        receiver.send(Razorpay, kind, "o").await;
    }
    assert_eq!(shop.delivered_ids().await, ["default:order.paid:o"]);
    shop.expect_outbox("published 1, unrouted 3").await;
}

#[tokio::test]
async fn only_the_rows_that_the_broker_refuses_are_dead_and_only_their_keys_are_held() {
    let shop = Shop::open().await;
    shop.sql(
        "select count(shiponce.enqueue('note', 'big' || n, to_jsonb(repeat('x', 140000)))) \
         from generate_series(1, 70) n",
    )
    .await;
    shop.enqueue(1, 100, "(n % 2)::text").await;
    enqueue_oversized(&shop, "stuck", "'0'").await;
    shop.enqueue(101, 200, "(n % 2)::text").await;
    let _relay = shop.relay().await;
    shop.expect_outbox("dead 71, held 50, published 150").await;
    let dead = "select distinct attempts, last_error like '%larger than%' from shiponce.fulfilment_outbox \
        where state = 'dead'";
    assert_eq!(shop.sql(dead).await, "1|t");

    shop.cli("outbox retry default:note:stuck").await.ok();
    shop.expect(
        "select state, attempts from shiponce.fulfilment_outbox where dedupe_key = 'default:note:stuck'",
        "dead|2",
    )
    .await;
    shop.expect_outbox("dead 71, held 50, published 150").await;
    shop.cli("outbox discard default:note:stuck").await.ok();
    shop.expect_outbox("dead 70, discarded 1, published 200")
        .await;
    let messages = shop.delivered().await;
    assert_eq!((messages.len(), distinct_in_order(&messages)), (200, 200));
}

#[tokio::test]
async fn a_refund_waits_for_an_order_paid_that_is_with_another_relay_or_was_declined() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.configure("", &["*.refund.*"]);
    let broker = shop.broker().await;
    let shipping = format!("{}.shipping", shop.name);
    let holds_one = table(&[
        ("x-max-length", AMQPValue::LongInt(1)),
        ("x-overflow", shiponce_tests::broker::text("reject-publish")),
    ]);
    broker
        .declare(&shop.name, &shipping, "*.order.paid", holds_one)
        .await;
    for order in ["slow", "quick"] {
        shop.register(order).await;
        receiver.send(Stripe, Captured, order).await;
        receiver
            .deliver(&Stripe.event(Refund, order).of(1).webhook())
            .await;
    }
    let mut other_relay = shop.session().await;
    other_relay
        .sql(
            "begin; select from shiponce.unsent_messages u join shiponce.messages using (id) \
             where dedupe_key = 'default:order.paid:slow' for update of u",
        )
        .await;
    let _relay = shop.relay().await;
    shop.expect_outbox("pending 2, published 2").await;

    other_relay.sql("rollback").await;
    let states = "select state, attempts > 0 from shiponce.fulfilment_outbox \
        where ordering_key = 'order:slow' order by sequence";
    shop.expect(states, "pending|t\npending|f").await;
    broker
        .channel()
        .await
        .queue_purge(shipping.as_str().into(), Default::default())
        .await
        .unwrap();
    assert_eq!(
        shop.delivered_ids().await,
        [
            "default:refund.succeeded:stripe:case_quick",
            "default:refund.succeeded:stripe:case_slow"
        ]
    );
}

#[tokio::test]
async fn a_deleted_queue_or_exchange_is_put_back() {
    let shop = Shop::open().await;
    let _relay = shop.relay().await;
    let broker = shop.broker().await;
    assert_eq!(broker.depth(&format!("{}.dead", shop.name)).await, Some(0));
    broker.delete_queue(&shop.name).await;
    shop.enqueue(1, 5, "'k'").await;
    assert_eq!(distinct_in_order(&shop.delivered().await), 5);
    broker
        .channel()
        .await
        .exchange_delete(shop.name.as_str().into(), Default::default())
        .await
        .unwrap();
    shop.enqueue(6, 10, "'k'").await;
    // The deleted queue's refill may repeat the first five.
    let mut messages = shop.delivered().await;
    messages.retain(|message| message.json()["data"].as_u64() > Some(5));
    assert_eq!(distinct_in_order(&messages), 5);
    shop.expect_outbox("published 10").await;
}

#[tokio::test]
async fn it_waits_for_a_topology_that_someone_else_owns() {
    let shop = Shop::open().await;
    shop.write(
        "shiponce.toml",
        format!("[broker]\nexchange = '{}'\ndeclare = false", shop.name),
    );
    shop.enqueue(1, 3, "null").await;
    let relay = shop.spawn_relay();
    relay.says("no exchange").await;
    shop.broker()
        .await
        .declare(&shop.name, &shop.name, "#", table(&[]))
        .await;
    assert_eq!(shop.delivered().await.len(), 3);
}
