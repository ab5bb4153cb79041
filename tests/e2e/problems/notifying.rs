//! `[alerts] notify`, and the log that says the same.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use axum::http::StatusCode;

use crate::prelude::*;

#[tokio::test]
async fn a_problem_is_told_once_as_plain_text_and_later_if_the_address_is_down() {
    let is_down = Arc::new(AtomicBool::new(true));
    let (seen_down, texts) = (
        is_down.clone(),
        Arc::new(std::sync::Mutex::new(Vec::<String>::new())),
    );
    let taken = texts.clone();
    let chat = Mock::start(move |seen| {
        if seen_down.load(SeqCst) {
            return std::future::ready(StatusCode::BAD_GATEWAY);
        }
        let body: Value = serde_json::from_slice(&seen.body).unwrap();
        taken
            .lock()
            .unwrap()
            .push(body["text"].as_str().unwrap().to_owned());
        std::future::ready(StatusCode::OK)
    })
    .await;
    let mut shop = Shop::open().await;
    shop.configure(
        &format!("[alerts]\nnotify = 'env:NOTIFY'\n{}", Stripe.endpoint("")),
        &["#"],
    );
    shop.cli("relay")
        .await
        .fails_saying("the variable NOTIFY is not set");
    let reference = "<!channel> `x`";
    shop.register(reference).await;
    shop.sql(&format!("select shiponce.mark_paid('{reference}', 'cash')"))
        .await;
    add_trigger(
        &shop,
        "after update on shiponce.orders",
        "raise 'refused for asha@example.com'",
    )
    .await;
    let url = format!("{}?token=not-for-the-log", chat.url);
    shop.env = vec![("NOTIFY", url.clone())];
    let (first, second) = (shop.receiver().await, shop.receiver().await);
    use_role(&mut shop, "relay").await;
    shop.env.push(("NOTIFY", url));
    let relay = shop.relay().await;
    let logs = || [first.log(), second.log(), relay.log()].concat();

    wait::until("a post has failed", async || !chat.seen().is_empty()).await;
    wait::until("the log tells of it", async || {
        logs().contains("problems: [urgent] An order is unjudged")
    })
    .await;
    shop.sql(
        "drop function shop_trigger cascade; update shiponce.orders_to_judge set due_at = now()",
    )
    .await;
    shop.expect_outbox("published 1").await;
    is_down.store(false, SeqCst);
    let told = || texts.lock().unwrap().join("\n");
    wait::until("its end is told", async || {
        told().contains("Ended: An order is unjudged")
    })
    .await;

    let told = told();
    assert_eq!(
        told.matches("An order is unjudged. New: `&lt;!channel&gt; 'x'`")
            .count(),
        1,
        "{told}"
    );
    assert!(!told.contains("asha") && !told.contains("<!"), "{told}");
    assert_eq!(
        logs()
            .matches("problems: [urgent] An order is unjudged")
            .count(),
        1
    );
    assert!(!logs().contains("not-for-the-log"));
}
