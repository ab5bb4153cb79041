//! Which queues are watched with no setting, and for which types.

use super::{expect_found, kinds, pass, pay};
use crate::prelude::*;

const WATCHED: &str =
    "select string_agg(message_id, ' ' order by message_id) from shiponce.watches";

async fn acknowledge(shop: &Shop, id: &str) {
    shop.sql(&format!(
        "select shiponce.acknowledge('{}', 'default:{id}')",
        shop.name
    ))
    .await;
}

#[tokio::test]
async fn a_consumer_that_acknowledges_is_watched_for_shipments_and_for_each_type_from_its_first() {
    let (shop, receiver) = shop_with_receiver().await;
    let _relay = shop.relay().await;
    pay(&shop, &receiver, "before").await;
    shop.delivered().await;
    shop.enqueue(1, 1, "null").await;
    shop.delivered().await;
    acknowledge(&shop, "note:1").await;
    shop.enqueue(2, 2, "null").await;
    shop.sql("select shiponce.enqueue('mail', '1', '1')").await;
    for order in ["done", "lost"] {
        pay(&shop, &receiver, order).await;
    }
    shop.delivered().await;
    acknowledge(&shop, "order.paid:done").await;

    // The relay's last count of the queue may be from before it was emptied, and is then `no_consumer` until its next.
    pass(&shop, "14 minutes").await;
    wait::until_eq("the list", "", async || kinds(&shop).await).await;
    pass(&shop, "2 minutes").await;
    shop.expect(WATCHED, "default:note:2 default:order.paid:lost")
        .await;
    wait::until_eq("the list", "unacknowledged 2", async || kinds(&shop).await).await;
    for problem in shop.json("problems").await["items"].as_array().unwrap() {
        shop.run_remedy(problem).await;
    }
    for id in shop.delivered_ids().await {
        acknowledge(&shop, id.trim_start_matches("default:")).await;
    }
    assert_eq!(shop.sql(WATCHED).await, "");
    wait::until_eq("the list", "", async || kinds(&shop).await).await;
}

#[tokio::test]
async fn a_backlog_is_watched_from_its_first_acknowledgement_and_off_watches_nothing() {
    let shop = Shop::open().await;
    let off = format!("{}.off", shop.name);
    shop.configure(
        &format!("[[queue]]\nname = '{off}'\nbind = ['#']\nacknowledge_within = 'off'"),
        &["#"],
    );
    let _relay = shop.relay().await;
    shop.enqueue(1, 3, "'k'").await;
    shop.expect_outbox("published 3").await;
    pass(&shop, "1 day").await;
    shop.sql(&format!(
        "select shiponce.acknowledge('{off}', 'default:note:1')"
    ))
    .await;
    acknowledge(&shop, "note:1").await;
    shop.expect(WATCHED, "default:note:2 default:note:3").await;
    assert_eq!(
        shop.sql("select distinct queue from shiponce.watches")
            .await,
        shop.name
    );
}

#[tokio::test]
async fn a_queue_with_deliver_to_needs_deliver_and_a_post_that_keeps_failing_is_listed() {
    let endpoint = Mock::start(|_| async { axum::http::StatusCode::SERVICE_UNAVAILABLE }).await;
    let shop = Shop::open().await;
    shop.configure_queue(
        "",
        &["#"],
        &format!("deliver_to = '{}'\nsecrets = ['{SECRET}']", endpoint.url),
    );
    let _relay = shop.relay().await;
    shop.sql("update shiponce.migrations set installed_on = now() - interval '1 minute'")
        .await;
    expect_problems(&shop, "process_down", &["deliver"]).await;

    shop.enqueue(1, 1, "null").await;
    let _deliver = shop.spawn_deliver();
    shop.expect("select tries > 0 from shiponce.posts", "t")
        .await;
    expect_found(&shop, "no_consumer", 0).await;
    pass(&shop, "30 minutes").await;
    shop.expect(WATCHED, "default:note:1").await;
    wait::until_eq("the list", "undelivered 1", async || kinds(&shop).await).await;
    assert!(
        shop.run_remedy(&shop.json("problems").await["items"][0])
            .await
            .contains("503")
    );
}
