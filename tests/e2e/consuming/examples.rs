//! Each example is killed between its effect and its ack, and applies every message once. It also revokes.

use std::process::Command;

use shiponce_tests::{built, servers::free_port};

use super::shop_with;
use crate::prelude::*;

const WATCHED: &str = "acknowledge_within = '1s'";
/// With no constraint, so that only `acknowledge` can stop a double. A commit waits for the test's lock.
const TABLE: &str = "
    create table enrolments (user_id text not null, course_id text not null, reference text not null);
    create function linger() returns trigger language plpgsql as
        $$ begin perform pg_advisory_xact_lock(1); return new; end $$;
    create constraint trigger linger after insert on enrolments initially deferred
        for each row execute function linger()";

async fn survives_a_kill(shop: &Shop, command: Command) {
    shop.sql(TABLE).await;
    let receiver = shop.receiver().await;
    let _relay = shop.relay().await;
    let pay = async |order: &str| {
        let metadata = json!({ "user": order, "course": "rust" });
        shop.sql(&format!(
            "select shiponce.register_order('{order}', 50000, 'INR', '{metadata}')"
        ))
        .await;
        receiver.send(Stripe, Captured, order).await;
    };
    let mut holder = shop.session().await;
    holder.sql("select pg_advisory_lock(1)").await;
    let mut consumer = Process::spawn(command);
    pay("a").await;
    shop.expect("select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'advisory'", "1").await;
    consumer.kill();
    holder.close().await;
    shop.expect("select reference from enrolments", "a").await;

    consumer.restart();
    consumer.says("already applied").await;
    pay("b").await;
    shop.expect(
        "select string_agg(reference, ' ' order by reference) from enrolments",
        "a b",
    )
    .await;
    receiver.send(Stripe, Refund, "a").await;
    shop.expect("select reference from enrolments", "b").await;
    expect_status(shop, "undelivered", 0).await;
    shop.expect("select count(*) from shiponce.watches", "0")
        .await;
    let queue = &shop.json("queues list").await[0];
    assert_eq!([&queue["messages"], &queue["dead_letters"]], [0, 0]);
}

#[tokio::test]
async fn rust() {
    let shop = shop_with("#", WATCHED).await;
    survives_a_kill(&shop, shop.program(built("examples/enrol"))).await;
}

#[tokio::test]
async fn pika() {
    let shop = shop_with("#", WATCHED).await;
    survives_a_kill(&shop, python(&shop, "crates/inbox/examples", "enrol.py")).await;
}

#[tokio::test]
async fn typescript() {
    let shop = shop_with("#", WATCHED).await;
    let mut node = shop.program("node".into());
    node.arg(format!("{}/build/enrol.js", from_runner("TEST_TYPESCRIPT")));
    survives_a_kill(&shop, node).await;
}

#[tokio::test]
async fn celery() {
    let shop = shop_with("#", WATCHED).await;
    shop.write(
        "shiponce.toml",
        shop.read("shiponce.toml") + "content_type = 'application/json'",
    );
    let line = "-m celery --app enrol worker --concurrency 1 --without-mingle --without-gossip";
    survives_a_kill(&shop, python(&shop, "docs/examples/celery", line)).await;
}

#[tokio::test]
async fn django_behind_deliver() {
    let address = format!("127.0.0.1:{}", free_port());
    let settings = format!(
        "{WATCHED}\ndeliver_to = 'http://{address}/fulfil'\nsecrets = ['{OTHER_SECRET}', '{SECRET}']"
    );
    let shop = shop_with("#", &settings).await;
    let _deliver = shop.spawn_deliver();
    let line = format!("enrol.py runserver {address} --noreload");
    let mut django = python(&shop, "docs/examples/django", &line);
    django.env("DELIVER_SECRET", SECRET);
    survives_a_kill(&shop, django).await;
}
