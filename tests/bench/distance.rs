//! Relays that are far from both servers, where round trips and not cores set the pace.

use std::time::Duration;

use shiponce_tests::{process::Process, wait};
use tokio::time::{Instant, sleep};

use crate::{
    baselines::{broker_alone_at, close},
    figures::Run,
    line::Line,
    relay,
};

const ROUND_TRIP: Duration = Duration::from_millis(20);
const KEYS: u32 = 10_000;
const ROWS: u32 = 40_000;

/// Rows a second. The clock starts at the first message, because connecting takes many round trips.
async fn drain(replicas: usize) -> f64 {
    let mut shop = relay::open().await;
    relay::enqueue(&shop, ROWS, &format!("(n % {KEYS})::text")).await;
    shop.sql("checkpoint").await;
    let to_postgres = Line::to(&shop.database_url, ROUND_TRIP).await;
    let to_broker = Line::to(&shop.amqp_url, ROUND_TRIP).await;
    shop.env = vec![
        ("DATABASE_URL", to_postgres.url.clone()),
        ("AMQP_URL", to_broker.url.clone()),
    ];
    let broker = shop.broker().await;
    let relays: Vec<Process> = (0..replicas)
        .map(|_| Process::spawn(shop.command(&["relay"])))
        .collect();
    let spawned_at = Instant::now();
    let mut last_empty_at = spawned_at;
    loop {
        let asked_at = Instant::now();
        match broker.depth(&shop.name).await.unwrap() {
            0 => last_empty_at = asked_at,
            ROWS.. => break,
            _ => {}
        }
        assert!(
            spawned_at.elapsed() < wait::DEADLINE * 3,
            "the drain has stalled"
        );
        sleep(Duration::from_millis(50)).await;
    }
    let rate = f64::from(ROWS) / last_empty_at.elapsed().as_secs_f64();
    relay::audit(&shop, ROWS).await;
    drop(relays);
    close(shop).await;
    rate
}

pub async fn measure(run: &mut Run) {
    let line = Line::to(&shiponce_tests::from_runner("AMQP_URL"), ROUND_TRIP).await;
    let broker = run.note(
        "distant: the broker alone at 20 ms, messages/s",
        broker_alone_at(&line.url, ROWS as usize, 2000).await,
    );
    let one = run.note("distant: one relay, rows/s", drain(1).await);
    let four = run.note("distant: four relays, rows/s", drain(4).await);
    run.note("distant: four relays / one", four / one);
    run.note("distant: four relays / the broker alone", four / broker);
}
