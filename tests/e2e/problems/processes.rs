//! The kinds of problem with a process or an endpoint.

use crate::prelude::*;

const A_MINUTE_PASSES: &str =
    "update shiponce.processes set seen_at = seen_at - interval '1 minute';
    update shiponce.migrations set installed_on = installed_on - interval '1 minute'";

#[tokio::test]
async fn a_process_that_the_settings_need_is_missed_even_if_it_has_never_run() {
    let shop = Shop::open().await;
    shop.configure(
        &Stripe.endpoint("api = { secret = 'rk_live_1', url = 'http://127.0.0.1:1' }"),
        &["#"],
    );
    let receiver = shop.receiver().await;
    shop.expect(
        "select count(*) from shiponce.endpoints, shiponce.processes",
        "1",
    )
    .await;
    shop.sql(A_MINUTE_PASSES).await;
    let down = "select string_agg(subject, ' ' order by subject) from shiponce.list_problems('any', 'process_down', null, 9)";
    shop.expect(down, "reconciler relay").await;

    let relay = shop.relay().await;
    shop.expect(down, "reconciler").await;
    drop((receiver, relay));
    assert_eq!(shop.sql(down).await, "reconciler", "a deploy is no problem");
    shop.sql(A_MINUTE_PASSES).await;
    assert_eq!(shop.sql(down).await, "receiver reconciler relay");
    assert_eq!(shop.cli("status --check --tenant any").await.code, Some(1));
}

#[tokio::test]
async fn a_stored_endpoint_that_the_receiver_cannot_open_is_listed() {
    let mut shop = Shop::open().await;
    shop.use_keys(&["1"]);
    shop.write(
        "endpoint.json",
        json!({"gateway": "stripe", "secrets": [SECRET]}).to_string(),
    );
    let put = format!(
        "endpoints put acme/stripe --file {}",
        shop.path("endpoint.json").display()
    );
    shop.cli(&put).await.ok();
    shop.use_keys(&["2"]);
    let _receiver = shop.receiver().await;
    let problems = expect_problems(&shop, "unusable_endpoint", &["acme/stripe"]).await;
    assert_eq!(problems[0]["tenant"], "acme");
    shop.cli(&put).await.ok();
    expect_problems(&shop, "unusable_endpoint", &[]).await;
}

#[tokio::test]
async fn secrets_that_all_expire_and_settings_that_are_refused_are_listed_until_the_file_is_mended()
{
    let shop = Shop::open().await;
    let tomorrow = (chrono::Utc::now() + chrono::TimeDelta::days(1)).to_rfc3339();
    let expiring = format!(
        "[[endpoint]]\ngateway = 'stripe'\nsecrets = [{{ value = '{SECRET}', expires_at = '{tomorrow}' }}]\n"
    );
    shop.configure(&expiring, &["#"]);
    let _receiver = shop.receiver().await;
    expect_problems(&shop, "secrets_expiring", &["default/stripe"]).await;

    shop.configure(&Stripe.endpoint("tolerance_seconds = 0"), &["#"]);
    let refused =
        "select listed_count from shiponce.count_problems(null, 9) where kind = 'settings_refused'";
    shop.expect(refused, "1").await;
    shop.configure(&Stripe.endpoint(""), &["#"]);
    shop.expect(refused, "0").await;
    expect_problems(&shop, "secrets_expiring", &[]).await;
}

#[tokio::test]
async fn webhooks_that_cannot_be_taken_are_listed() {
    let (shop, receiver) = shop_with_receiver().await;
    let webhook = Stripe.webhook(Captured, "o");
    for _ in 0..2 {
        assert_eq!(
            receiver
                .post(&webhook.signed_with(OTHER_SECRET, 0))
                .await
                .status,
            401
        );
    }
    assert_eq!(
        receiver
            .post(&webhook.clone().at("strip").signed())
            .await
            .status,
        404
    );
    expect_problems(&shop, "signatures_fail", &["default/stripe"]).await;
    expect_problems(&shop, "wrong_path", &["receiver"]).await;

    add_trigger(
        &shop,
        "before insert on shiponce.webhook_receipts",
        "raise 'no'",
    )
    .await;
    assert_eq!(receiver.deliver(&webhook).await, "503");
    let counts = "select found_count, listed_count from shiponce.count_problems(null, 9) where kind = 'webhooks_refused'";
    shop.expect(counts, "1|0").await;
    expect_problems(&shop, "signatures_fail", &[]).await;
}
