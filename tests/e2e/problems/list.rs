//! The list itself: its order and pages, dismissing, and the views that are made from it.

use crate::prelude::*;

/// Gives each order a payment that is too small, in this order.
async fn underpay(shop: &Shop, receiver: &Server, references: &[&str]) {
    for reference in references {
        shop.register(reference).await;
        let webhook = Razorpay.event(Captured, reference).of(100).webhook();
        assert_eq!(receiver.deliver(&webhook).await, "review");
    }
}

fn references(page: &Value) -> Vec<&str> {
    let problems = page["items"].as_array().unwrap().iter();
    problems
        .map(|problem| problem["reference"].as_str().unwrap_or("-"))
        .collect()
}

#[tokio::test]
async fn one_problem_is_in_every_view_and_ends_with_its_cause() {
    let (shop, receiver) = shop_with_receiver().await;
    let _relay = shop.relay().await;
    assert_eq!(shop.cli("status --check").await.ok(), "No problems.\n");
    assert_eq!(
        shop.json("problems").await,
        json!({"items": [], "next": null})
    );

    underpay(&shop, &receiver, &["o"]).await;
    let problem = &shop.json("problems").await["items"][0];
    for (field, value) in [
        ("kind", "review"),
        ("severity", "routine"),
        ("tenant", "default"),
        ("remedy", "shiponce orders show o"),
    ] {
        assert_eq!(problem[field], value);
    }
    assert!(
        problem["summary"]
            .as_str()
            .unwrap()
            .contains("amount_mismatch")
    );
    let admin = shop.admin().await;
    assert_eq!(
        admin
            .api("GET /v1/problems?kind=review", Value::Null)
            .await
            .json()["items"][0],
        *problem
    );
    let checked = shop.cli("status --check").await;
    assert_eq!(checked.code, Some(1));
    assert!(
        checked
            .out
            .starts_with("There is 1 problem, and it is not urgent.")
    );
    assert_eq!(shop.json("status").await["problems"], 1);
    let series = r#"shiponce_problems{kind="review",severity="routine"}"#;
    wait::until_eq(series, Some(1.0), async || receiver.metric(series).await).await;
    assert!(
        shop.cli("doctor")
            .await
            .ok()
            .contains("problems --kind review")
    );

    shop.cli("orders accept o").await.ok();
    shop.cli("status --check").await.ok();
    wait::until_eq(series, Some(0.0), async || receiver.metric(series).await).await;

    receiver.deliver(&Razorpay.raw("unreadable", "{")).await;
    let doctor = shop.cli("doctor").await;
    assert_eq!(doctor.code, Some(1));
    assert!(doctor.out.contains("A receipt is in error: 1"));
}

#[tokio::test]
async fn kinds_are_merged_oldest_first_and_pages_neither_repeat_nor_skip() {
    let (shop, receiver) = shop_with_receiver().await;
    let _relay = shop.relay().await;
    underpay(&shop, &receiver, &["a", "b"]).await;
    shop.register("c").await;
    add_trigger(
        &shop,
        "after update on shiponce.orders",
        "if new.reference = 'c' then raise 'no'; end if",
    )
    .await;
    assert_eq!(receiver.send(Razorpay, Captured, "c").await, "error");
    underpay(&shop, &receiver, &["d", "e"]).await;

    let mut seen = Vec::new();
    let mut after = json!(0);
    while !after.is_null() {
        let page = shop
            .json(&format!("problems --limit 2 --after {after}"))
            .await;
        seen.push(references(&page).join(""));
        after = page["next"].clone();
    }
    assert_eq!(seen, ["ab", "-d", "e"]);
    assert!(references(&shop.json("problems --tenant other").await).is_empty());
    shop.cli("problems --kind reviews")
        .await
        .fails_saying("is not a kind of problem");
}

#[tokio::test]
async fn a_dismissal_takes_a_note_and_lasts_until_something_new_happens() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("a").await;
    let again = Razorpay.event(Captured, "a").of(100).webhook();
    receiver.deliver(&again).await;
    underpay(&shop, &receiver, &["b"]).await;
    let listed = async || references(&shop.json("problems --kind review").await).join(" ");
    let first = &shop.json("problems --kind review").await["items"][0];
    let dismiss = format!("problems dismiss {}", first["subject"].as_str().unwrap());
    shop.cli(&dismiss).await.fails_saying("needs a note");
    shop.cli("problems dismiss --note all")
        .await
        .fails_saying("does not take everything");
    shop.cli(&format!("{dismiss} --note later --actor asha"))
        .await
        .ok();
    assert_eq!(listed().await, "b");
    assert_eq!(shop.json("status").await["open_reviews"], 2);
    let recorded = "select action, actor, note from shiponce.operator_actions";
    assert_eq!(
        shop.sql(recorded).await,
        "problems.dismiss|asha|review: later"
    );

    assert_eq!(receiver.deliver(&again).await, "duplicate");
    assert_eq!(listed().await, "b");
    receiver
        .deliver(&Razorpay.event(Refund, "a").of(10).webhook())
        .await;
    assert_eq!(listed().await, "a b");
    assert_eq!(
        shop.json("problems dismiss --kind review --note later")
            .await["changed"],
        2
    );
    assert_eq!(listed().await, "");
}

#[tokio::test]
async fn a_remedy_is_safe_to_paste_whatever_the_reference() {
    let (shop, receiver) = shop_with_receiver().await;
    let odd = ["--help", "it's $(touch pwned); `id` *", "two words"];
    for (number, reference) in odd.iter().enumerate() {
        shop.register(reference).await;
        let reference = shiponce_tests::sql::quoted(reference);
        shop.sql(&format!(
            "select shiponce.record_payment({reference}, 'cash', 'p{number}', 1, 'INR')"
        ))
        .await;
    }
    expect_status(&shop, "open_reviews", 3).await;
    drop(receiver);
    for problem in shop.json("problems --kind review").await["items"]
        .as_array()
        .unwrap()
    {
        let shown = shop.run_remedy(problem).await;
        assert!(
            shown.contains(problem["reference"].as_str().unwrap()),
            "{shown}"
        );
        assert!(shown.contains("amount_mismatch"), "{shown}");
    }
}

#[tokio::test]
async fn a_count_that_cannot_be_taken_is_a_problem_and_never_zero() {
    let (shop, receiver) = shop_with_receiver().await;
    underpay(&shop, &receiver, &["o"]).await;
    wait::until_eq("the gauge", Some(1.0), async || {
        receiver.metric("shiponce_open_reviews").await
    })
    .await;
    let mut holder = shop.session().await;
    holder.sql("begin; lock table shiponce.reviews").await;

    expect_problems(&shop, "uncounted", &["review"]).await;
    assert_eq!(shop.json("status").await["open_reviews"], Value::Null);
    assert_eq!(shop.cli("status --check").await.code, Some(1));
    let series = r#"shiponce_problems{kind="uncounted",severity="urgent"}"#;
    wait::until_eq(series, Some(1.0), async || receiver.metric(series).await).await;
    assert_eq!(receiver.metric("shiponce_open_reviews").await, Some(1.0));
    shop.cli("problems dismiss review --note no")
        .await
        .fails_saying("no problem that can be dismissed");

    holder.sql("rollback").await;
    expect_problems(&shop, "uncounted", &[]).await;
}

#[tokio::test]
async fn a_count_stops_and_problems_behind_dismissed_ones_are_still_counted() {
    let shop = Shop::open().await;
    let add = |first, last| {
        format!(
        "insert into shiponce.webhook_receipts (tenant, gateway, event_id, event_type, outcome, endpoint, mode, body, body_sha256)
         select 'default', 'stripe', n::text, 'odd', 'error', 'stripe', 'enforce', '', '' from generate_series({first}, {last}) n"
    )
    };
    shop.sql(&add(1, 10_500)).await;
    assert!(shop.cli("status").await.ok().contains("over 10,000"));
    let dismissed = shop
        .json("problems dismiss --kind receipt_error --note known")
        .await;
    assert_eq!(dismissed["changed"], 10_500);
    shop.sql(&add(10_501, 10_502)).await;
    let counted = "select listed_count from shiponce.count_problems(null, 10001) where kind = 'receipt_error'";
    assert_eq!(shop.sql(counted).await, "2");
}

#[tokio::test]
async fn the_runbook_is_what_the_kinds_say() {
    let shop = Shop::open().await;
    let path = repository("docs/problems.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let (introduction, entries) = page.split_at(page.find("## ").unwrap());
    let explained = shop.cli("problems explain").await.ok();
    if std::env::var_os("INSTA_UPDATE").is_some() {
        std::fs::write(path, format!("{introduction}{explained}")).unwrap();
    }
    assert_eq!(
        entries, explained,
        "run with INSTA_UPDATE=always to rewrite the page"
    );
}
