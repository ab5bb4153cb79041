//! Pruning, and reading the archive.

use crate::prelude::*;

const AGE: &str = "update shiponce.webhook_receipts set received_at = received_at - interval '91 days';
                   update shiponce.fulfilment_outbox set created_at = created_at - interval '91 days', \
                       published_at = published_at - interval '91 days'";

/// Prunes all that can go, and checks that a dry run counts the same.
async fn prune_all(shop: &Shop) -> Value {
    let line = "prune --older-than 0s --force --archive old";
    let counted = shop.json(&format!("{line} --dry-run")).await;
    let pruned = shop.json(line).await;
    for kind in ["receipts", "messages"] {
        assert_eq!(counted[kind], pruned[kind]);
    }
    pruned
}

/// Each payment that still has receipts, with how many.
async fn kept_receipts(shop: &Shop) -> String {
    let payments = "select payment_id from shiponce.webhook_receipts";
    tally(shop.sql(payments).await.lines().map(str::to_owned))
}

async fn kept_messages(shop: &Shop) -> String {
    shop.sql(
        "select string_agg(substr(dedupe_key, length('default:') + 1), ' ' order by id)
         from shiponce.fulfilment_outbox",
    )
    .await
}

async fn until_judged(shop: &Shop) {
    shop.expect("select count(*) from shiponce.orders_to_judge", "0")
        .await;
}

#[tokio::test]
async fn a_payments_receipts_stay_while_anything_about_it_is_open() {
    let (shop, receiver) = shop_with_receiver().await;
    for order in [
        "abandoned",
        "conflict",
        "disputed",
        "done",
        "held",
        "refunding",
        "short",
        "unread",
    ] {
        shop.register(order).await;
    }
    let conflicting = Stripe.webhook(Captured, "conflict");
    let unread = Stripe.webhook(Refund, "unread");
    for webhook in [
        Stripe.webhook(Failed, "abandoned"),
        conflicting.clone(),
        conflicting.clone().with("50000", "7"),
        Stripe.webhook(Captured, "disputed"),
        Stripe.webhook(DisputeOpened, "disputed"),
        Stripe.webhook(Captured, "done"),
        Stripe.webhook(Authorized, "held"),
        Stripe.webhook(Captured, "refunding"),
        Stripe
            .event(Refund, "refunding")
            .of(100)
            .webhook()
            .with("succeeded", "pending"),
        Stripe.event(Captured, "short").of(100).webhook(),
        Stripe.webhook(Captured, "unread"),
        unread.clone(),
        Stripe.webhook(Captured, "orderless"),
    ] {
        receiver.deliver(&webhook).await;
    }
    shop.sql(&format!(
        "update shiponce.webhook_receipts set outcome = 'error' where event_id = '{}';
         update shiponce.webhook_receipts set outcome = 'applied', retry_at = null where payment_id = 'pi_orderless'",
        unread.event_id
    ))
    .await;
    until_judged(&shop).await;
    prune_all(&shop).await;
    assert_eq!(
        kept_receipts(&shop).await,
        "pi_conflict 1, pi_disputed 2, pi_held 1, pi_orderless 1, pi_refunding 2, pi_short 1, pi_unread 2"
    );

    for line in [
        format!("receipts acknowledge {}", conflicting.event_id),
        format!("receipts dismiss {}", unread.event_id),
        "orders dismiss short".to_owned(),
    ] {
        shop.cli(&line).await.ok();
    }
    for event in [
        Stripe.event(DisputeWon, "disputed"),
        Stripe.event(Captured, "held"),
        Stripe.event(Refund, "refunding").of(100),
    ] {
        assert_eq!(receiver.deliver(&event.webhook()).await, "applied");
    }
    until_judged(&shop).await;
    prune_all(&shop).await;
    assert_eq!(kept_receipts(&shop).await, "pi_orderless 1");
}

#[tokio::test]
async fn an_order_that_the_old_handler_refused_can_be_taken_over_whole_after_pruning() {
    let shop = Shop::open().await;
    let old = Mock::start(|_| async { axum::http::StatusCode::INTERNAL_SERVER_ERROR }).await;
    let shadow = format!("mode = 'shadow'\nforward_to = '{}'", old.url);
    shop.configure(&Stripe.endpoint(&shadow), &["#"]);
    let receiver = shop.receiver().await;
    for order in ["refused", "unnoted"] {
        shop.register(order).await;
        receiver.send(Stripe, Captured, order).await;
    }
    let refund = Stripe.event(Refund, "refused").of(100).webhook();
    receiver.deliver(&refund).await;
    drop(receiver);
    // It was accepted, and no receiver has noted that yet.
    shop.sql(
        "update shiponce.webhook_deliveries set forward_status = 200
         where receipt_id in (select id from shiponce.webhook_receipts where reference = 'unnoted')",
    )
    .await;

    prune_all(&shop).await;
    assert_eq!(kept_receipts(&shop).await, "pi_refused 2, pi_unnoted 1");
    assert_eq!(shop.json("status").await["unaccepted_orders"], 1);
    shop.cli("orders take-over refused").await.ok();
    shop.expect_outbox("pending 2").await;
}

#[tokio::test]
async fn unrouted_news_of_goods_and_the_message_of_an_open_review_stay() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("short").await;
    let short = Stripe.event(Captured, "short").of(100).webhook();
    assert_eq!(receiver.deliver(&short).await, "review");
    shop.enqueue(1, 5, "null").await;
    shop.sql(
        "update shiponce.fulfilment_outbox set state = 'unrouted';
         update shiponce.messages set event_type = type
         from unnest('{order.refunded,order.cancelled,order.renewed,order.restored,payment.failed}'::text[])
             with ordinality types(type, n)
         where dedupe_key = 'default:note:' || n;
         update shiponce.fulfilment_outbox set state = state",
    )
    .await;
    let types = "select string_agg(event_type, ' ' order by id) from shiponce.fulfilment_outbox";
    prune_all(&shop).await;
    assert_eq!(
        shop.sql(types).await,
        "payment.needs_review order.refunded order.cancelled order.renewed order.restored"
    );
    shop.cli("orders dismiss short").await.ok();
    shop.cli("outbox discard --state unrouted").await.ok();
    until_judged(&shop).await;
    prune_all(&shop).await;
    assert_eq!(shop.sql(types).await, "");
}

#[tokio::test]
async fn a_message_stays_while_it_is_watched_undelivered_or_owed_to_a_missing_queue() {
    let shop = Shop::open().await;
    shop.enqueue(1, 6, "null").await;
    // The queue may have held the fourth, and left the settings after the fifth.
    shop.sql(
        "update shiponce.fulfilment_outbox
         set state = 'published', published_at = now() - interval '1 day' + id * interval '6 minutes';
         insert into shiponce.watches (queue, message_id, tenant, due_at)
         select 'watched', dedupe_key, tenant, now() from shiponce.fulfilment_outbox where id = 1;
         insert into shiponce.posts (queue, message_id, tenant, body, is_given_up)
         values ('posted', 'default:note:2', 'default', '', true);
         insert into shiponce.queues (name, key_regex, held_since, listed_at)
         values ('missing', '.*', now() - interval '1 day' + interval '20 minutes', now() - interval '1 day' + interval '33 minutes');
         select shiponce.note_queue_missing('missing', 0)",
    )
    .await;
    prune_all(&shop).await;
    assert_eq!(kept_messages(&shop).await, "note:1 note:2 note:4 note:5");
    let erased = shop.json("erase --containing default:note:4").await;
    assert_eq!(
        erased["skipped"][0]["reason"],
        "a message that a missing queue is owed"
    );

    shop.sql("select shiponce.refill_queue('missing', 1, 100)")
        .await;
    shop.expect_outbox("pending 2, published 2").await;
}

#[tokio::test]
async fn a_dead_letter_can_be_acknowledged_when_it_is_redriven_after_pruning() {
    let shop = Shop::open().await;
    let queue = &shop.name;
    let _relay = shop.relay().await;
    shop.enqueue(1, 2, "'k'").await;
    shop.expect_outbox("published 2").await;
    shop.broker().await.reject(queue, 1).await;
    let acknowledge =
        |n: u32| format!("select shiponce.acknowledge('{queue}', 'default:note:{n}')");
    shop.sql(&acknowledge(2)).await;
    expect_dead_letters(&shop, 1).await;

    prune_all(&shop).await;
    assert_eq!(kept_messages(&shop).await, "note:1");
    shop.cli(&format!("queues redrive {queue}")).await.ok();
    expect_dead_letters(&shop, 0).await;
    assert_eq!(shop.sql(&acknowledge(1)).await, "t");
    assert_eq!(prune_all(&shop).await["messages"], 1);
}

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
