//! The broker goes away, goes silent or blocks, and relays die.

use shiponce_tests::{
    scratch,
    servers::{RabbitMq, certificates, control_shared_broker, free_port},
};

use crate::prelude::*;

/// Whatever is started from now on reaches the broker through the proxy.
async fn use_broker_proxy(shop: &mut Shop) -> Proxy {
    let proxy = Proxy::to(&shop.amqp_url).await;
    shop.env = vec![("AMQP_URL", proxy.url(&shop.amqp_url))];
    proxy
}

#[tokio::test]
async fn with_the_broker_down_webhooks_get_200_and_drain_later() {
    let mut shop = Shop::open().await;
    let proxy = use_broker_proxy(&mut shop).await;
    proxy.set(Fault::Cut);
    let receiver = shop.receiver().await;
    let relay = shop.spawn_relay();
    shop.register("o").await;
    assert_eq!(receiver.send(Razorpay, Captured, "o").await, "applied");
    relay.says("cannot use the broker").await;
    assert_eq!(
        (
            receiver.ops("/readyz").await.status,
            relay.ops("/readyz").await.status
        ),
        (200, 503)
    );
    proxy.set(Fault::None);
    assert_eq!(shop.delivered_ids().await, ["default:order.paid:o"]);
}

#[tokio::test]
async fn a_confirm_that_never_comes_brings_the_same_message_again() {
    let mut shop = Shop::open().await;
    let proxy = use_broker_proxy(&mut shop).await;
    let _relay = shop.relay().await;
    proxy.set(Fault::LoseReplyTo {
        request: proxy::PUBLISH,
        cuts: false,
    });
    shop.enqueue(1, 2, "'k'").await;
    let messages = shop.delivered().await;
    assert_eq!(
        messages
            .iter()
            .map(|message| &message.id[8..])
            .collect::<Vec<_>>(),
        ["note:1", "note:1", "note:2"]
    );
    assert_eq!((distinct_in_order(&messages), proxy.connections()), (2, 2));
}

#[tokio::test]
async fn a_broker_that_never_shakes_hands_gives_way_to_the_next_url() {
    let mut shop = Shop::open().await;
    let proxy = Proxy::to(&shop.amqp_url).await;
    proxy.set(Fault::Swallow);
    shop.env = vec![(
        "AMQP_URL",
        format!("{},{}/", proxy.url(&shop.amqp_url), shop.amqp_url),
    )];
    shop.enqueue(1, 3, "null").await;
    let relay = shop.relay().await;
    assert_eq!((shop.delivered().await.len(), proxy.connections()), (3, 1));
    assert!(relay.log().contains("did not answer") && !relay.log().contains("guest"));
}

#[tokio::test]
async fn the_rows_of_a_killed_or_frozen_relay_are_taken_over_in_order() {
    for signal in [Signal::SIGKILL, Signal::SIGSTOP] {
        let mut shop = Shop::open().await;
        let proxy = use_broker_proxy(&mut shop).await;
        shop.enqueue(1, 20, "(n % 2)::text").await;
        proxy.set(Fault::LoseReplyTo {
            request: proxy::PUBLISH,
            cuts: false,
        });
        let first = shop.relay().await;
        wait::until_eq("it has published and not committed", 1, async || {
            proxy.lost_replies()
        })
        .await;
        first.signal(signal);
        let _second = shop.relay().await;
        shop.enqueue(21, 30, "(n % 3)::text").await;
        assert_eq!(distinct_in_order(&shop.delivered().await), 30);
    }
}

#[tokio::test]
async fn an_alarm_is_reported_and_waited_out_with_no_pile_of_duplicates() {
    let rabbitmq = RabbitMq::start(1, &[]).await;
    let shop = Shop::on(&from_runner("DATABASE_URL"), &rabbitmq.url()).await;
    let receiver = shop.receiver().await;
    let mut relays = [shop.relay().await, shop.relay().await];
    rabbitmq.nodes[0]
        .control(&["set_vm_memory_high_watermark", "0.000001"])
        .await;
    shop.enqueue(1, 2000, "(n / 2)::text").await;
    for relay in &relays {
        wait::until_eq("it says so", Some(1.0), async || {
            relay.metric("shiponce_broker_blocked").await
        })
        .await;
    }
    assert!(relays[0].ops("/readyz").await.text.contains("blocked"));
    shop.register("o").await;
    assert_eq!(receiver.send(Razorpay, Captured, "o").await, "applied");
    assert_eq!(relays[0].terminate().await, Some(0));
    // Longer than every deadline that an alarm must not trip.
    let held_long = "select count(*) > 0 from pg_stat_activity where datname = current_database() \
        and xact_start < now() - interval '35 s'";
    shop.expect(held_long, "t").await;

    rabbitmq.nodes[0]
        .control(&["set_vm_memory_high_watermark", "0.4"])
        .await;
    let messages = shop.delivered().await;
    assert_eq!(distinct_in_order(&messages), 2001);
    assert!(messages.len() < 2300, "{}", messages.len());
    assert_eq!(
        relays[1].log().matches("connected to the broker").count(),
        1
    );
}

#[tokio::test]
async fn a_crash_of_the_broker_under_load_kills_no_row() {
    crash_the_broker_under_load(1).await;
}

#[tokio::test]
#[ignore = "./tests/run slow"]
async fn ten_crashes_of_the_broker_under_load_kill_no_row() {
    crash_the_broker_under_load(10).await;
}

async fn crash_the_broker_under_load(rounds: u32) {
    let mut rabbitmq = RabbitMq::start(1, &[]).await;
    let shop = Shop::on(&from_runner("DATABASE_URL"), &rabbitmq.url()).await;
    let _relays = [shop.relay().await, shop.relay().await];
    rabbitmq.nodes[0].save_queues().await;
    for round in 0..rounds {
        shop.enqueue(round * 1000, round * 1000 + 999, "(n % 20)::text")
            .await;
        shop.expect(
            &format!(
                "select count(*) > {} from shiponce.fulfilment_outbox where state = 'published'",
                round * 1000
            ),
            "t",
        )
        .await;
        shop.enqueue(
            100_000 + round * 500,
            100_499 + round * 500,
            "(n % 20)::text",
        )
        .await;
        rabbitmq.nodes[0].restart().await;
    }
    let written = rounds as usize * 1500;
    assert_eq!(distinct_in_order(&shop.delivered().await), written);
    shop.expect_outbox(&format!("published {written}")).await;
}

#[tokio::test]
async fn amqps_works_and_checks_the_certificate() {
    let folder = scratch();
    let port = free_port();
    certificates(folder.path()).await;
    let file = |name| folder.path().join(name).display().to_string();
    let settings = [
        format!("listeners.ssl.1 = 127.0.0.1:{port}"),
        format!("ssl_options.certfile = {}", file("server.pem")),
        format!("ssl_options.keyfile = {}", file("server.key")),
        "ssl_options.verify = verify_none".to_owned(),
    ];
    let rabbitmq = RabbitMq::start(1, &settings.each_ref().map(String::as_str)).await;
    let mut shop = Shop::on(&from_runner("DATABASE_URL"), &rabbitmq.url()).await;
    shop.enqueue(1, 3, "null").await;
    shop.env = vec![("AMQP_URL", format!("amqps://guest:guest@localhost:{port}"))];
    shop.spawn_relay().says("UnknownIssuer").await;
    shop.env.push(("SSL_CERT_FILE", file("ca.pem")));
    let _relay = shop.relay().await;
    assert_eq!(shop.delivered().await.len(), 3);
}

#[tokio::test]
async fn a_queue_that_withholds_its_confirms_holds_up_no_other() {
    let shop = Shop::open().await;
    let stuck = format!("{}.stuck", shop.name);
    shop.configure("", &["*.note"]);
    shop.broker()
        .await
        .declare(&shop.name, &stuck, "*.mail", Default::default())
        .await;
    let tell_its_process = async |action: &str| {
        let erlang = format!(
            r#"{{ok, Q}} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<"{stuck}">>)),
               sys:{action}(amqqueue:get_pid(Q))."#
        );
        control_shared_broker(&["eval", &erlang]).await;
    };
    tell_its_process("suspend").await;
    shop.sql(
        "select count(shiponce.enqueue(case n % 10 when 0 then 'mail' else 'note' end, n::text, '1')) \
         from generate_series(1, 300) n",
    )
    .await;
    let _relay = shop.relay().await;
    shop.expect_outbox("pending 30, published 270").await;
    tell_its_process("resume").await;
    shop.expect_outbox("published 300").await;
}

#[tokio::test]
#[ignore = "./tests/run slow"]
async fn a_queue_that_had_no_leader_for_a_while_is_refilled_whole() {
    let mut rabbitmq = RabbitMq::start(3, &[]).await;
    let mut shop = Shop::on(&from_runner("DATABASE_URL"), &rabbitmq.url()).await;
    // The first node declares the queue, and so leads it.
    let mut first = shop.relay().await;
    shop.enqueue(1, 5, "null").await;
    shop.expect("select messages from shiponce.queues", "5")
        .await;
    first.terminate().await;
    shop.amqp_url = rabbitmq.nodes[1].url();
    let relay = shop.relay().await;

    for place in [2, 0] {
        rabbitmq.nodes[place].process.kill();
    }
    wait::until("the relay has counted the queue", async || {
        relay.log().contains("cannot look after the queues")
            || shop.sql("select messages from shiponce.queues").await == "0"
    })
    .await;
    for place in [0, 2] {
        rabbitmq.nodes[place].restart().await;
    }
    shop.expect(
        "select messages = 5 and counted_at > now() - interval '3 seconds' from shiponce.queues",
        "t",
    )
    .await;
    shop.broker().await.delete_queue(&shop.name).await;
    relay.says("sending again").await;
    assert_eq!(shop.delivered().await.len(), 5);
}
