//! Gateways that are down, slow, wrong or strict, and reconcilers that die.

use shiponce_tests::read_api::{API_SECRET, Trouble};

use super::{EAGER, IDLE, await_pass, simulate, sources};
use crate::prelude::*;

const FAILING: &str =
    "select string_agg(endpoint, ' ' order by endpoint) from shiponce.reconciliations
                       where last_error is not null and read_until is null";

#[tokio::test]
async fn a_gateway_that_is_down_stops_only_itself_and_moves_no_cursor() {
    let shop = Shop::open().await;
    let apis = simulate(&shop, &[Razorpay, Stripe], EAGER).await;
    apis[1].state().trouble = Trouble::Down("events");
    for api in &apis {
        api.happen(
            &api.gateway
                .webhook(Captured, &order_for(&shop, api.gateway, "o").await),
        );
    }
    let reconciler = shop.reconciler().await;
    shop.expect_order("razorpay-o", "paid: order.paid").await;
    shop.expect(FAILING, "stripe").await;
    shop.expect_order("stripe-o", "payment_pending:").await;
    assert_eq!(
        reconciler.metric("shiponce_failing_reconciliations").await,
        Some(1.0)
    );
    assert!(shop.json("status").await["reconciler_behind_seconds"].as_f64() > Some(0.0));

    apis[1].state().trouble = Trouble::None;
    shop.expect_order("stripe-o", "paid: order.paid").await;
    await_pass(&shop, 2).await;
    assert_eq!(shop.json("status").await["failing_reconciliations"], 0);

    drop(reconciler);
    shop.cli("reconcile stripe --forget").await.ok();
    assert_eq!(
        shop.sql("select endpoint from shiponce.reconciliations")
            .await,
        "razorpay"
    );
}

#[tokio::test]
async fn a_poll_that_postgres_never_answers_does_not_stop_the_passes() {
    let mut shop = Shop::open().await;
    let proxy = use_database_proxy(&mut shop).await;
    let apis = simulate(&shop, &[Razorpay], EAGER).await;
    let reconciler = shop.reconciler().await;
    proxy.set(Fault::LoseReplyTo {
        request: b"urgent_lookups",
        cuts: false,
    });
    reconciler.says("cannot see what is due").await;
    shop.register("o").await;
    apis[0].happen(&Razorpay.webhook(Captured, "o"));
    shop.expect_order("o", "paid: order.paid").await;
}

#[tokio::test]
async fn a_bad_key_is_named_by_doctor_and_is_never_shown() {
    let shop = Shop::open().await;
    let _apis = simulate(&shop, &Gateway::WITH_API, EAGER).await;
    let levels = async || {
        let said = shop.cli("doctor --json").await.out;
        assert!(!said.contains("mistyped"), "{said}");
        let findings: Vec<Value> = serde_json::from_str(&said).unwrap();
        let keys = findings.iter().filter(|found| found["check"] == "api key");
        tally(keys.map(|found| found["level"].as_str().unwrap().to_owned()))
    };
    assert_eq!(levels().await, "ok 7");
    let settings = shop.read("shiponce.toml");
    shop.write(
        "shiponce.toml",
        settings
            .replace(API_SECRET, "mistyped")
            .replace(SECRET, "mistyped"),
    );
    assert_eq!(levels().await, "fail 7");
    let reconciler = shop.reconciler().await;
    shop.expect(
        FAILING,
        "cashfree paypal paystack payu phonepe razorpay stripe",
    )
    .await;
    let log = reconciler.log();
    assert!(
        log.contains("refuses the key") && !log.contains("mistyped"),
        "{log}"
    );
}

#[tokio::test]
async fn an_answer_that_is_no_list_is_never_taken_for_an_empty_window() {
    let shop = Shop::open().await;
    let apis = simulate(&shop, &Gateway::WITH_LISTS, IDLE).await;
    let elsewhere = Mock::accepting().await;
    for (trouble, words) in [
        (
            Trouble::Says(r#"{"status":0,"msg":"later"}"#.to_owned()),
            "gateway",
        ),
        (
            Trouble::Says("<html>maintenance</html>".to_owned()),
            "gateway",
        ),
        (Trouble::Says(" ".repeat(9 << 20)), "is over"),
        (Trouble::Redirect(elsewhere.url.clone()), "307"),
    ] {
        for api in &apis {
            api.state().trouble = trouble.clone();
        }
        let ran = shop.cli("reconcile --since 1h --json").await;
        ran.fails_saying(words);
        let report: Value = serde_json::from_str(&ran.out).unwrap();
        let endpoints = report["endpoints"].as_array().unwrap();
        assert_eq!(endpoints.len(), apis.len(), "{report}");
        assert!(
            endpoints
                .iter()
                .all(|endpoint| endpoint["error"].is_string())
        );
    }
    assert!(elsewhere.seen().is_empty());
}

#[tokio::test]
async fn a_429_is_waited_out() {
    let shop = Shop::open().await;
    let apis = simulate(&shop, &[Cashfree], IDLE).await;
    apis[0].happen(&Cashfree.webhook(Captured, "o"));
    apis[0].state().trouble = Trouble::Throttled(2);
    shop.register("o").await;
    shop.cli("reconcile --since 1h").await.ok();
    shop.expect_order("o", "paid: order.paid").await;
    assert_eq!(apis[0].count("/recon"), 3);
}

#[tokio::test]
async fn replicas_share_one_rate_limit() {
    let shop = Shop::open().await;
    let apis = simulate(&shop, &[Stripe], "every = '100ms', max_per_minute = 4").await;
    let _reconcilers = [shop.reconciler().await, shop.reconciler().await];
    // The fifth pass has its lease and renews it, for as long as it waits for the limit.
    let is_waiting = "select pass_count = 4 and due_at > read_until + interval '11 seconds' from shiponce.reconciliations";
    shop.expect(is_waiting, "t").await;
    assert_eq!(apis[0].count("/events"), 4);
}

#[tokio::test]
async fn another_replica_takes_over_the_pass_of_one_that_is_killed_in_a_list() {
    let shop = Shop::open().await;
    let apis = simulate(&shop, &[Stripe], IDLE).await;
    shop.register("o").await;
    apis[0].happen(&Stripe.webhook(Captured, "o"));
    apis[0].state().trouble = Trouble::Stalled;
    let mut first = shop.reconciler().await;
    wait::until("it is in the list", async || apis[0].state().stalled > 0).await;
    let _second = shop.reconciler().await;
    first.kill();
    assert_eq!(
        shop.sql("select read_until is null from shiponce.reconciliations")
            .await,
        "t"
    );
    apis[0].state().trouble = Trouble::None;
    shop.expect_order("o", "paid: order.paid").await;
    assert_eq!(sources(&shop).await, "api 1");
}

#[tokio::test]
async fn a_mistake_in_the_api_setting_is_named_and_quotes_no_key() {
    let shop = Shop::open().await;
    for (gateway, setting, words) in [
        (
            Stripe,
            "api = { secret = 'hidden', url = 'http://pay.invalid' }",
            "must be https://",
        ),
        (
            Razorpay,
            "api = { secret = 'hidden' }",
            "`api.key` is required",
        ),
        (Stripe, "api = 'hidden'", "`api` must be a table"),
        (
            Stripe,
            "api = { secret = 'hidden', every = 'often' }",
            "`api.every`",
        ),
        (Vyapar, "api = {}", "has no read API"),
    ] {
        shop.configure(&gateway.endpoint(setting), &["#"]);
        let ran = shop.cli("reconciler").await;
        ran.fails_saying(words);
        assert!(!ran.err.contains("hidden"), "{}", ran.err);
    }
}

#[tokio::test]
async fn a_capture_waits_for_the_refund_that_the_list_has_shown() {
    let shop = Shop::open().await;
    let api = simulate(&shop, &[Cashfree], IDLE).await.remove(0);
    shop.register("o").await;
    for kind in [Captured, Refund] {
        api.happen(&Cashfree.webhook(kind, "o"));
    }
    for (status, body) in [(404, "{}"), (200, "[]")] {
        api.state().trouble = Trouble::Answers("refunds", status, body);
        shop.cli("reconcile cashfree --since 1h")
            .await
            .fails_saying("refund");
        shop.expect_order("o", "payment_pending:").await;
    }
    api.state().trouble = Trouble::None;
    shop.cli("reconcile cashfree --since 1h").await.ok();
    shop.expect_order("o", "refunded: refund.succeeded").await;
}
