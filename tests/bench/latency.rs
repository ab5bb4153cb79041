//! From the commit to the consumer, at 200 a second.

use std::{cell::RefCell, time::Duration};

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

/// Each message's number, its own `time`, and when it came. It does not ack, as the rivals' consumer does not.
async fn consume(url: &str, queue: &str) -> Vec<(usize, Time, Time)> {
    let channel = Broker::connect(url).await.channel().await;
    let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
    let deliveries =
        channel.basic_consume(queue.into(), "".into(), options, Default::default()).await.unwrap();
    let arrivals = deliveries.take(MESSAGES).map(|delivery| {
        let (at, event) = (Utc::now(), serde_json::from_slice::<Value>(&delivery.unwrap().data).unwrap());
        let number = event["subject"].as_str().unwrap().trim_start_matches('o').parse().unwrap();
        (number, event["time"].as_str().unwrap().parse().unwrap(), at)
    });
    let arrivals = timeout(wait::DEADLINE, arrivals.collect()).await.unwrap();
    channel.close(200, "done".into()).await.unwrap();
    arrivals
}

/// The writers take turns. Each commits one message, and says when it sent the commit if it knows.
/// Returns p50 and p99, without the first fifth.
async fn time(shop: &Shop, writers: Vec<impl AsyncFnMut(usize) -> Option<Time>>) -> [f64; 2] {
    let (url, queue) = (shop.amqp_url.clone(), shop.name.clone());
    // A thread of its own, so that an arrival is stamped when it happens.
    let consumer = std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(consume(&url, &queue))
    });
    sleep(Duration::from_millis(500)).await;
    let (started, commits, count) = (Instant::now(), &RefCell::new(vec![None; MESSAGES]), writers.len());
    join_all(writers.into_iter().enumerate().map(|(first, mut write)| async move {
        for number in (first..MESSAGES).step_by(count) {
            sleep_until(started + INTERVAL * number as u32).await;
            let committing = write(number).await;
            commits.borrow_mut()[number] = committing;
        }
    }))
    .await;
    let commits = commits.take();
    assert!(started.elapsed() < INTERVAL * MESSAGES as u32 * 21 / 20, "the writer fell behind");
    let arrivals = consumer.join().unwrap().into_iter().filter(|(number, ..)| *number >= MESSAGES / 5);
    let millis = arrivals
        .map(|(number, written, at)| (at - commits[number].unwrap_or(written)).as_seconds_f64() * 1000.0);
    let mut millis: Vec<f64> = millis.collect();
    [50, 99].map(|percent| percentile(&mut millis, percent))
}

pub async fn measure(run: &mut Run, peers: Option<&Peers>) {
    let shop = relay::open().await;
    let (relay, (receiver, address)) =
        (Process::spawn(shop.command(&["relay"])), receiver::start(&shop).await);
    receiver::register(&shop, 0..MESSAGES).await;

    let mut session = shop.session().await;
    let enqueue = async |number| {
        let call =
            format!("shiponce.enqueue('note', '{number}', to_jsonb(repeat('x', 355)), '{}')", number / 2);
        session.sql(&format!("begin; select {call}")).await;
        let committing = Utc::now();
        session.sql("commit").await;
        Some(committing)
    };
    let enqueued = time(&shop, vec![enqueue]).await;

    let (requests, streams) =
        (&load::payments(0..MESSAGES), join_all((0..8).map(|_| load::connect(&address))).await);
    // The commit cannot be seen from outside, so this starts a little earlier, at the message's own time.
    let gateways = streams.into_iter().map(|mut stream| {
        async move |number: usize| {
            assert_eq!(load::exchange(&mut stream, &requests[number]).await, 200);
            None
        }
    });
    let paid = time(&shop, gateways.collect()).await;
    drop((relay, receiver));
    close(shop).await;

    let debezium = peers.map(|peers| peers.relay("debezium --latency-at 200 --set poll_ms=1"));
    let debezium = debezium.map(|figure| ["p50_ms", "p99_ms"].map(figure));
    for (name, times) in [
        ("enqueue's commit", Some(enqueued)),
        ("a webhook's decision", Some(paid)),
        ("Debezium's commit", debezium),
    ] {
        let Some([p50, p99]) = times else { continue };
        run.note(&format!("latency: from {name}, p50 ms"), p50);
        run.note(&format!("latency: from {name}, p99 ms"), p99);
    }
}
