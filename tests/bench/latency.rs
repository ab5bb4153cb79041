//! From the commit to the consumer, at 200 a second, and as fast as one writer commits.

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

#[derive(Clone, Copy)]
pub struct Pace {
    pub messages: usize,
    pub interval: Duration,
    /// How many of the first messages are not counted.
    pub warm_up: usize,
    /// How late the writers may finish.
    pub slack: Duration,
}

/// In milliseconds.
pub struct Times {
    pub p50: f64,
    pub p99: f64,
}

const PACE: Pace = Pace {
    messages: 3000,
    interval: Duration::from_millis(5),
    warm_up: 600,
    slack: Duration::from_millis(750),
};

/// Each message's number, and when it came. It does not ack, as the rivals' consumer does not.
async fn consume(url: &str, queue: &str, messages: usize) -> Vec<(usize, Time)> {
    let channel = Broker::connect(url).await.channel().await;
    let options = BasicConsumeOptions {
        no_ack: true,
        ..Default::default()
    };
    let deliveries = channel
        .basic_consume(queue.into(), "".into(), options, Default::default())
        .await
        .unwrap();
    let arrivals = deliveries.take(messages).map(|delivery| {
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
async fn arrivals(
    shop: &Shop,
    queue: &str,
    pace: Pace,
    writers: Vec<impl AsyncFnMut(usize)>,
) -> Vec<(usize, Time)> {
    let url = shop.amqp_url.clone();
    let queue = queue.to_owned();
    // A thread of its own, so that an arrival is stamped when it happens.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let consumer =
        std::thread::spawn(move || runtime.block_on(consume(&url, &queue, pace.messages)));
    sleep(Duration::from_millis(500)).await;
    let started = Instant::now();
    let count = writers.len();
    join_all(
        writers
            .into_iter()
            .enumerate()
            .map(|(first, mut write)| async move {
                for number in (first..pace.messages).step_by(count) {
                    if !pace.interval.is_zero() {
                        sleep_until(started + pace.interval * number as u32).await;
                    }
                    write(number).await;
                }
            }),
    )
    .await;
    assert!(
        started.elapsed() < pace.interval * pace.messages as u32 + pace.slack,
        "the writer fell behind"
    );
    consumer.join().unwrap()
}

fn summary(commits: &[Time], arrivals: Vec<(usize, Time)>, pace: Pace) -> Times {
    let counted = arrivals
        .into_iter()
        .filter(|(number, _)| *number >= pace.warm_up);
    let mut millis: Vec<f64> = counted
        .map(|(number, at)| (at - commits[number]).as_seconds_f64() * 1000.0)
        .collect();
    Times {
        p50: percentile(&mut millis, 50),
        p99: percentile(&mut millis, 99),
    }
}

/// Returns how many were committed in a second, too.
async fn from_enqueue(shop: &Shop, pace: Pace) -> (Times, f64) {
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
    let arrivals = arrivals(shop, &shop.name, pace, vec![enqueue]).await;
    let seconds = (commits[commits.len() - 1] - commits[0]).as_seconds_f64();
    (
        summary(&commits, arrivals, pace),
        pace.messages as f64 / seconds,
    )
}

pub async fn from_webhooks(shop: &Shop, address: &str, queue: &str, pace: Pace) -> Times {
    let requests = &load::payments(0..pace.messages);
    let streams = join_all((0..8).map(|_| load::connect(address))).await;
    let gateways = streams.into_iter().map(|mut stream| {
        async move |number: usize| {
            assert_eq!(load::exchange(&mut stream, &requests[number]).await, 200)
        }
    });
    let arrivals = arrivals(shop, queue, pace, gateways.collect()).await;
    // Postgres stamps a commit before it flushes it.
    let commits = "select to_json(pg_xact_commit_timestamp(xmin)) from shiponce.orders
                   order by substr(reference, 2)::int";
    let commits: Vec<Time> = shop
        .sql(commits)
        .await
        .lines()
        .map(|time| serde_json::from_str(time).unwrap())
        .collect();
    summary(&commits, arrivals, pace)
}

pub async fn measure(run: &mut Run, peers: Option<&Peers>) {
    let shop = relay::open().await;
    let relay = Process::spawn(shop.command(&["relay"]));
    let (receiver, address) = receiver::start(&shop).await;
    receiver::register(&shop, 0..PACE.messages).await;
    let (enqueued, _) = from_enqueue(&shop, PACE).await;
    let paid = from_webhooks(&shop, &address, &shop.name, PACE).await;
    drop((relay, receiver));
    close(shop).await;

    note(run, "enqueue's commit", &enqueued);
    note(run, "a webhook's commit", &paid);
    let Some(peers) = peers else { return };
    let figure = peers.relay("debezium --latency-at 200 --set poll_ms=1");
    let debezium = Times {
        p50: figure("p50_ms"),
        p99: figure("p99_ms"),
    };
    note(run, "Debezium's commit", &debezium);
    run.note(
        "latency: p99 from enqueue's commit / Debezium's",
        enqueued.p99 / debezium.p99,
    );
    run.note(
        "latency: p99 from a webhook's commit / Debezium's",
        paid.p99 / debezium.p99,
    );
}

/// One writer commits as fast as it can, beside the relay and a consumer.
pub async fn sustained(run: &mut Run, peers: Option<&Peers>) {
    let pace = Pace {
        messages: 8000,
        interval: Duration::ZERO,
        warm_up: 1600,
        slack: wait::DEADLINE,
    };
    let shop = relay::open().await;
    let relay = shop.relay().await;
    let (times, ours) = from_enqueue(&shop, pace).await;
    drop(relay);
    close(shop).await;
    run.note("sustained: shiponce, messages/s", ours);
    run.note("sustained: shiponce, p99 ms", times.p99);
    let Some(peers) = peers else { return };
    let figure = peers.relay(&format!(
        "debezium --latency-at 1000000 --rows {}",
        pace.messages
    ));
    let theirs = run.note("sustained: Debezium, messages/s", figure("offered_per_s"));
    run.note("sustained: Debezium, p99 ms", figure("p99_ms"));
    run.note("sustained: shiponce / Debezium", ours / theirs);
}

fn note(run: &mut Run, start: &str, times: &Times) {
    run.note(&format!("latency: from {start}, p50 ms"), times.p50);
    run.note(&format!("latency: from {start}, p99 ms"), times.p99);
}
