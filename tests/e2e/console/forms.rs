//! A form loses nothing and overwrites nothing, and the record says who changed what.

use shiponce_tests::{shop::ADMIN_TOKEN, visitor::Visitor};

use super::visitor;
use crate::prelude::*;

const CHANGE: &str = "/act/endpoint?act=change&tenant=acme&name=pay";
const SECRETS: &str =
    "select count(*), count(expires_at) from shiponce.endpoint_secrets where tenant = 'acme'";

/// Returns the name of the field for its one secret too.
async fn shop_with_endpoint(secrets: Value) -> (Shop, Server, String) {
    let mut shop = Shop::open().await;
    shop.use_keys(&["a"]);
    let admin = shop.admin().await;
    let put = admin
        .api(
            "PUT /v1/endpoints/acme/pay",
            json!({"gateway": "razorpay", "secrets": secrets}),
        )
        .await;
    let field = format!(
        "secret_{}",
        put.json()["secrets"][0]["fingerprint"].as_str().unwrap()
    );
    (shop, admin, field)
}

#[tokio::test]
async fn two_people_change_an_endpoint_and_both_changes_stand() {
    let (_shop, admin, _) = shop_with_endpoint(json!(["first-secret"])).await;
    let (asha, ben) = (visitor(&admin).await, visitor(&admin).await);
    let stale = asha.open(CHANGE).await;
    let changes = [("forward_to", "http://127.0.0.1:1/old"), ("mode", "shadow")];
    ben.send(&ben.open(CHANGE).await, &changes)
        .await
        .says("Saved");

    let conflict = asha.send(&stale, &[("reference_key", "cart")]).await;
    assert_eq!(conflict.says("It is now shadow").status, 409);
    asha.send(&conflict, &[]).await.says("Saved");
    let saved = admin
        .api("GET /v1/endpoints/acme/pay", Value::Null)
        .await
        .json();
    assert_eq!(
        [
            &saved["mode"],
            &saved["forward_to"],
            &saved["reference_key"]
        ],
        ["shadow", "http://127.0.0.1:1/old", "cart"]
    );
    asha.open("/actions?action=Endpoints")
        .await
        .says("mode: none → shadow")
        .says("reference_key: none → cart");
}

#[tokio::test]
async fn no_retry_drops_a_new_secret_or_leaves_the_endpoint_without_one() {
    let (shop, admin, old) = shop_with_endpoint(json!(["first-secret"])).await;
    let mira = visitor(&admin).await;
    let form = mira.open(CHANGE).await;
    let typed = [
        ("secret", "second-secret"),
        (&old, "expire in a day"),
        ("forward_to", "nowhere"),
    ];
    let refused = mira.send(form.says("It has never matched"), &typed).await;
    assert!(!refused.says("Type it again").html.contains("second-secret"));
    let refused = mira.send(&refused, &[("forward_to", "")]).await;
    refused.says("must be typed again, so nothing was saved");
    mira.send(&form, &[(&old, "expire in a day")])
        .await
        .says("without a lasting secret");
    assert_eq!(shop.sql(SECRETS).await, "1|0");

    mira.send(&refused, &[("secret", "second-secret")])
        .await
        .says("Saved");
    assert_eq!(shop.sql(SECRETS).await, "2|1");
    let actions = mira.open("/actions").await;
    actions
        .says("none → lasting")
        .says("lasting → until")
        .does_not_say("-secret");
}

#[tokio::test]
async fn an_expired_secret_is_marked_and_stays_expired() {
    let expired = json!({"value": "old-secret", "expires_at": "2020-01-01T00:00:00Z"});
    let (shop, admin, old) = shop_with_endpoint(json!([expired, "new-secret"])).await;
    let mira = visitor(&admin).await;
    let form = mira.open(CHANGE).await;
    let both: Vec<String> = form
        .fields()
        .into_keys()
        .filter(|name| name.starts_with("secret_"))
        .collect();
    assert!(both.contains(&old));
    let typed = [
        (both[0].as_str(), "expire in a day"),
        (&both[1], "expire in a day"),
        ("without_secret", "yes"),
    ];
    mira.send(&form, &typed).await.says("expired 2020-01-01");
    assert_eq!(shop.sql(SECRETS).await, "2|2");
}

#[tokio::test]
async fn an_admin_with_a_token_of_90_days_makes_one_and_the_record_tells_the_two_apart() {
    let shop = Shop::open().await;
    let admin = shop.admin().await;
    let made = shop.json("tokens create asha --role admin").await;
    let asha = Visitor::sign_in(&admin, made["token"].as_str().unwrap())
        .await
        .unwrap();
    shop.sql("update shiponce.tokens set expires_at = now() + interval '90 days'")
        .await;
    let form = asha.open("/act/token").await;
    asha.send(&form, &[("name", "asha"), ("tenant", "acme")])
        .await
        .says("Copy it now");
    let actions = asha.open("/actions?actor=ASHA").await;
    actions.says(&format!("asha (token {}) tokens.create token", made["id"]));

    shop.sql("update shiponce.tokens set expires_at = now() where tenant = 'acme'")
        .await;
    asha.open("/tokens").await.says("never expired");
}

#[tokio::test]
async fn signing_in_keeps_the_name_after_a_slip_and_ends_the_earlier_session() {
    let shop = Shop::open().await;
    let admin = shop.admin().await;
    let mira = visitor(&admin).await;
    assert!(
        mira.post("/login", "name=mira&token=slip")
            .await
            .text
            .contains("value=\"mira\"")
    );
    assert_eq!(mira.get("/orders").await.status, 200);
    mira.post("/login", &format!("name=mira&token={ADMIN_TOKEN}"))
        .await;
    assert_eq!(mira.get("/orders").await.status, 303);
    assert_eq!(shop.sql("select name from shiponce.sessions").await, "mira");
}

#[tokio::test]
async fn an_endpoint_that_is_added_in_its_gateways_form_takes_a_payment() {
    let (shop, admin, _) = shop_with_endpoint(json!(["first-secret"])).await;
    let (visitor, receiver) = (visitor(&admin).await, shop.receiver().await);
    for (name, secret, livemode) in [
        ("paypal", "WEBHOOK1", "false"),
        ("phonepe", "shop:word", "true"),
        ("paystack", "sk_live_1", "true"),
    ] {
        let form = visitor.open(&format!("/act/endpoint?gateway={name}")).await;
        visitor
            .send(
                &form,
                &[
                    ("tenant", "acme"),
                    ("secret", secret),
                    ("livemode", livemode),
                ],
            )
            .await
            .says("Saved");
        let send = format!(
            "send acme/{name} --reference {name} --register --to http://{}",
            receiver.address
        );
        wait::until(name, async || shop.cli(&send).await.out.contains("applied")).await;
    }
    shop.expect_outbox("pending 3").await;
}
