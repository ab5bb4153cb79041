//! Pruning, and reading the archive.

use crate::prelude::*;

const AGE: &str = "update shiponce.webhook_receipts set received_at = received_at - interval '91 days';
                   update shiponce.fulfilment_outbox set created_at = created_at - interval '91 days', \
                       published_at = published_at - interval '91 days'";

#[tokio::test]
async fn finished_rows_go_to_the_archive_and_a_pruned_event_ships_nothing() {
    let (shop, receiver) = shop_with_receiver().await;
    let _relay = shop.relay().await;
    shop.register("o").await;
    let mut paid = Razorpay.webhook(Captured, "o");
    let note = paid
        .body
        .windows(5)
        .position(|window| window == b"Buyer")
        .unwrap();
    paid.body[note] = 0xff;
    for event in [&paid, &paid, &Razorpay.webhook(Captured, "waits")] {
        receiver.deliver(event).await;
    }
    shop.enqueue(1, 1, "'k'").await;
    enqueue_oversized(&shop, "dead", "null").await;
    shop.expect_outbox("dead 1, published 2").await;
    shop.sql(AGE).await;
    receiver.send(Razorpay, Sibling, "o").await;

    shop.cli("prune --older-than 34d --archive old")
        .await
        .fails_saying("--force");
    shop.cli("prune --archive shiponce.toml/old")
        .await
        .fails_saying("cannot create");
    for flags in [" --dry-run", ""] {
        let pruned = shop.json(&format!("prune --archive old{flags}")).await;
        assert_eq!([&pruned["receipts"], &pruned["messages"]], [1, 2]);
    }
    shop.expect_outbox("dead 1").await;
    assert_eq!(
        shop.sql(
            "select (select count(*) from shiponce.webhook_receipts), \
             (select count(*) from shiponce.webhook_deliveries)"
        )
        .await,
        "2|2"
    );

    let found = shop.json("archive search o --archive old").await;
    assert_eq!(
        (
            &found[0]["dedupe_key"],
            found[1]["deliveries"].as_array().unwrap().len()
        ),
        (&json!("default:order.paid:o"), 2)
    );
    assert_eq!(
        shop.command(&["archive", "body", &paid.event_id, "--archive", "old"])
            .output()
            .unwrap()
            .stdout,
        paid.body
    );
    assert_eq!(receiver.deliver(&paid).await, "no_change");
    shop.enqueue(2, 2, "'k'").await;
    assert_eq!(
        shop.sql(
            "select dedupe_key, sequence from shiponce.fulfilment_outbox where state <> 'dead'"
        )
        .await,
        "default:note:2|2"
    );
}

#[tokio::test]
async fn a_run_that_dies_after_archiving_loses_nothing() {
    let shop = Shop::open().await;
    shop.enqueue(1, 2500, "null").await;
    shop.sql(&format!(
        "update shiponce.fulfilment_outbox set state = 'published', published_at = now(); {AGE}"
    ))
    .await;
    // The record is written between the archive and the commit.
    let second_batch_hangs =
        "if exists (select from shiponce.operator_actions) then perform pg_sleep(3); end if";
    add_trigger(
        &shop,
        "before insert on shiponce.operator_actions",
        second_batch_hangs,
    )
    .await;
    let mut prune = Process::spawn(shop.command(&["prune", "--archive", "old"]));
    shop.expect(
        "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'",
        "1",
    )
    .await;
    prune.kill();
    shop.sql("drop function shop_trigger cascade").await;
    shop.expect_outbox("published 1500").await;
    assert_eq!(shop.json("prune --archive old").await["messages"], 1500);

    let mut archived = BTreeSet::new();
    for file in std::fs::read_dir(shop.path("old")).unwrap() {
        let text = std::io::read_to_string(flate2::read::GzDecoder::new(
            std::fs::File::open(file.unwrap().path()).unwrap(),
        ))
        .unwrap();
        archived
            .extend(text.lines().map(|line| {
                serde_json::from_str::<Value>(line).unwrap()["dedupe_key"].to_string()
            }));
    }
    assert_eq!(archived.len(), 2500);
    assert_eq!(
        shop.json("archive search default:note:1500 --archive old")
            .await
            .as_array()
            .unwrap()
            .len(),
        1
    );
}
