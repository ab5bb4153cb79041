//! Endpoints that are kept in the database.

use shiponce_tests::read_api::{API_SECRET, ReadApi};

use super::{register_for, token, until_answered};
use crate::prelude::*;

const ACME: &str = "PUT /v1/endpoints/acme/stripe";

fn stripe(secrets: &Value) -> Value {
    json!({ "gateway": "stripe", "secrets": secrets })
}

async fn shop_with_key() -> Shop {
    let mut shop = Shop::open().await;
    shop.use_keys(&["a"]);
    shop
}

#[tokio::test]
async fn an_endpoint_is_put_rotated_and_deleted_while_receivers_run() {
    let mut shop = Shop::open().await;
    use_role(&mut shop, "service").await;
    shop.use_keys(&["a"]);
    let receiver = shop.receiver().await;
    let admin = shop.admin().await;
    let webhook = Stripe.webhook(Captured, "late").at("acme/stripe");
    // This is the secret itself, and not the name of a variable.
    let old = "env:DATABASE_URL";
    let mut shown = admin.api(ACME, stripe(&json!([old]))).await.json();
    assert_eq!(shown["source"], "stored", "{shown}");
    until_answered(&receiver, &webhook, old, 200).await;
    wait::until("its match is noted", async || {
        shop.json("endpoints show acme/stripe").await["secrets"][0]["last_matched_at"].is_string()
    })
    .await;

    shown["secrets"]
        .as_array_mut()
        .unwrap()
        .push(json!("a-new-secret"));
    let answer = admin.api(ACME, shown.clone()).await;
    until_answered(&receiver, &webhook, "a-new-secret", 200).await;
    assert_eq!(
        receiver.post(&webhook.signed_with(old, 0)).await.status,
        200
    );
    let rows = "select string_agg(concat(e, encode(sealed_secrets, 'escape')), '') || (select string_agg(l::text, '') from shiponce.endpoints l)
                from shiponce.stored_endpoints e";
    for text in [
        answer.text,
        shop.sql(rows).await,
        shop.cli("endpoints list").await.ok(),
        admin.log(),
        receiver.log(),
    ] {
        assert!(!text.contains("a-new-secret"), "{text}");
    }
    shown["secrets"][0]["expires_at"] = json!("2020-01-01T00:00:00Z");
    admin.api(ACME, shown).await;
    until_answered(&receiver, &webhook, old, 401).await;

    shop.cli("endpoints delete acme/stripe").await.ok();
    until_answered(&receiver, &webhook, "a-new-secret", 404).await;
    register_for(&shop, "acme", "late").await;
    shop.expect_outbox("pending 1").await;

    register_for(&shop, "acme", "recorded").await;
    shop.sql("select shiponce.record_payment('recorded', 'stripe', 'pi_2', 50000, 'INR', tenant => 'acme');
              update shiponce.webhook_receipts set retry_at = now() - interval '2 minutes' where source = 'shop'").await;
    shop.expect_outbox("pending 2").await;
}

#[tokio::test]
async fn a_bad_change_is_refused_with_its_cause() {
    let shop = shop_with_key().await;
    let admin = shop.admin().await;
    let own = token(&shop, "own", "--role admin --tenant acme").await;
    let with = |key: &str, value: Value| {
        let mut keys = stripe(&json!(["s"]));
        keys[key] = value;
        keys
    };
    let forwarding = with("forward_to", json!("http://127.0.0.1:1/old?token=hush"));
    for (body, status, cause) in [
        (with("secrets", json!([" "])), 400, "no empty one"),
        (with("secret", json!("s")), 400, "unknown field"),
        (with("tenant", json!("zeta")), 400, "`tenant`"),
        (with("api", json!({})), 400, "api.secret"),
        (
            with("secrets", json!([{ "fingerprint": "0000" }])),
            400,
            "fingerprint",
        ),
        (forwarding.clone(), 403, "no tenant"),
        (
            with("api", json!({ "secret": "k", "url": "http://127.0.0.1:1" })),
            403,
            "no tenant",
        ),
    ] {
        let answer = admin.api_as(&own, ACME, body).await;
        assert!(
            answer.status == status && answer.text.contains(cause),
            "{cause}: {answer:?}"
        );
    }
    assert_eq!(
        shop.sql("select count(*) from shiponce.stored_endpoints")
            .await,
        "0"
    );

    assert_eq!(admin.api(ACME, forwarding).await.status, 200);
    let mut shown = admin
        .api_as(&own, "GET /v1/endpoints/acme/stripe", Value::Null)
        .await
        .json();
    assert_eq!(shown["forward_to"], "http://127.0.0.1:1/old");
    assert_eq!(admin.api_as(&own, ACME, shown.clone()).await.status, 200);
    shown["account"] = json!("acct_of_another");
    assert_eq!(admin.api_as(&own, ACME, shown).await.status, 400);
    assert_eq!(
        admin
            .api(ACME, with("gateway", json!("razorpay")))
            .await
            .status,
        409
    );
    for method in ["PUT", "DELETE"] {
        let answer = admin
            .api(
                &format!("{method} /v1/endpoints/default/stripe"),
                stripe(&json!(["s"])),
            )
            .await;
        assert!(
            answer.status == 409 && answer.text.contains("settings file"),
            "{answer:?}"
        );
    }
}

#[tokio::test]
async fn a_wrong_key_or_a_moved_ciphertext_gives_503_and_a_key_can_be_changed() {
    let mut shop = shop_with_key().await;
    shop.write("keys.json", stripe(&json!([SECRET])).to_string());
    for tenant in ["acme", "zeta"] {
        shop.cli(&format!("endpoints put {tenant}/stripe --file keys.json"))
            .await
            .ok();
    }
    shop.sql(
        "update shiponce.stored_endpoints set sealed_secrets = (
                  select sealed_secrets from shiponce.stored_endpoints where tenant = 'acme')",
    )
    .await;
    let statuses = async |shop: &Shop, unusable: f64| {
        let receiver = shop.receiver().await;
        wait::until_eq("the gauge", Some(unusable), async || {
            receiver.metric("shiponce_unusable_endpoints").await
        })
        .await;
        let post = async |tenant| {
            receiver
                .post(
                    &Stripe
                        .webhook(Captured, "o")
                        .at(&format!("{tenant}/stripe"))
                        .signed(),
                )
                .await
                .status
        };
        join_all(["default", "acme", "zeta"].map(post)).await
    };
    assert_eq!(statuses(&shop, 1.0).await, [200, 200, 503]);
    for keys in [&[][..], &["b"]] {
        shop.use_keys(keys);
        assert_eq!(statuses(&shop, 2.0).await, [200, 503, 503]);
    }
    shop.use_keys(&["b", "a"]);
    shop.cli("endpoints rekey")
        .await
        .fails_saying("opens zeta/stripe");
    shop.use_keys(&["b"]);
    assert_eq!(statuses(&shop, 1.0).await, [200, 200, 503]);
}

#[tokio::test]
async fn the_reconciler_follows_too() {
    let shop = shop_with_key().await;
    shop.configure("", &["#"]);
    let api = ReadApi::start(Stripe).await;
    let reconciler = Process::spawn(shop.command(&["reconciler"]));
    reconciler.says("lost webhooks are not looked for").await;
    register_for(&shop, "acme", "lost").await;
    api.happen(&Stripe.webhook(Captured, "lost"));

    let mut keys = stripe(&json!([SECRET]));
    keys["api"] = json!({ "secret": API_SECRET, "url": api.url(), "every": "300ms" });
    shop.write("keys.json", keys.to_string());
    shop.cli("endpoints put acme/stripe --file keys.json")
        .await
        .ok();
    shop.expect_outbox("pending 1").await;
    shop.cli("reconcile acme/stripe --since 1h").await.ok();
    shop.cli("endpoints delete acme/stripe").await.ok();
    assert_eq!(
        shop.sql("select count(*) from shiponce.reconciliations")
            .await,
        "0"
    );
}
