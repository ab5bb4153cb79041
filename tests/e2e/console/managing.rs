//! Endpoints, modes and tokens.

use super::Desk;
use crate::prelude::*;

#[tokio::test]
async fn an_admin_manages_an_endpoint_its_mode_and_a_token() {
    let mut shop = Shop::open().await;
    shop.use_keys(&["a"]);
    let receiver = shop.receiver().await;
    let admin = shop.admin().await;
    let desk = Desk::open(&admin).await;
    let webhook = Razorpay.webhook(Captured, "o").at("acme/pay");
    let expect_answer = async |secret: &str, status: u16| {
        wait::until_eq(secret, status, async || {
            receiver.post(&webhook.signed_with(secret, 0)).await.status
        })
        .await;
    };

    desk.visit("/endpoints").await;
    desk.remedy("Add an endpoint", &[("gateway", "razorpay")])
        .await;
    for (name, value) in [
        ("tenant", "acme"),
        ("name", "pay"),
        ("secret", "first-secret"),
    ] {
        desk.fill(name, value).await;
    }
    desk.confirm().await;
    desk.press("acme/pay").await;
    expect_answer("first-secret", 200).await;
    let first = shop
        .sql("select 'secret_' || fingerprint from shiponce.endpoint_secrets where tenant = 'acme'")
        .await;
    desk.remedy(
        "Change",
        &[("secret", "second-secret"), (&first, "expire in a week")],
    )
    .await;
    expect_answer("second-secret", 200).await;
    expect_answer("first-secret", 200).await;
    desk.remedy("Change", &[(&first, "drop now")]).await;
    expect_answer("first-secret", 401).await;
    assert!(
        !desk
            .evaluate("document.body.innerHTML")
            .await
            .to_string()
            .contains("-secret")
    );

    desk.remedy("Set the mode", &[("mode", "dedupe")]).await;
    desk.shows("needs `forward_to`").await;
    desk.fill("mode", "shadow").await;
    desk.confirm().await;
    assert_eq!(
        shop.sql("select distinct tenant, mode from shiponce.mode_overrides")
            .await,
        "acme|shadow"
    );
    desk.remedy("Delete", &[]).await;
    expect_answer("second-secret", 404).await;

    desk.visit("/tokens").await;
    desk.remedy("Make a token", &[("name", "asha"), ("tenant", "acme")])
        .await;
    let token = desk
        .evaluate("document.querySelector('.secret').innerText")
        .await;
    let token = token.as_str().unwrap();
    let status = async || {
        admin
            .api_as(token, "GET /v1/status", Value::Null)
            .await
            .status
    };
    assert_eq!(status().await, 200);
    assert!(
        !shop
            .sql("select f from shiponce.sent_forms f")
            .await
            .contains(token)
    );
    desk.press("I have copied it").await;
    desk.remedy("Revoke", &[]).await;
    wait::until_eq("the token", 401, status).await;
}
