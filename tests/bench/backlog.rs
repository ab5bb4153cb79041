//! From a payment's commit to its consumer, while the relay works through a backlog of other rows.

use std::time::Duration;

use shiponce_tests::{gateway::Gateway, shop::Shop};

use crate::{
    baselines::close,
    figures::Run,
    latency::{self, Pace},
    receiver, relay,
};

/// Short enough to end before the smaller backlog does.
const PACE: Pace = Pace {
    messages: 400,
    interval: Duration::from_millis(10),
    warm_up: 0,
    slack: Duration::from_secs(10),
};

pub async fn behind_mails(run: &mut Run) {
    let shop = open().await;
    relay::fill_for(&shop, "bulk", "mail", 1_000_000, "pending").await;
    shop.sql("analyze").await;
    measure(run, "behind a million mails", shop).await;
}

pub async fn behind_keys(run: &mut Run) {
    let shop = open().await;
    relay::enqueue(&shop, 40_000, "(n / 4000)::text").await;
    measure(run, "behind ten long keys", shop).await;
}

fn paid_queue(shop: &Shop) -> String {
    format!("{}.paid", shop.name)
}

/// Payments have a queue of their own, so that they wait only for the relay.
async fn open() -> Shop {
    let shop = Shop::open().await;
    let endpoint = Gateway::Stripe.endpoint("");
    let queue = paid_queue(&shop);
    shop.configure(
        &format!("{endpoint}[[queue]]\nname = '{queue}'\nbind = ['*.order.paid']"),
        &["*.note"],
    );
    shop
}

async fn measure(run: &mut Run, name: &str, shop: Shop) {
    let queue = paid_queue(&shop);
    let (receiver, address) = receiver::start(&shop).await;
    receiver::register(&shop, 0..PACE.messages).await;
    let relay = shop.relay().await;
    let times = latency::from_webhooks(&shop, &address, &queue, PACE).await;
    drop(relay);
    drop(receiver);
    run.note(&format!("{name}: order.paid, p50 ms"), times.p50);
    run.note(&format!("{name}: order.paid, p99 ms"), times.p99);
    // At 0, the last payments had nothing to overtake.
    let left = "select count(*) from shiponce.fulfilment_outbox where state = 'pending'";
    run.note(
        &format!("{name}: rows still pending at the end"),
        shop.sql(left).await.parse().unwrap(),
    );
    let broker = shop.broker().await;
    close(shop).await;
    broker.delete_queue(&queue).await;
    broker.delete_queue(&format!("{queue}.dead")).await;
}
