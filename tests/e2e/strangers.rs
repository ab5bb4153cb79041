//! Events, keys and files that are not understood, or are of another mode or account.

use shiponce_tests::gateway::Webhook;

use crate::prelude::*;

fn of_account(field: &str, order: &str) -> Webhook {
    let envelope = format!(r#""{field}":"acct_1","livemode""#);
    Stripe
        .webhook(Captured, order)
        .with(r#""livemode""#, &envelope)
}

#[tokio::test]
async fn a_foreign_event_is_an_error_if_it_names_a_registered_order() {
    let (shop, receiver) = shop_with_receiver().await;
    let of_test_mode = |order| {
        Stripe
            .webhook(Captured, order)
            .with(r#""livemode":true"#, r#""livemode":false"#)
    };
    shop.register("o").await;
    for (order, outcome) in [("o", "error"), ("theirs", "ignored")] {
        for event in [
            of_account("account", order),
            of_account("context", order),
            of_test_mode(order),
        ] {
            assert_eq!(receiver.deliver(&event).await, outcome, "{order}");
        }
    }
    assert_eq!(shop.json("status").await["errors"], 3);
    shop.expect_order("o", "payment_pending:").await;
    assert_eq!(
        shop.sql("select count(*) from shiponce.payments").await,
        "0"
    );
    drop(receiver);

    shop.configure(&Stripe.endpoint("account = '*'"), &["#"]);
    let _receiver = shop.receiver().await;
    shop.cli("receipts replay --outcome error").await.ok();
    shop.expect_order("o", "paid: order.paid").await;
    expect_status(&shop, "errors", 1).await;
}

#[tokio::test]
async fn an_event_goes_to_the_endpoint_of_its_account_unless_it_was_dismissed() {
    let shop = Shop::open().await;
    let connect = Stripe.endpoint("name = 'connect'\naccount = 'acct_1'");
    shop.configure(&(Stripe.endpoint("") + &connect), &["#"]);
    let receiver = shop.receiver().await;
    for order in ["wanted", "dismissed"] {
        shop.register(order).await;
        let event = of_account("account", order);
        assert_eq!(receiver.deliver(&event).await, "error");
        if order == "dismissed" {
            shop.cli(&format!("receipts dismiss {}", event.event_id))
                .await
                .ok();
        }
        assert_eq!(
            receiver.deliver(&event.at("default/connect")).await,
            "duplicate"
        );
    }
    shop.expect_order("wanted", "paid: order.paid").await;
    let receipts = "select endpoint, outcome from shiponce.webhook_receipts order by id";
    assert_eq!(shop.sql(receipts).await, "connect|applied\nstripe|ignored");
    shop.expect_order("dismissed", "payment_pending:").await;
}

#[tokio::test]
async fn a_waiting_receipt_is_read_as_what_it_was_after_its_endpoints_name_is_given_away() {
    let shop = Shop::open().await;
    shop.configure(
        &Stripe.endpoint("name = 'pay'\nreference_key = 'cart'"),
        &["#"],
    );
    let receiver = shop.receiver().await;
    let event = Stripe
        .webhook(Captured, "o")
        .with("order_ref", "cart")
        .at("default/pay");
    assert_eq!(receiver.deliver(&event).await, "waiting");
    shop.expect("select gateway from shiponce.endpoints", "stripe")
        .await;
    drop(receiver);

    shop.configure(&Razorpay.endpoint("name = 'pay'"), &["#"]);
    let _receiver = shop.receiver().await;
    shop.expect("select gateway from shiponce.endpoints", "razorpay")
        .await;
    shop.register("o").await;
    shop.expect_order("o", "paid: order.paid").await;
}

#[tokio::test]
async fn a_key_of_the_other_mode_is_refused_and_not_shown() {
    let shop = Shop::open().await;
    let url = "url = 'http://127.0.0.1:9'";
    for (gateway, settings, setting) in [
        (
            Razorpay,
            format!("api = {{ key = 'rzp_test_Zq81', secret = 'Zq81', {url} }}"),
            "api.key",
        ),
        (
            Razorpay,
            format!("livemode = false\napi = {{ key = 'rzp_live_Zq81', secret = 'Zq81', {url} }}"),
            "api.key",
        ),
        (
            Stripe,
            format!("api = {{ secret = 'rk_test_Zq81', {url} }}"),
            "api.secret",
        ),
        (
            Stripe,
            format!("livemode = false\napi = {{ secret = 'sk_live_Zq81', {url} }}"),
            "api.secret",
        ),
        (
            Cashfree,
            format!("api = {{ key = 'TESTZq81', secret = 'Zq81', {url} }}"),
            "api.key",
        ),
    ] {
        shop.configure(&gateway.endpoint(&settings), &["#"]);
        for line in [
            "doctor",
            "reconciler",
            &format!("reconcile {} --since 1h", gateway.name()),
        ] {
            let ran = shop.cli(line).await;
            let said = format!("{}{}", ran.out, ran.err);
            assert_eq!(ran.code, Some(1), "{line}: {said}");
            assert!(
                said.contains(&format!("`{setting}` is for")) && !said.contains("Zq81"),
                "{line}: {said}"
            );
        }
    }
    shop.configure(
        &Cashfree.endpoint("").replace(SECRET, "cfsk_ma_test_Zq81"),
        &["#"],
    );
    shop.cli("receiver")
        .await
        .fails_saying("`secrets` is for test mode");
}

#[tokio::test]
async fn an_export_of_the_other_mode_is_refused_whole() {
    let (shop, _receiver) = shop_with_receiver().await;
    shop.register("o").await;
    let now = chrono::Utc::now().format("%F %T");
    shop.write(
        "payments.csv",
        format!("id,Amount,Currency,Status,Created date (UTC),order_ref (metadata),Mode\npi_1,500.00,inr,Paid,{now},o,Test\n"),
    );
    let ran = shop
        .cli("reconcile stripe --file payments.csv --apply")
        .await;
    ran.fails_saying("the row is of test mode");
    assert_eq!(
        shop.sql("select count(*) from shiponce.webhook_receipts")
            .await,
        "0"
    );
}

#[tokio::test]
async fn a_payu_endpoint_needs_a_url_token() {
    let shop = Shop::open().await;
    shop.configure(
        &Payu.endpoint("").replace("url_token", "# url_token"),
        &["#"],
    );
    shop.cli("receiver").await.fails_saying("add `?token=`");
    let doctor = shop.cli("doctor").await;
    assert_eq!(doctor.code, Some(1));
    assert!(
        doctor.out.contains("`url_token` is required"),
        "{}",
        doctor.out
    );
}
