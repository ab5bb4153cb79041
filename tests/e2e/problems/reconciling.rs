//! The kinds of problem with asking a gateway.

use shiponce_tests::read_api::{API_SECRET, ReadApi, Trouble};

use super::expect_found;
use crate::prelude::*;

async fn shop_asking(api: &ReadApi) -> Shop {
    let shop = Shop::open().await;
    shop.configure(
        &api.gateway
            .endpoint(&api.setting("every = '300ms', max_per_minute = 6000")),
        &["#"],
    );
    shop
}

#[tokio::test]
async fn a_refused_key_is_listed_at_once_and_an_outage_once_it_has_lasted() {
    let api = ReadApi::start(Stripe).await;
    let shop = shop_asking(&api).await;
    let settings = shop.read("shiponce.toml");
    let _receiver = shop.receiver().await;
    shop.expect("select count(*) from shiponce.asked_endpoints()", "1")
        .await;
    shop.sql("update shiponce.endpoints set asked_since = now() - interval '1 hour'")
        .await;
    assert!(shop.json("status").await["reconciler_behind_seconds"].as_f64() > Some(3599.0));

    shop.write("shiponce.toml", settings.replace(API_SECRET, "sk_wrong"));
    let reconciler = shop.reconciler().await;
    expect_problems(&shop, "key_refused", &["default/stripe"]).await;
    drop(reconciler);

    api.state().trouble = Trouble::Down("");
    shop.write("shiponce.toml", settings);
    let _reconciler = shop.reconciler().await;
    expect_found(&shop, "gateway_unreadable", 1).await;
    expect_problems(&shop, "key_refused", &[]).await;
    shop.sql("update shiponce.reconciliations set failing_since = now() - interval '2 minutes'")
        .await;
    expect_problems(&shop, "gateway_unreadable", &["default/stripe"]).await;
    api.state().trouble = Trouble::None;
    expect_found(&shop, "gateway_unreadable", 0).await;
}

#[tokio::test]
async fn history_is_a_problem_only_for_a_registered_unpaid_order_and_its_remedy_ships_it() {
    let api = ReadApi::start(Stripe).await;
    let shop = shop_asking(&api).await;
    shop.register("o").await;
    let payment = Stripe.event(Captured, "o");
    api.happened(&payment.webhook(), 600);
    api.happened(&Stripe.webhook(Captured, "unregistered"), 600);
    let _reconciler = shop.reconciler().await;
    let problems = expect_problems(
        &shop,
        "held_back",
        &[&format!("stripe:{}", payment.payment)],
    )
    .await;
    shop.run_remedy(&problems[0]).await;
    shop.expect_order("o", "paid: order.paid").await;
    expect_problems(&shop, "held_back", &[]).await;
    assert_eq!(
        shop.sql("select count(*) from shiponce.payments").await,
        "1"
    );
}
