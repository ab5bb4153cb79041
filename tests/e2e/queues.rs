//! Every configured queue gets its messages, whatever is done to it at the broker.

use lapin::{
    ExchangeKind,
    options::{BasicNackOptions, ExchangeDeclareOptions},
};
use shiponce_tests::{
    broker::{table, text},
    servers::control_shared_broker,
};

use crate::prelude::*;

const OWED: &str = "select count(*) from shiponce.queues where refill_after is not null";

/// Adds a queue for notes beside the shop's own, which takes everything. Returns its name.
fn add_second_queue(shop: &Shop) -> String {
    let name = format!("{}.second", shop.name);
    let queue = format!("[[queue]]\nname = '{name}'\nbind = ['*.note', 'odd(.#']");
    shop.configure(&queue, &["#"]);
    name
}

/// Marks the pending rows as a relay would whose messages only some other queue took.
async fn publish_elsewhere(shop: &Shop, when: &str) {
    shop.sql(&format!(
        "update shiponce.fulfilment_outbox set state = 'published', attempts = 1, published_at = {when}
         where state = 'pending'"
    ))
    .await;
}

async fn sorted_ids(shop: &Shop, queue: &str) -> Vec<String> {
    let messages = shop.broker().await.take_all(queue).await;
    let mut ids: Vec<String> = messages.into_iter().map(|message| message.id).collect();
    ids.sort();
    ids
}

/// Takes the next message, and gives it back or rejects it.
async fn refuse_one(shop: &Shop, queue: &str, requeue: bool) {
    let broker = shop.broker().await;
    let channel = broker.channel().await;
    wait::until("a message comes", async || {
        let got = channel.basic_get(queue.into(), Default::default()).await;
        let Some(message) = got.unwrap() else {
            return false;
        };
        let options = BasicNackOptions {
            multiple: false,
            requeue,
        };
        message.acker.nack(options).await.unwrap();
        true
    })
    .await;
    channel.close(200, "done".into()).await.unwrap();
}

#[tokio::test]
async fn a_message_that_is_marked_only_after_a_refill_still_reaches_the_new_queue() {
    let mut shop = Shop::open().await;
    let second = add_second_queue(&shop);
    use_role(&mut shop, "relay").await;
    let relay = shop.relay().await;
    add_trigger(
        &shop,
        "before insert on shiponce.settled_messages",
        "raise exception 'not now'",
    )
    .await;
    shop.enqueue(1, 1, "null").await;
    relay.says("could not mark some rows").await;

    shop.broker().await.delete_queue(&second).await;
    expect_one_refill_ended(&shop).await;
    shop.sql("drop function shop_trigger cascade").await;
    shop.expect_outbox("published 1").await;
    assert_eq!(sorted_ids(&shop, &second).await, ["default:note:1"]);
}

#[tokio::test]
async fn an_unbound_queue_is_bound_again() {
    let shop = Shop::open().await;
    let second = add_second_queue(&shop);
    let _relay = shop.relay().await;
    let broker = shop.broker().await;
    let channel = broker.channel().await;
    let exchange = shop.name.as_str();
    channel
        .queue_unbind(
            second.as_str().into(),
            exchange.into(),
            "*.note".into(),
            table(&[]),
        )
        .await
        .unwrap();
    wait::until("a probe reaches it, with the outbox empty", async || {
        let key = "default.note".into();
        channel
            .basic_publish(
                exchange.into(),
                key,
                Default::default(),
                b"",
                Default::default(),
            )
            .await
            .unwrap();
        broker.depth(&second).await > Some(0)
    })
    .await;
    shop.enqueue(1, 2, "null").await;
    shop.expect_outbox("published 2").await;
    let mut ids = sorted_ids(&shop, &second).await;
    ids.retain(|id| !id.is_empty());
    assert_eq!(ids, ["default:note:1", "default:note:2"]);
}

#[tokio::test]
async fn a_queue_that_is_unbound_just_before_each_message_misses_none() {
    let shop = Shop::open().await;
    let second = add_second_queue(&shop);
    let _relay = shop.relay().await;
    let channel = shop.broker().await.channel().await;
    for number in 1..=9 {
        let queue = second.as_str().into();
        let exchange = shop.name.as_str().into();
        let unbind = channel.queue_unbind(queue, exchange, "*.note".into(), table(&[]));
        unbind.await.unwrap();
        shop.enqueue(number, number, "null").await;
        shop.expect_outbox(&format!("published {number}")).await;
    }
    let expected: Vec<String> = (1..=9).map(|n| format!("default:note:{n}")).collect();
    assert_eq!(sorted_ids(&shop, &second).await, expected);
}

#[tokio::test]
async fn a_queue_deleted_under_a_running_relay_gets_what_it_missed() {
    let mut shop = Shop::open().await;
    let second = add_second_queue(&shop);
    use_role(&mut shop, "relay").await;
    let relay = shop.relay().await;
    shop.broker().await.delete_queue(&second).await;
    shop.enqueue(1, 50, "(n % 3)::text").await;
    relay.says("the queue is missing").await;
    shop.expect(OWED, "0").await;
    shop.expect_outbox("published 50").await;
    let mut ids = sorted_ids(&shop, &second).await;
    ids.dedup();
    assert_eq!(ids.len(), 50);
}

#[tokio::test]
async fn three_relays_that_start_refill_a_queue_once_and_with_its_own_rows_that_it_may_have_held() {
    let shop = Shop::open().await;
    let second = add_second_queue(&shop);
    shop.relay().await.terminate().await;
    shop.broker().await.delete_queue(&second).await;
    shop.sql("update shiponce.queues set held_since = now() - interval '1 day'")
        .await;
    shop.enqueue(9001, 9005, "null").await;
    publish_elsewhere(&shop, "now() - interval '2 days'").await;
    shop.enqueue(1, 2500, "null").await;
    shop.sql("select shiponce.enqueue('mail', 'not-bound', '{}')")
        .await;
    publish_elsewhere(&shop, "now() - interval '23 hours'").await;
    shop.enqueue(9006, 9010, "null").await;
    publish_elsewhere(&shop, "now() - interval '22 hours'").await;

    let _relays = join_all((0..3).map(|_| shop.relay())).await;
    shop.expect(OWED, "0").await;
    shop.expect_outbox("published 2511").await;
    let mut expected: Vec<String> = (1..=2500)
        .chain(9006..=9010)
        .map(|n| format!("default:note:{n}"))
        .collect();
    expected.sort();
    assert_eq!(sorted_ids(&shop, &second).await, expected);
    assert_eq!(sorted_ids(&shop, &shop.name).await, expected);
}

#[tokio::test]
async fn a_refill_waits_for_a_batch_in_flight_and_outlives_its_relay() {
    let shop = Shop::open().await;
    let second = add_second_queue(&shop);
    let mut first = shop.relay().await;
    let mut batch = shop.session().await;
    batch
        .sql(
            "begin; select pg_advisory_xact_lock_shared(hashtext('shiponce.batches'));
             select shiponce.enqueue('note', 'in-flight', '{}')",
        )
        .await;
    let broker = shop.broker().await;
    broker.delete_queue(&second).await;
    first.says("lock timeout").await;
    first.kill();
    assert_eq!(broker.depth(&second).await, Some(0));
    batch
        .sql("update shiponce.fulfilment_outbox set state = 'published', published_at = clock_timestamp(); commit")
        .await;

    let _next = shop.relay().await;
    shop.expect(OWED, "0").await;
    shop.expect_outbox("published 1").await;
    assert_eq!(sorted_ids(&shop, &second).await, ["default:note:in-flight"]);
}

#[tokio::test]
async fn a_refill_goes_back_to_when_the_queue_was_last_proved_empty() {
    let mut shop = Shop::open().await;
    let second = add_second_queue(&shop);
    shop.relay().await.terminate().await;
    shop.enqueue(1, 1, "null").await;
    publish_elsewhere(&shop, "now()").await;

    // Both queues are counted as empty, but this user cannot ask the second's leader.
    let (user, ours) = (shop.name.clone(), format!("^{}", shop.name));
    let readable = format!("{ours}(?!.second$)");
    control_shared_broker(&["add_user", &user, "secret"]).await;
    control_shared_broker(&["set_permissions", &user, &ours, &ours, &readable]).await;
    let url = shop
        .amqp_url
        .replace("guest:guest", &format!("{user}:secret"));
    shop.env = vec![("AMQP_URL", url)];
    shop.sql("update shiponce.queues set counted_at = now() - interval '1 minute'")
        .await;
    let mut relay = shop.relay().await;
    shop.expect(
        "select bool_and(counted_at > now() - interval '1 minute') from shiponce.queues",
        "t",
    )
    .await;
    relay.terminate().await;
    let proved = "select name from shiponce.queues where held_since > (select published_at from shiponce.fulfilment_outbox)";
    assert_eq!(shop.sql(proved).await, shop.name);

    shop.env.clear();
    shop.broker().await.delete_queue(&second).await;
    let relay = shop.relay().await;
    relay.says("sending again").await;
    shop.expect(OWED, "0").await;
    shop.expect_outbox("published 1").await;
    assert_eq!(sorted_ids(&shop, &second).await, ["default:note:1"]);
}

#[tokio::test]
async fn a_new_queue_gets_nothing_old() {
    let shop = Shop::open().await;
    let mut first = shop.relay().await;
    shop.enqueue(1, 3, "null").await;
    shop.expect_outbox("published 3").await;
    first.terminate().await;
    let second = add_second_queue(&shop);
    let _relay = shop.relay().await;
    shop.enqueue(4, 4, "null").await;
    shop.expect_outbox("published 4").await;
    assert_eq!(sorted_ids(&shop, &second).await, ["default:note:4"]);
}

#[tokio::test]
async fn an_alternate_exchange_and_old_queues_are_used_as_they_are_with_warnings() {
    let shop = Shop::open().await;
    let broker = shop.broker().await;
    let channel = broker.channel().await;
    let durable = ExchangeDeclareOptions {
        durable: true,
        ..Default::default()
    };
    let alternate = table(&[("alternate-exchange", text("elsewhere"))]);
    channel
        .exchange_declare(
            shop.name.as_str().into(),
            ExchangeKind::Topic,
            durable,
            alternate,
        )
        .await
        .unwrap();
    let dead = format!("{}.dead", shop.name);
    let quorum = table(&[("x-queue-type", text("quorum"))]);
    let through_default = table(&[
        ("x-queue-type", text("quorum")),
        ("x-dead-letter-exchange", text("")),
        ("x-dead-letter-routing-key", text(&dead)),
    ]);
    let unused = format!("{}.unused", shop.name);
    broker.declare(&unused, &dead, "none", quorum).await;
    broker
        .declare(&unused, &shop.name, "none", through_default)
        .await;

    let relay = shop.relay().await;
    relay.says("hides missing queues").await;
    shop.enqueue(1, 2, "'k'").await;
    shop.expect_outbox("published 2").await;
    refuse_one(&shop, &shop.name, false).await;
    expect_dead_letters(&shop, 1).await;
    assert_eq!(shop.delivered_ids().await, ["default:note:2"]);
    let said = shop.cli("doctor").await.out;
    for words in [
        "hides missing queues",
        "bindings cannot be read",
        &format!("rabbitmqctl set_policy --apply-to queues '{dead}'"),
    ] {
        assert!(said.contains(words), "{words}: {said}");
    }
}

#[tokio::test]
async fn a_user_limited_to_our_names_suffices_and_a_missing_right_is_named() {
    let mut shop = Shop::open().await;
    let user = shop.name.clone();
    let ours = format!("^{}", shop.name);
    control_shared_broker(&["add_user", &user, "secret"]).await;
    control_shared_broker(&["set_permissions", &user, &ours, &ours, "^$"]).await;
    let url = shop
        .amqp_url
        .replace("guest:guest", &format!("{user}:secret"));
    shop.env = vec![("AMQP_URL", url)];
    let relay = shop.spawn_relay();
    relay
        .says(&format!("`read` on the exchange {}.dead", shop.name))
        .await;

    control_shared_broker(&["set_permissions", &user, &ours, &ours, &ours]).await;
    shop.enqueue(1, 1, "null").await;
    shop.expect_outbox("published 1").await;
    // It would move the dead letter into Postgres.
    drop(relay);
    refuse_one(&shop, &shop.name, false).await;
    let dead = format!("{}.dead", shop.name);
    for _ in 0..25 {
        refuse_one(&shop, &dead, true).await;
    }
    assert_eq!(sorted_ids(&shop, &dead).await, ["default:note:1"]);
    let said = shop.cli("doctor").await.out;
    assert!(said.contains("has the exchange"), "{said}");
    assert!(!said.contains("set_p"), "{said}");
}

#[tokio::test]
async fn a_queue_that_cannot_be_used_stops_only_its_own_routes() {
    let shop = Shop::open().await;
    // The broker reserves names that begin so, and will never declare this one.
    let queues = format!(
        "[[queue]]\nname = 'amq.{0}'\nbind = ['*.mail']\n[[queue]]\nname = '{0}.second'\nbind = ['*.note']",
        shop.name
    );
    shop.configure(&queues, &["#"]);
    shop.sql("select shiponce.enqueue('mail', '1', '1')").await;
    shop.enqueue(1, 2, "null").await;
    let relay = shop.relay().await;
    relay.says("cannot look after the queues").await;
    shop.expect_outbox("pending 1, published 2").await;
    let ids = sorted_ids(&shop, &format!("{}.second", shop.name)).await;
    assert_eq!(ids, ["default:note:1", "default:note:2"]);
}
