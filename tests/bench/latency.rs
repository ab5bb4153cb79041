//! From the commit to the consumer, at 200 a second.

use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::{StreamExt, future::join_all};
use lapin::options::BasicConsumeOptions;
use serde_json::Value;
use shiponce_tests::{broker::Broker, process::Process, shop::Shop, wait};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::{
    baselines::close,
    figures::{Run, percentile},
    load,
    peers::Peers,
    receiver, relay,
};

type Time = DateTime<Utc>;

const MESSAGES: usize = 3000;
const INTERVAL: Duration = Duration::from_millis(5);

/// Each message's number, and when it came. It does not ack, as the rivals' consumer does not.
async fn consume(url: &str, queue: &str) -> Vec<(usize, Time)> {
    let channel = Broker::connect(url).await.channel().await;
    let options = BasicConsumeOptions {
        no_ack: true,
        ..Default::default()
    };
    let deliveries = channel
        .basic_consume(queue.into(), "".into(), options, Default::default())
        .await
        .unwrap();
    let arrivals = deliveries.take(MESSAGES).map(|delivery| {
        let at = Utc::now();
        let event = serde_json::from_slice::<Value>(&delivery.unwrap().data).unwrap();
        (
            event["subject"]
                .as_str()
                .unwrap()
                .trim_start_matches('o')
                .parse()
                .unwrap(),
            at,
        )
    });
    let arrivals = timeout(wait::DEADLINE, arrivals.collect()).await.unwrap();
    channel.close(200, "done".into()).await.unwrap();
    arrivals
}

/// The writers take turns, and each turn commits one message.
async fn arrivals(shop: &Shop, writers: Vec<impl AsyncFnMut(usize)>) -> Vec<(usize, Time)> {
    let url = shop.amqp_url.clone();
    let queue = shop.name.clone();
    // A thread of its own, so that an arrival is stamped when it happens.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let consumer = std::thread::spawn(move || runtime.block_on(consume(&url, &queue)));
    sleep(Duration::from_millis(500)).await;
    let started = Instant::now();
    let count = writers.len();
    join_all(
        writers
            .into_iter()
            .enumerate()
            .map(|(first, mut write)| async move {
                for number in (first..MESSAGES).step_by(count) {
                    sleep_until(started + INTERVAL * number as u32).await;
                    write(number).await;
                }
            }),
    )
    .await;
    assert!(
        started.elapsed() < INTERVAL * MESSAGES as u32 * 21 / 20,
        "the writer fell behind"
    );
    consumer.join().unwrap()
}

/// p50 and p99 in milliseconds, without the first fifth.
fn summary(commits: &[Time], arrivals: Vec<(usize, Time)>) -> [f64; 2] {
    let counted = arrivals
        .into_iter()
        .filter(|(number, _)| *number >= MESSAGES / 5);
    let mut millis: Vec<f64> = counted
        .map(|(number, at)| (at - commits[number]).as_seconds_f64() * 1000.0)
        .collect();
    [50, 99].map(|percent| percentile(&mut millis, percent))
}

async fn from_enqueue(shop: &Shop) -> [f64; 2] {
    let mut session = shop.session().await;
    let mut commits = Vec::new();
    let enqueue = async |number| {
        let call = format!(
            "shiponce.enqueue('note', '{number}', to_jsonb(repeat('x', 355)), '{}')",
            number / 2
        );
        session.sql(&format!("begin; select {call}")).await;
        commits.push(Utc::now());
        session.sql("commit").await;
    };
    let arrivals = arrivals(shop, vec![enqueue]).await;
    summary(&commits, arrivals)
}

async fn from_webhooks(shop: &Shop, address: &str) -> [f64; 2] {
    let requests = &load::payments(0..MESSAGES);
    let streams = join_all((0..8).map(|_| load::connect(address))).await;
    let gateways = streams.into_iter().map(|mut stream| {
        async move |number: usize| {
            assert_eq!(load::exchange(&mut stream, &requests[number]).await, 200)
        }
    });
    let arrivals = arrivals(shop, gateways.collect()).await;
    // Postgres stamps a commit before it flushes it.
    let commits = "select to_json(pg_xact_commit_timestamp(xmin)) from shiponce.orders
                   order by substr(reference, 2)::int";
    let commits: Vec<Time> = shop
        .sql(commits)
        .await
        .lines()
        .map(|time| serde_json::from_str(time).unwrap())
        .collect();
    summary(&commits, arrivals)
}

pub async fn measure(run: &mut Run, peers: Option<&Peers>) {
    let shop = relay::open().await;
    let relay = Process::spawn(shop.command(&["relay"]));
    let (receiver, address) = receiver::start(&shop).await;
    receiver::register(&shop, 0..MESSAGES).await;
    let enqueued = from_enqueue(&shop).await;
    let paid = from_webhooks(&shop, &address).await;
    drop((relay, receiver));
    close(shop).await;

    let debezium = peers.map(|peers| peers.relay("debezium --latency-at 200 --set poll_ms=1"));
    let debezium = debezium.map(|figure| ["p50_ms", "p99_ms"].map(figure));
    for (name, times) in [
        ("enqueue's commit", Some(enqueued)),
        ("a webhook's commit", Some(paid)),
        ("Debezium's commit", debezium),
    ] {
        let Some([p50, p99]) = times else { continue };
        run.note(&format!("latency: from {name}, p50 ms"), p50);
        run.note(&format!("latency: from {name}, p99 ms"), p99);
    }
}
