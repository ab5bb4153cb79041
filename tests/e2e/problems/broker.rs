//! Trouble at the broker, with the default settings.

use shiponce_tests::{
    broker::table,
    servers::{RabbitMq, control_shared_broker},
};

use super::{expect_found, kinds, pass, pay};
use crate::prelude::*;

const MARK_PAID: &str =
    "select count(shiponce.register_order('o' || n, 1, 'INR')) from generate_series(1, 500) n;
    select count(shiponce.mark_paid('o' || n, 'cash')) from generate_series(1, 500) n";

/// A vhost of the shop's own, where the default names are free.
async fn own_vhost(shop: &Shop, suffix: &str) -> String {
    let vhost = format!("{}{suffix}", shop.name);
    control_shared_broker(&["add_vhost", &vhost]).await;
    control_shared_broker(&["set_permissions", "-p", &vhost, "guest", ".*", ".*", ".*"]).await;
    format!("{}/{vhost}", from_runner("AMQP_URL"))
}

async fn expect_depth(shop: &Shop, queue: &str, depth: u32) {
    let broker = shop.broker().await;
    wait::until_eq(queue, Some(depth), async || broker.depth(queue).await).await;
}

#[tokio::test]
async fn what_waited_in_a_deleted_queue_or_a_replaced_broker_is_sent_again() {
    let (mut shop, _receiver) = shop_with_receiver().await;
    let (empty, proxy) = tokio::join!(RabbitMq::start(1, &[]), Proxy::to(&shop.amqp_url));
    shop.env = vec![("AMQP_URL", proxy.url(&shop.amqp_url))];
    let _relay = shop.relay().await;
    shop.sql(MARK_PAID).await;
    shop.expect("select messages from shiponce.queues", "500")
        .await;
    pass(&shop, "3 hours").await;

    shop.broker().await.delete_queue(&shop.name).await;
    expect_depth(&shop, &shop.name, 500).await;
    shop.expect_outbox("published 500").await;

    proxy.set(Fault::Cut);
    expect_found(&shop, "broker_unreachable", 1).await;
    assert_eq!(shop.json("status").await["queues"][0]["name"], shop.name);
    // A consumer comes back first, and declares its queue.
    shop.amqp_url = empty.url();
    shop.broker()
        .await
        .declare(&shop.name, &shop.name, "#", table(&[]))
        .await;
    proxy.aim(&empty.url());
    proxy.set(Fault::None);
    expect_depth(&shop, &shop.name, 500).await;
    assert_eq!(distinct_in_order(&shop.delivered().await), 500);
    expect_found(&shop, "broker_unreachable", 0).await;
    expect_found(&shop, "restored", 0).await;
}

#[tokio::test]
async fn a_refill_leaves_out_what_is_known_to_have_left_the_queue() {
    let shop = Shop::open().await;
    let _relay = shop.relay().await;
    shop.enqueue(1, 2, "null").await;
    shop.delivered().await;
    shop.expect("select held_since > (select max(published_at) from shiponce.fulfilment_outbox) from shiponce.queues", "t").await;
    shop.enqueue(3, 4, "null").await;
    shop.expect_outbox("published 4").await;
    shop.sql(&format!(
        "select shiponce.acknowledge('{}', 'default:note:3')",
        shop.name
    ))
    .await;
    shop.broker().await.delete_queue(&shop.name).await;
    expect_depth(&shop, &shop.name, 1).await;
    assert_eq!(shop.delivered_ids().await, ["default:note:4"]);
}

#[tokio::test]
async fn a_queue_that_is_unbound_beside_a_strangers_catch_all_misses_nothing() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.configure(&Stripe.endpoint(""), &["*.order.paid"]);
    let _relay = shop.relay().await;
    let broker = shop.broker().await;
    broker
        .declare(&shop.name, &format!("{}.audit", shop.name), "#", table(&[]))
        .await;
    let channel = broker.channel().await;
    for number in 1..=5 {
        let name = shop.name.as_str();
        channel
            .queue_unbind(name.into(), name.into(), "*.order.paid".into(), table(&[]))
            .await
            .unwrap();
        pay(&shop, &receiver, &format!("o{number}")).await;
        shop.expect_outbox(&format!("published {number}")).await;
    }
    assert_eq!(shop.delivered().await.len(), 5);
}

#[tokio::test]
async fn by_default_a_third_queue_takes_a_revocation_and_needs_a_consumer_only_for_that() {
    let mut shop = Shop::open().await;
    shop.amqp_url = own_vhost(&shop, "").await;
    shop.write("shiponce.toml", Stripe.endpoint(""));
    let (receiver, _relay) = tokio::join!(shop.receiver(), shop.relay());
    pay(&shop, &receiver, "o").await;
    receiver
        .deliver(&Stripe.event(Refund, "o").case("part").of(100).webhook())
        .await;
    shop.register("short").await;
    receiver
        .deliver(&Stripe.event(Captured, "short").of(1).webhook())
        .await;
    let held = "select string_agg(name || ' ' || messages || ' ' || (unconsumed_since is not null), ', ' order by name) from shiponce.queues";
    shop.expect(
        held,
        "shiponce.accounts 1 false, shiponce.fulfilment 1 true, shiponce.review 1 false",
    )
    .await;

    shop.cli("orders revoke o --note fraud").await.ok();
    expect_found(&shop, "no_consumer", 2).await;
    pass(&shop, "2 minutes").await;
    expect_problems(
        &shop,
        "no_consumer",
        &["shiponce.fulfilment", "shiponce.accounts"],
    )
    .await;
    let broker = shop.broker().await;
    let types = broker
        .take_all("shiponce.accounts")
        .await
        .into_iter()
        .map(|message| message.routing_key);
    assert_eq!(
        tally(types),
        "default.order.refunded 1, default.refund.succeeded 1"
    );
    assert_eq!(broker.take_all("shiponce.fulfilment").await.len(), 1);
    expect_problems(&shop, "no_consumer", &[]).await;
}

#[tokio::test]
async fn a_revocation_that_no_queue_takes_is_listed_until_its_remedy() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.configure(&Stripe.endpoint(""), &["*.order.paid"]);
    let relay = shop.relay().await;
    pay(&shop, &receiver, "o").await;
    receiver.send(Stripe, Refund, "o").await;
    shop.expect_outbox("published 1, unrouted 2").await;
    assert_eq!(kinds(&shop).await, "unrouted 1");

    drop(relay);
    shop.configure(&Stripe.endpoint(""), &["*.order.*"]);
    let _relay = shop.relay().await;
    shop.run_remedy(&shop.json("problems").await["items"][0])
        .await;
    shop.expect_outbox("published 2, unrouted 1").await;
    expect_problems(&shop, "unrouted", &[]).await;
}

#[tokio::test]
async fn a_relay_with_another_exchange_or_vhost_publishes_nothing_until_the_first_has_gone() {
    let mut shop = Shop::open().await;
    use_role(&mut shop, "relay").await;
    let mut first = shop.relay().await;
    let (name, settings) = (shop.name.clone(), shop.read("shiponce.toml"));
    shop.write(
        "other.toml",
        settings.replace(&name, &format!("{name}.other")),
    );
    let elsewhere = own_vhost(&shop, "-other").await;
    let mut strays = Vec::new();
    for setting in [
        ("AMQP_URL", elsewhere.clone()),
        ("SHIPONCE_CONFIG", "other.toml".to_owned()),
    ] {
        shop.env.push(setting);
        strays.push(shop.spawn_relay());
        shop.env.pop();
    }
    shop.env.clear();
    expect_found(&shop, "wrong_destination", 2).await;
    assert_eq!(strays[0].ops("/readyz").await.status, 503);
    shop.enqueue(1, 200, "null").await;
    shop.expect_outbox("published 200").await;
    expect_depth(&shop, &name, 200).await;

    // As when the first of a cluster's nodes has come back as a broker of its own.
    shop.env = vec![("AMQP_URL", format!("{elsewhere},{}", shop.amqp_url))];
    let mut with_both = shop.spawn_relay();
    shop.env.clear();
    with_both.says("this one is not of that cluster").await;
    with_both.says("connected to the broker").await;
    let version = "select version from shiponce.destination";
    assert_eq!(shop.sql(version).await, "1");
    with_both.terminate().await;

    strays.remove(0);
    first.terminate().await;
    strays[0].says("connected to the broker").await;
    shop.enqueue(201, 201, "null").await;
    shop.expect_outbox("published 201").await;
    let moved = shop.broker().await.take_all(&format!("{name}.other")).await;
    assert_eq!(moved.len(), 1, "a queue of a new name gets nothing old");
    expect_found(&shop, "wrong_destination", 0).await;
}

#[tokio::test]
async fn a_dead_letter_is_kept_whole_in_postgres_and_admin_redrives_it_with_no_broker() {
    let (mut shop, receiver) = shop_with_receiver().await;
    let name = shop.name.clone();
    use_role(&mut shop, "relay").await;
    let relay = shop.relay().await;
    shop.env.clear();
    shop.sql(
        r#"select shiponce.register_order('o', 50000, 'INR', '{"email": "asha@example.com"}')"#,
    )
    .await;
    receiver.send(Stripe, Captured, "o").await;
    let broker = shop.broker().await;
    broker.reject(&name, 1).await;
    broker
        .publish(&name, b"a stranger's, for asha@example.com")
        .await;
    broker.reject(&name, 1).await;
    shop.expect("select count(*) from shiponce.dead_letters", "2")
        .await;
    expect_depth(&shop, &format!("{name}.dead"), 0).await;
    drop(relay);
    shop.env = vec![("AMQP_URL", String::new())];
    pass(&shop, "100 days").await;
    assert_eq!(shop.json("status").await["dead_letters"], 2);
    assert!(shop.cli("orders show o").await.ok().contains("dead letter"));

    let erased = shop.cli("erase --containing asha@example.com").await.ok();
    assert!(erased.contains("a dead letter"), "{erased}");
    let problems = expect_problems(
        &shop,
        "dead_letter",
        &[&format!("{name}/default:order.paid:o")],
    )
    .await;
    shop.cli("prune --archive archive").await.ok();
    shop.run_remedy(&problems[0]).await;
    expect_found(&shop, "dead_letter", 1).await;

    shop.env.clear();
    let _relay = shop.relay().await;
    expect_found(&shop, "dead_letter", 0).await;
    shop.cli("prune --archive archive").await.ok();
    let back = shop.delivered().await;
    let stored = shop
        .sql("select body from shiponce.fulfilment_outbox")
        .await;
    assert_eq!((back.len(), &back[0].bytes[..]), (1, stored.as_bytes()));
    assert_eq!(back[0].id, "default:order.paid:o");
    assert_eq!(
        shop.sql(&format!(
            "select shiponce.acknowledge('{name}', '{}')",
            back[0].id
        ))
        .await,
        "t"
    );
}

#[tokio::test]
async fn a_dead_letter_queue_with_a_consumer_of_its_own_is_left_alone() {
    let shop = Shop::open().await;
    let _relay = shop.relay().await;
    let broker = shop.broker().await;
    let channel = broker.channel().await;
    channel.basic_qos(1, Default::default()).await.unwrap();
    let dead = format!("{}.dead", shop.name);
    let _consumer = channel
        .basic_consume(
            dead.as_str().into(),
            "".into(),
            Default::default(),
            table(&[]),
        )
        .await
        .unwrap();
    shop.enqueue(1, 3, "null").await;
    broker.reject(&shop.name, 3).await;
    shop.expect("select dead_letters from shiponce.queues", "2")
        .await;
    assert_eq!(
        shop.json(&format!("queues dead {}", shop.name)).await["total"],
        0
    );
    assert_eq!(broker.depth(&dead).await, Some(2));
}

#[tokio::test]
async fn a_relay_or_deliver_that_cannot_write_is_not_ready() {
    let endpoint = Mock::accepting().await;
    let shop = Shop::open().await;
    shop.configure_queue(
        "",
        &["#"],
        &format!("deliver_to = '{}'\nsecrets = ['{SECRET}']", endpoint.url),
    );
    let (relay, deliver) = (shop.relay().await, shop.spawn_deliver());
    let full = "raise 'no space' using errcode = '53100'";
    let writes = [
        "before insert on shiponce.settled_messages",
        "before insert on shiponce.acknowledgements",
    ];
    for (number, (process, write)) in (1..).zip([&relay, &deliver].into_iter().zip(writes)) {
        let expect_ready = async |status: u16| {
            wait::until_eq("/readyz", status, async || {
                process.ops("/readyz").await.status
            })
            .await
        };
        expect_ready(200).await;
        add_trigger(&shop, write, full).await;
        shop.enqueue(number, number, "null").await;
        expect_ready(503).await;
        expect_found(&shop, "cannot_write", 1).await;
        shop.sql("drop function shop_trigger cascade").await;
        expect_ready(200).await;
    }
}
