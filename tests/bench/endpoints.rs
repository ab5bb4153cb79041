//! What 5,000 stored endpoints cost a receiver, against one that has none.

use std::time::Duration;

use serde_json::json;
use shiponce_tests::{
    gateway::{Gateway, Kind, SECRET},
    http,
    shop::Shop,
};

use crate::{
    baselines::close,
    cpu::ticks,
    figures::Run,
    receiver::{pay, start},
};

const ENDPOINTS: usize = 5000;
const IDLE_SECONDS: u64 = 10;

pub async fn measure(run: &mut Run) {
    let plain = Shop::open().await;
    let mut shop = Shop::open().await;
    shop.use_keys(&["a"]);
    let admin = shop.admin().await;
    for number in 0..ENDPOINTS {
        let keys = json!({ "gateway": "stripe", "secrets": [SECRET] });
        assert_eq!(
            admin
                .api(&format!("PUT /v1/endpoints/t{number}/stripe"), keys)
                .await
                .status,
            200
        );
    }
    drop(admin);

    let (receiver, address) = start(&shop).await;
    let client = http::client();
    for number in 0..ENDPOINTS {
        let webhook = Gateway::Stripe
            .webhook(Kind::Failed, "o")
            .at(&format!("t{number}/stripe"));
        assert_eq!(webhook.signed().post(&client, &address).await.status, 200);
    }
    let (other, others_address) = start(&plain).await;
    let without = pay(&plain, &others_address, 0).await.rate();
    drop(other);
    let with = pay(&shop, &address, 0).await.rate();
    run.note("endpoints: rate with 5,000 / without", with / without);
    run.note("endpoints: memory, MiB", receiver.peak_memory_mib());

    let pid = receiver.pid().to_string();
    let before = ticks(&pid);
    tokio::time::sleep(Duration::from_secs(IDLE_SECONDS)).await;
    run.note(
        "endpoints: idle receiver, % of a core",
        (ticks(&pid) - before) / IDLE_SECONDS as f64,
    );
    drop(receiver);
    close(plain).await;
    close(shop).await;
}
