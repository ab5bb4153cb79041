//! What many routes cost, against one: flowing, and parked.

use std::time::{Duration, Instant};

use shiponce_tests::{broker::table, shop::Shop};
use tokio::time::sleep;

use crate::{baselines::close, cpu::share_of_a_core, figures::Run, relay};

const ROUTES: u32 = 50_000;
const ROUTING_KEYS: u32 = 100_000;

async fn write(shop: &Shop, routes: u32) {
    shop.sql(&format!(
        "select shiponce.enqueue_many(jsonb_agg(jsonb_build_object(
             'event_type', 'mail.' || n % {routes}, 'dedupe_key', n::text, 'payload', repeat('x', 355))))
         from generate_series(1, {ROUTES}) n"
    ))
    .await;
    shop.sql("vacuum analyze").await;
}

pub async fn measure(run: &mut Run) {
    let one = run.note("routes: buffers for a row on one route", buffers(1).await);
    run.note(
        "routes: the same over 50,000 routes / one",
        buffers(ROUTES).await / one,
    );
    let one = run.note(
        "routes: publish with one routing key, rows/s",
        publish(1).await,
    );
    run.note(
        "routes: the same with 100,000 / one",
        publish(ROUTING_KEYS).await / one,
    );
    parked(run).await;
}

async fn buffers(routes: u32) -> f64 {
    let shop = relay::open().await;
    write(&shop, routes).await;
    shop.sql("select pg_stat_force_next_flush()").await;
    shop.sql("select pg_stat_reset()").await;
    let (_, mut relays) = relay::time(&shop, ROUTES, 1).await;
    relays[0].terminate().await;
    sleep(Duration::from_secs(1)).await;
    let read = "select sum(heap_blks_hit + heap_blks_read + coalesce(idx_blks_hit + idx_blks_read, 0)) from pg_statio_user_tables";
    let read: f64 = shop.sql(read).await.parse().unwrap();
    relay::finish(&shop, ROUTES).await;
    close(shop).await;
    read / f64::from(ROUTES)
}

/// Through a topic exchange of the shop's own, to the same queue.
async fn publish(keys: u32) -> f64 {
    let shop = relay::open().await;
    let exchange = format!("{}-own", shop.name);
    shop.write(
        "shiponce.toml",
        format!("{}publish_to = ['{exchange}']", shop.read("shiponce.toml")),
    );
    let broker = shop.broker().await;
    broker
        .declare(&exchange, &exchange, "none", table(&[]))
        .await;
    let channel = broker.channel().await;
    let binding = channel.queue_bind(
        shop.name.as_str().into(),
        exchange.as_str().into(),
        "#".into(),
        Default::default(),
        table(&[]),
    );
    binding.await.unwrap();
    shop.sql(&format!(
        "select count(shiponce.publish('{exchange}', 'key.' || n % {keys}, repeat('x', 600), n::text)) from generate_series(1, {ROUTING_KEYS}) n"
    ))
    .await;
    shop.sql("vacuum analyze").await;
    let (rate, relays) = relay::time(&shop, ROUTING_KEYS, 1).await;
    relay::finish(&shop, ROUTING_KEYS).await;
    drop(relays);
    close(shop).await;
    rate
}

async fn parked(run: &mut Run) {
    let shop = Shop::open().await;
    shop.configure("", &["*.note"]);
    write(&shop, ROUTES).await;
    let relay = shop.relay().await;
    shop.expect(
        "select count(*) from shiponce.unsent_messages where place >= 0",
        "0",
    )
    .await;
    sleep(Duration::from_secs(15)).await;
    let logged = relay.log().len();
    run.note(
        "routes: 50,000 parked, % of a core",
        share_of_a_core(&shop, &relay).await,
    );
    run.note(
        "routes: 50,000 parked, log in those 10 s, bytes",
        (relay.log().len() - logged) as f64,
    );

    let (broker, started) = (shop.broker().await, Instant::now());
    shop.enqueue(1, 1, "null").await;
    while broker.depth(&shop.name).await != Some(1) {
        assert!(
            started.elapsed() < Duration::from_secs(60),
            "the message has not come"
        );
    }
    run.note(
        "routes: a new message beside them, ms",
        started.elapsed().as_secs_f64() * 1000.0,
    );
    drop(relay);
    close(shop).await;
}
