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
    shows("notice good\" role=\"status\">No problems.").await;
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
    shows("Signatures fail</span><strong>1").await;
    for number in 0..42 {
        receiver.send(Stripe, Captured, &format!("o{number}")).await;
    }
    wait::until("it is well again", async || {
        !visitor.get("/").await.text.contains("Signatures fail")
    })
    .await;
    shop.expect("select count(retry_at) from shiponce.webhook_receipts", "0")
        .await;
    receiver.signal(Signal::SIGKILL);
    shop.sql(UNMATCH).await;
    shop.sql(
        "update shiponce.processes set seen_at = now() - interval '1 minute' where kind <> 'admin'",
    )
    .await;
    age_captures(&shop).await;
    shows("A payment names an unknown order</span><strong>42").await;
    shows("A process is not running</span><strong>2").await;
    shows("notice bad\" role=\"alert\">There are 44 problems").await;
    shows("default/stripe").await;

    let list = visitor.get("/attention?kind=process_down").await.text;
    assert!(list.contains("No relay is running") && list.contains("No receiver is running"));
    let dismiss = "/act/problem?kind=process_down&subject=relay";
    assert_eq!(visitor.submit(dismiss, "note=").await.status, 400);
    assert_eq!(visitor.submit(dismiss, "note=moving").await.status, 303);
    shows("A process is not running</span><strong>1").await;
}
