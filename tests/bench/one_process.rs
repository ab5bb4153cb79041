//! `shiponce run` with no broker: at rest, from a webhook to the shop's endpoint, and after an outage.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use axum::http::StatusCode;
use serde_json::Value;
use shiponce_tests::{
    gateway::{Gateway, SECRET},
    mock::Mock,
    read_api::ReadApi,
    shop::Shop,
    wait,
};
use tokio::time::{Instant, sleep};

use crate::{
    baselines::close,
    figures::{Run, percentile},
    load, receiver,
};

const RATE: f64 = 200.0;
const PAYMENTS: usize = 4000;
const WARM_UP: usize = 600;
const REST: Duration = Duration::from_secs(10);
const CONNECTIONS: &str =
    "select count(*) from pg_stat_activity where application_name = 'shiponce run'";

pub async fn measure(run: &mut Run) {
    let arrivals = Arc::<Mutex<Vec<(String, Instant)>>>::default();
    let is_down = Arc::<AtomicBool>::default();
    let (noted, seen_down) = (arrivals.clone(), is_down.clone());
    let endpoint = Mock::forgetful(move |seen| {
        if seen_down.load(SeqCst) {
            return std::future::ready(StatusCode::SERVICE_UNAVAILABLE);
        }
        let event: Value = serde_json::from_slice(&seen.body).unwrap();
        noted.lock().unwrap().push((
            event["subject"].as_str().unwrap().to_owned(),
            Instant::now(),
        ));
        std::future::ready(StatusCode::OK)
    })
    .await;
    let count = || arrivals.lock().unwrap().len();
    let api = ReadApi::start(Gateway::Stripe).await;
    let mut shop = Shop::open().await;
    let queue = format!("deliver_to = '{}'\nsecrets = ['{SECRET}']", endpoint.url);
    shop.configure_queue(
        &Gateway::Stripe.endpoint(&api.setting("every = '10m'")),
        &["#"],
        &queue,
    );
    shop.use_no_broker();
    let process = shop.everything("127.0.0.1:0").await;
    sleep(REST).await;
    run.note(
        "one process: memory at rest, MiB",
        process.peak_memory_mib(),
    );
    run.note(
        "one process: most connections at rest",
        most_connections(&shop).await,
    );

    receiver::register(&shop, 0..PAYMENTS).await;
    let requests = load::payments(0..PAYMENTS);
    let began = Instant::now();
    load::send(&process.address, &requests, 8, Some(RATE)).await;
    wait::until("all are posted", async || count() == PAYMENTS).await;
    let mut times = Vec::new();
    for (order, at) in arrivals.lock().unwrap().drain(..) {
        let number: usize = order[1..].parse().unwrap();
        let due = began + Duration::from_secs_f64(number as f64 / RATE);
        times.extend((number >= WARM_UP).then(|| (at - due).as_secs_f64() * 1000.0));
    }
    run.note(
        "one process: webhook to endpoint, p50 ms",
        percentile(&mut times, 50),
    );
    run.note(
        "one process: webhook to endpoint, p99 ms",
        percentile(&mut times, 99),
    );
    sleep(REST).await;
    run.note(
        "one process: most connections at rest after that",
        most_connections(&shop).await,
    );

    for waiting in [20_000, 200_000] {
        is_down.store(true, SeqCst);
        shop.sql(&format!(
            "select count(shiponce.enqueue('note', '{waiting}-' || n, '1', (n / 2)::text)) from generate_series(1, {waiting}) n"
        )).await;
        while shop
            .sql("select count(*) from shiponce.posts where not is_new")
            .await
            != waiting.to_string()
        {
            sleep(Duration::from_secs(1)).await;
        }
        is_down.store(false, SeqCst);
        while count() < waiting {
            sleep(Duration::from_millis(200)).await;
        }
        // The last hundredth are those that failed during the outage, and wait out their backoff.
        let arrivals = std::mem::take(&mut *arrivals.lock().unwrap());
        let seconds = (arrivals[waiting * 99 / 100].1 - arrivals[0].1).as_secs_f64();
        run.note(
            &format!("one process: posts/s with {waiting} waiting"),
            waiting as f64 * 0.99 / seconds,
        );
        shop.expect("select count(*) from shiponce.posts", "0")
            .await;
    }
    run.note("one process: peak memory, MiB", process.peak_memory_mib());
    drop(process);
    close(shop).await;
}

async fn most_connections(shop: &Shop) -> f64 {
    let mut most = 0.0_f64;
    for _ in 0..50 {
        most = most.max(shop.sql(CONNECTIONS).await.parse().unwrap());
        sleep(Duration::from_millis(200)).await;
    }
    most
}
