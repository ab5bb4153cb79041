//! `acknowledge`, and the messages that lack it.

use super::{acknowledge, listed, shop_with};
use crate::prelude::*;

const WATCHED: &str = "acknowledge_within = '300ms'";

#[tokio::test]
async fn of_concurrent_calls_one_is_true_and_a_rollback_gives_its_turn_away() {
    let mut shop = Shop::open().await;
    shop.enqueue(1, 2, "null").await;
    use_role(&mut shop, "consumer").await;
    let url = shop.env[0].1.clone();
    let call = async |id: &str| shiponce_tests::sql::try_sql(&url, &acknowledge(&shop, id)).await;
    let answers = join_all((0..20).map(async |_| call("note:1").await.unwrap())).await;
    assert_eq!(tally(answers), "f 19, t 1");

    let mut first = shop.session().await;
    assert_eq!(
        first
            .sql(&format!("begin; {}", acknowledge(&shop, "note:2")))
            .await,
        "t"
    );
    let (second, ()) = tokio::join!(call("note:2"), async {
        let waits = "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'transactionid'";
        shop.expect(waits, "1").await;
        first.sql("rollback").await;
    });
    assert_eq!(second.unwrap(), "t");
    assert_eq!(
        shop.sql("select shiponce.acknowledge('another', 'default:note:1')")
            .await,
        "t"
    );
    assert!(
        call("note:3")
            .await
            .unwrap_err()
            .to_string()
            .contains("never written")
    );
    for forbidden in [
        "select body from shiponce.fulfilment_outbox",
        "delete from shiponce.acknowledgements",
    ] {
        let refusal = shiponce_tests::sql::try_sql(&url, forbidden)
            .await
            .unwrap_err();
        assert!(
            refusal.to_string().contains("permission denied"),
            "{refusal}"
        );
    }
}

#[tokio::test]
async fn a_purged_shipment_is_listed_resent_and_finished() {
    let mut shop = shop_with("*.order.paid", "").await;
    let receiver = shop.receiver().await;
    let pay = async |shop: &Shop, order: &str| {
        shop.register(order).await;
        receiver.send(Stripe, Captured, order).await;
    };
    pay(&shop, "old").await;
    let unwatching = shop.relay().await;
    shop.delivered().await;
    drop(unwatching);
    shop.configure_queue(&Stripe.endpoint(""), &["*.order.paid"], WATCHED);
    use_role(&mut shop, "relay").await;
    let relay = shop.relay().await;
    shop.env.clear();
    for order in ["done", "lost", "revoked"] {
        pay(&shop, order).await;
    }
    shop.sql(&acknowledge(&shop, "order.paid:done")).await;
    receiver.send(Stripe, Refund, "revoked").await;
    assert_eq!(shop.delivered().await.len(), 3);

    expect_status(&shop, "unacknowledged", 2).await;
    let series = format!(
        r#"shiponce_unacknowledged_messages{{queue="{}"}}"#,
        shop.name
    );
    assert_eq!(relay.metric(&series).await, Some(2.0));
    let overdue = listed(&shop, "outbox list --unacknowledged", "dedupe_key").await;
    assert_eq!(
        overdue,
        ["default:order.paid:revoked", "default:order.paid:lost"]
    );
    shop.write(
        "paid.csv",
        "id,amount,currency,status\npi_done,500.00,inr,paid\npi_lost,500.00,inr,paid",
    );
    let report = shop.json("reconcile stripe --file paid.csv").await;
    assert_eq!(
        [
            &report["rows"][0]["standing"],
            &report["rows"][1]["standing"]
        ],
        ["agrees", "not_consumed"]
    );

    let resent = shop.json("outbox resend --unacknowledged").await;
    assert_eq!(
        resent,
        json!({ "changed": 1, "dry_run": false, "skipped": ["default:order.paid:revoked"] })
    );
    assert_eq!(shop.delivered_ids().await, ["default:order.paid:lost"]);
    expect_status(&shop, "unacknowledged", 2).await;

    let admin = shop.admin().await;
    let line = format!("POST /v1/queues/{}/acknowledgements", shop.name);
    for is_first in [true, false] {
        let answer = admin
            .api(&line, json!({ "message_id": "default:order.paid:lost" }))
            .await;
        assert_eq!(answer.json(), json!({ "is_first": is_first }));
    }
    assert_eq!(
        admin
            .api(&line, json!({ "message_id": "nothing" }))
            .await
            .status,
        404
    );
    let timeline = shop.cli("orders show lost").await.ok();
    assert!(
        timeline.contains("acknowledged") && timeline.contains("by api"),
        "{timeline}"
    );

    assert_eq!(
        shop.json(&format!("queues unwatch {}", shop.name)).await["changed"],
        1
    );
    expect_status(&shop, "unacknowledged", 0).await;
    shop.expect("select count(*) from shiponce.watches", "0")
        .await;
}

#[tokio::test]
async fn prune_leaves_what_is_unacknowledged_and_an_acknowledgement_outlives_its_message() {
    let shop = shop_with("#", WATCHED).await;
    let _relay = shop.relay().await;
    shop.enqueue(1, 3, "null").await;
    shop.expect_outbox("published 3").await;
    for id in ["note:1", "note:2"] {
        shop.sql(&acknowledge(&shop, id)).await;
    }
    expect_status(&shop, "unacknowledged", 1).await;
    shop.sql(
        "update shiponce.fulfilment_outbox set published_at = now() - interval '500 days';
         update shiponce.acknowledgements set at = now() - interval '500 days' where message_id like '%:1'",
    )
    .await;
    for _ in 0..2 {
        shop.cli("prune --older-than 90d --archive archive")
            .await
            .ok();
    }
    assert_eq!(
        shop.sql("select dedupe_key from shiponce.fulfilment_outbox")
            .await,
        "default:note:3"
    );
    assert_eq!(shop.sql(&acknowledge(&shop, "note:2")).await, "f");
    assert!(
        shop.sql_error(&acknowledge(&shop, "note:1"))
            .await
            .contains("pruned")
    );
}
