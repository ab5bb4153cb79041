//! What the broker and Postgres can do with nothing in the way.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use lapin::{BasicProperties, options::BasicPublishOptions};
use shiponce_tests::{
    broker::{Broker, table, text},
    process::Ran,
    shop::Shop,
    sql::sql,
};
use tokio::time::sleep;

/// Frees the broker's memory and Postgres's buffers, and leaves the disk quiet, for the next measure.
pub async fn close(shop: Shop) {
    // RabbitMQ 3.10's log writer crashes if a queue is deleted while it trims that queue's files.
    sleep(Duration::from_secs(3)).await;
    let broker = shop.broker().await;
    for queue in [shop.name.clone(), format!("{}.dead", shop.name)] {
        broker.delete_queue(&queue).await;
    }
    sql(
        &shiponce_tests::from_runner("DATABASE_URL"),
        &format!("drop database {} with (force)", shop.name),
    )
    .await;
    Ran::of(shop.program("sync".into())).await.ok();
}

/// Persistent, mandatory messages of 600 bytes a second, with the properties that a relay sets, into a quorum queue.
pub async fn broker_alone(messages: usize, in_flight: usize) -> f64 {
    broker_alone_at(
        &shiponce_tests::from_runner("AMQP_URL"),
        messages,
        in_flight,
    )
    .await
}

pub async fn broker_alone_at(url: &str, messages: usize, in_flight: usize) -> f64 {
    let shop = Shop::open().await;
    let broker = Broker::connect(url).await;
    broker
        .declare(
            &shop.name,
            &shop.name,
            "#",
            table(&[("x-queue-type", text("quorum"))]),
        )
        .await;
    let channel = broker.channel().await;
    channel.confirm_select(Default::default()).await.unwrap();
    let publish = async |number: usize| {
        let properties = BasicProperties::default()
            .with_delivery_mode(2)
            .with_message_id(format!("default:note:{number}").into())
            .with_type("note".into())
            .with_content_type("application/cloudevents+json".into())
            .with_headers(table(&[(
                "partitionkey",
                text(&format!("app:{}", number / 2)),
            )]));
        let mandatory = BasicPublishOptions {
            mandatory: true,
            immediate: false,
        };
        let confirm = channel.basic_publish(
            shop.name.as_str().into(),
            "default.note".into(),
            mandatory,
            &[b'x'; 600],
            properties,
        );
        assert!(confirm.await.unwrap().await.unwrap().is_ack());
    };
    let started = Instant::now();
    stream::iter(0..messages)
        .for_each_concurrent(in_flight, publish)
        .await;
    let rate = messages as f64 / started.elapsed().as_secs_f64();
    close(shop).await;
    rate
}

/// Transactions a second of the bare pattern: a receipt, a locked and updated order, an outbox row.
pub async fn pgbench() -> f64 {
    let shop = Shop::open().await;
    shop.sql(
        "create table receipts (event_id text primary key, body bytea not null, received_at timestamptz default now());
         create table orders (id int primary key, status text not null);
         create table outbox (id bigserial primary key, dedupe_key text unique, state text default 'pending', body text);
         create index on outbox (id) where state = 'pending';
         insert into orders select generate_series(1, 200000), 'pending'; analyze orders; checkpoint",
    )
    .await;
    shop.write(
        "pattern.sql",
        "\\set event random(1, 1000000000000000)\n\\set order random(1, 200000)\nbegin;
         insert into receipts values (:event, convert_to(repeat('x', 600), 'UTF8')) on conflict do nothing;
         select status from orders where id = :order for update;
         update orders set status = 'paid' where id = :order;
         insert into outbox (dedupe_key, body) values (:event, repeat('x', 400)) on conflict do nothing;\ncommit;",
    );
    let mut pgbench = shop.program(
        std::env::var("POSTGRES_BIN")
            .map_or("pgbench".into(), |bin| format!("{bin}/pgbench").into()),
    );
    pgbench.args([
        "-n",
        "-M",
        "prepared",
        "-c",
        "32",
        "-T",
        "8",
        "-f",
        "pattern.sql",
        &shop.database_url,
    ]);
    let report = Ran::of(pgbench).await.ok();
    close(shop).await;
    report
        .split("tps = ")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap()
}
