//! From the commit to the consumer, at 200 a second.

use std::time::Duration;

use shiponce_tests::{process::Process, shop::Shop};
use tokio::time::{Instant, sleep, sleep_until};

use crate::{
    baselines::close,
    figures::{Run, percentile},
    load,
    peers::Peers,
    receiver, relay,
};

const MESSAGES: usize = 3000;
const INTERVAL: Duration = Duration::from_millis(5);

/// `write` commits one message and says when its clock starts. Returns p50 and p99, without the first fifth.
async fn time(shop: &Shop, mut write: impl AsyncFnMut(usize) -> Instant) -> [f64; 2] {
    let (url, queue) = (shop.amqp_url.clone(), shop.name.clone());
    // A thread of its own, so that an arrival is stamped when it happens.
    let consumer = std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let mut arrivals = Vec::new();
            let broker = shiponce_tests::broker::Broker::connect(&url).await;
            let stamp = |message: shiponce_tests::broker::Message| {
                let number: usize = message.id.rsplit([':', 'o']).next().unwrap().parse().unwrap();
                arrivals.push((number, Instant::now()));
                arrivals.len() < MESSAGES
            };
            broker.consume(&queue, stamp).await;
            arrivals
        })
    });
    sleep(Duration::from_millis(500)).await;
    let (started, mut starts) = (Instant::now(), Vec::new());
    for number in 0..MESSAGES {
        sleep_until(started + INTERVAL * number as u32).await;
        starts.push(write(number).await);
    }
    assert!(started.elapsed() < INTERVAL * MESSAGES as u32 * 21 / 20, "the writer fell behind");
    let arrivals = consumer.join().unwrap().into_iter().filter(|(number, _)| *number >= MESSAGES / 5);
    let mut millis: Vec<f64> =
        arrivals.map(|(number, at)| (at - starts[number]).as_secs_f64() * 1000.0).collect();
    [50, 99].map(|percent| percentile(&mut millis, percent))
}

pub async fn measure(run: &mut Run, peers: Option<&Peers>) {
    let shop = relay::open().await;
    let (relay, (receiver, address)) =
        (Process::spawn(shop.command(&["relay"])), receiver::start(&shop).await);
    receiver::register(&shop, 0..MESSAGES).await;

    let mut session = shop.session().await;
    let enqueued = time(&shop, async |number| {
        session
            .sql(&format!(
                "begin; select shiponce.enqueue('note', '{number}', to_jsonb(repeat('x', 355)), '{}')",
                number / 2
            ))
            .await;
        let committing = Instant::now();
        session.sql("commit").await;
        committing
    })
    .await;
    let (requests, mut stream) = (load::payments(0..MESSAGES), load::connect(&address).await);
    // The commit cannot be seen from outside, so this starts earlier, with the request.
    let paid = time(&shop, async |number| {
        let sending = Instant::now();
        assert_eq!(load::exchange(&mut stream, &requests[number]).await, 200);
        sending
    })
    .await;
    drop((relay, receiver));
    close(shop).await;

    let debezium = peers.map(|peers| peers.relay("debezium --latency-at 200 --set poll_ms=1"));
    let debezium = debezium.map(|figure| ["p50_ms", "p99_ms"].map(figure));
    for (name, times) in [
        ("enqueue's commit", Some(enqueued)),
        ("a webhook's request", Some(paid)),
        ("Debezium's commit", debezium),
    ] {
        let Some([p50, p99]) = times else { continue };
        run.note(&format!("latency: from {name}, p50 ms"), p50);
        run.note(&format!("latency: from {name}, p99 ms"), p99);
    }
}
