//! The commands that an operator uses.

use crate::prelude::*;

#[tokio::test]
async fn the_timeline_shows_why_a_refund_fired_twice_and_is_found_by_any_id() {
    let (shop, receiver) = shop_with_receiver().await;
    let _relay = shop.relay().await;
    shop.cli("orders register o --amount 50000 --currency INR")
        .await
        .ok();
    let refund = |name| Stripe.event(Refund, "o").case(name).of(100).webhook();
    let first = refund("a");
    for event in [
        Stripe.webhook(Captured, "o"),
        first.clone(),
        first.clone(),
        refund("b"),
    ] {
        receiver.deliver(&event).await;
    }
    shop.expect_outbox("published 3").await;
    for id in ["o", "pi_o", "case_o_b", &first.event_id] {
        let timeline = shop.json(&format!("orders show {id}")).await;
        let word = |entry: &Value| {
            let words = [
                &entry["delivery"]["outcome"],
                &entry["transition"]["to"],
                &entry["message"]["event_type"],
                &entry["action"]["action"],
            ];
            words
                .into_iter()
                .find_map(Value::as_str)
                .unwrap()
                .to_owned()
        };
        let story: Vec<String> = timeline["entries"]
            .as_array()
            .unwrap()
            .iter()
            .map(word)
            .collect();
        assert_eq!(
            story.join(" "),
            "orders.register applied paid order.paid applied partially_refunded refund.succeeded duplicate \
             applied refund.succeeded"
        );
    }
    let table = shop.cli("orders show o").await.ok();
    for words in [
        "2.00 INR refunded",
        "gateway's time 2026-01-01 00:00:00",
        "refund case_o_b succeeded",
        "published 20",
        &first.event_id,
    ] {
        assert!(table.contains(words), "{words} in {table}");
    }
    shop.cli("orders show o --tenant other")
        .await
        .fails_saying("no order");
    shop.cli("orders cancel o")
        .await
        .fails_saying("not cancelled");
}

#[tokio::test]
async fn accepting_a_review_ships_once_and_dismissing_ships_nothing() {
    let (shop, receiver) = shop_with_receiver().await;
    for order in ["short", "odd"] {
        shop.register(order).await;
        receiver
            .deliver(&Razorpay.event(Captured, order).of(49900).webhook())
            .await;
    }
    receiver
        .deliver(&Razorpay.event(Captured, "short").attempt(2).of(5).webhook())
        .await;
    assert_eq!(shop.json("status").await["open_reviews"], 3);
    shop.cli("orders accept short")
        .await
        .fails_saying("name one");
    let tries =
        join_all((0..3).map(|_| {
            shop.cli("orders accept short --payment pi_short --actor mira --note agreed")
        }))
        .await;
    assert_eq!(tries.iter().filter(|ran| ran.code == Some(0)).count(), 1);
    shop.cli("orders dismiss odd").await.ok();
    receiver
        .deliver(&Razorpay.event(Sibling, "odd").of(49900).webhook())
        .await;
    shop.expect_order(
        "short",
        "paid: payment.needs_review payment.needs_review order.paid",
    )
    .await;
    shop.expect_order("odd", "payment_pending: payment.needs_review")
        .await;
    assert_eq!(
        shop.json("orders reviews").await["items"][0]["payment_id"],
        "pi_short_2"
    );
    let actions = shop
        .sql("select action, target, actor, note from shiponce.operator_actions order by id")
        .await;
    assert_eq!(
        actions,
        "orders.accept|short|mira|agreed\norders.dismiss|odd|tester|"
    );
}

#[tokio::test]
async fn a_conflict_is_shown_as_a_diff_and_a_replay_never_ships_twice() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    let event = Stripe.event(Captured, "o");
    receiver.deliver(&event.webhook()).await;
    receiver.deliver(&event.clone().of(7).webhook()).await;
    assert_eq!(
        shop.json("receipts list --outcome conflict").await["items"][0]["event_id"],
        event.id
    );
    let shown = shop.cli(&format!("receipts show {}", event.id)).await.ok();
    assert!(
        shown.contains("-      \"amount\": 50000,\n+      \"amount\": 7,"),
        "{shown}"
    );

    assert_eq!(
        shop.json("receipts replay --since 1h --dry-run").await,
        json!({ "changed": 1, "dry_run": true })
    );
    shop.cli("receipts dismiss --tenant default")
        .await
        .fails_saying("give a filter");
    assert!(
        shop.cli(&format!("receipts replay {}", event.id))
            .await
            .ok()
            .contains("applied")
    );
    shop.expect_order("o", "paid: order.paid").await;
    assert_eq!(
        shop.sql("select count(*) from shiponce.operator_actions")
            .await,
        "1"
    );

    shop.cli(&format!("receipts dismiss {}", event.id))
        .await
        .fails_saying("is finished");
    assert_eq!(
        receiver.deliver(&Razorpay.raw("broken", "{")).await,
        "error"
    );
    assert_eq!(shop.json("receipts dismiss --since 1h").await["changed"], 1);
    assert_eq!(
        shop.sql("select outcome from shiponce.webhook_receipts order by id")
            .await,
        "applied\nignored"
    );
}

#[tokio::test]
async fn messages_are_resent_by_filter_and_time_under_the_same_ids() {
    let shop = Shop::open().await;
    let _relay = shop.relay().await;
    shop.enqueue(1, 1500, "(n % 30)::text").await;
    let first = shop.delivered().await;
    shop.sql("update shiponce.fulfilment_outbox set created_at = '2026-01-01Z' where id <= 300")
        .await;
    shop.cli("outbox resend --tenant default")
        .await
        .fails_saying("give a filter");
    shop.cli("outbox discard default:note:1")
        .await
        .fails_saying("and not published");
    shop.cli("outbox retry default:note:none")
        .await
        .fails_saying("no outbox row");
    assert_eq!(
        shop.json("outbox resend --type note --dry-run").await["changed"],
        1500
    );
    assert_eq!(
        shop.json("outbox resend --type note --since 2026-01-02")
            .await["changed"],
        1200
    );
    let again = shop.delivered().await;
    assert_eq!((again.len(), distinct_in_order(&again)), (1200, 1200));
    assert_eq!(
        distinct_in_order(&first.into_iter().chain(again).collect::<Vec<_>>()),
        1500
    );
    assert_eq!(
        shop.sql("select count(*) from shiponce.operator_actions where action = 'outbox.resend'")
            .await,
        "1200"
    );
    assert_eq!(
        shop.json("outbox show default:note:9").await["body"]["data"],
        9
    );
}

#[tokio::test]
async fn a_buyers_text_stays_text_at_the_terminal_and_in_csv() {
    let (shop, receiver) = shop_with_receiver().await;
    let reference = "=cmd|\x1b[2J\u{202e},\"x\"";
    shop.register(reference).await;
    let event = Event {
        id: "@evt".to_owned(),
        ..Stripe.event(Captured, reference)
    }
    .webhook();
    for _ in 0..6 {
        receiver.deliver(&event).await;
    }
    receiver.send(Stripe, Failed, "other").await;
    for command in [
        "orders show @evt",
        "receipts list",
        "receipts show @evt",
        "outbox list",
        "report duplicates",
    ] {
        let shown = shop.cli(command).await.ok();
        assert!(
            shown.contains("=cmd|\\u{1b}[2J\\u{202e}") && !shown.contains(['\x1b', '\u{202e}']),
            "{shown}"
        );
    }
    let csv = shop.cli("report duplicates --csv").await.ok();
    let expected = [
        "endpoint,default,stripe,,,,7,5,0.7143,0",
        r#"event,default,stripe,'@evt,payment_intent.succeeded,"'=cmd|\u{1b}[2J\u{202e},""x""",6,,,"#,
    ];
    assert_eq!(csv.lines().skip(1).collect::<Vec<_>>(), expected);
    assert_eq!(
        shop.json("report duplicates --month 2020-02").await["endpoints"],
        json!([])
    );
    shop.cli("report duplicates --month 2020-13")
        .await
        .fails_saying("YYYY-MM");
}

#[tokio::test]
async fn the_doctor_names_each_fault_with_its_remedy() {
    let mut shop = Shop::unmigrated(&from_runner("DATABASE_URL"), &from_runner("AMQP_URL")).await;
    shop.configure(&Stripe.endpoint(""), &["*.refund.*"]);
    let mut idle = shop.session().await;
    idle.sql("begin; select 1").await;
    let ran = shop.cli("doctor --long-transaction 1ms").await;
    ran.fails_saying("checks that failed");
    for words in [
        "run `shiponce migrate`",
        "takes default.order.paid",
        "pg_terminate_backend",
        "start a relay",
    ] {
        assert!(ran.out.contains(words), "{words} in {}", ran.out);
    }
    idle.sql("commit").await;
    shop.configure(&Stripe.endpoint(""), &["#"]);
    shop.cli("migrate").await.ok();
    let _relay = shop.relay().await;
    let findings = shop.json("doctor").await;
    let levels = findings.as_array().unwrap().iter();
    let levels: BTreeSet<_> = levels.map(|finding| finding["level"].as_str()).collect();
    assert_eq!(levels, [Some("ok")].into(), "{findings}");
    shop.env = vec![("AMQP_URL", shop.amqp_url.replace(":guest", ":wrong"))];
    assert!(shop.cli("doctor").await.out.contains("check AMQP_URL"));
    assert!(
        shop.cli("completions bash")
            .await
            .ok()
            .contains("dispute-opened")
    );
}
