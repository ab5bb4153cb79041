//! `deliver`, from a full queue to an endpoint that answers at once.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    time::Instant,
};

use shiponce_tests::{gateway::SECRET, mock::Mock, process::Process, shop::Shop, wait};

use crate::{baselines::close, figures::Run, relay};

const MESSAGES: u32 = 30_000;

pub async fn measure(run: &mut Run) {
    let posts = Arc::<AtomicU32>::default();
    let counter = posts.clone();
    let endpoint = Mock::forgetful(move |_| {
        counter.fetch_add(1, SeqCst);
        async {}
    })
    .await;
    let shop = Shop::open().await;
    shop.configure_queue(
        "",
        &["#"],
        &format!("deliver_to = '{}'\nsecrets = ['{SECRET}']", endpoint.url),
    );
    let relay = shop.relay().await;
    relay::enqueue(&shop, MESSAGES, "(n / 2)::text").await;
    shop.expect_outbox(&format!("published {MESSAGES}")).await;
    drop(relay);

    let started = Instant::now();
    let deliver = Process::spawn(shop.command(&["deliver"]));
    wait::until("all are posted", async || posts.load(SeqCst) >= MESSAGES).await;
    run.note(
        "deliver: messages/s",
        f64::from(MESSAGES) / started.elapsed().as_secs_f64(),
    );
    shop.expect(
        "select count(*) from shiponce.acknowledgements",
        &MESSAGES.to_string(),
    )
    .await;
    assert_eq!(posts.load(SeqCst), MESSAGES);
    run.note("deliver: memory, MiB", deliver.peak_memory_mib());
    drop(deliver);
    close(shop).await;
}
