//! Whether the overview tells a healthy shop from one that is not.

use super::{UNMATCH, visitor};
use crate::prelude::*;

#[tokio::test]
async fn the_overview_tells_of_stopped_processes_failing_signatures_and_unmatched_payments() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let relay = shop.relay().await;
    let visitor = visitor(&admin).await;
    let shows = async |words: &str| {
        wait::until(words, async || visitor.get("/").await.text.contains(words)).await;
    };
    shows("It is running, and no endpoint is failing").await;
    shows(&shop.name).await;
    shows("http-equiv=\"refresh\"").await;

    relay.signal(Signal::SIGKILL);
    for _ in 0..2 {
        assert_eq!(
            receiver
                .post(&Stripe.webhook(Captured, "o").signed_with("wrong", 0))
                .await
                .status,
            401
        );
    }
    shows("Webhooks to default/stripe are failing their signature").await;
    for number in 0..42 {
        receiver.send(Stripe, Captured, &format!("o{number}")).await;
    }
    wait::until("it is well again", async || {
        !visitor.get("/").await.text.contains("their signature")
    })
    .await;
    shop.expect("select count(retry_at) from shiponce.webhook_receipts", "0")
        .await;
    receiver.signal(Signal::SIGKILL);
    shop.sql(UNMATCH).await;
    shows("Unmatched receipts</span><strong>42").await;
    shows("Payments with no order</span><strong>42").await;
    shows("No relay is running").await;
    shows("No receiver is running").await;
    shows("default/stripe").await;
}
