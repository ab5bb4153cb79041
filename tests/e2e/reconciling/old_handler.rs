//! Whose a found payment is while there is an old handler, and the orders that it never accepted.

use axum::http::StatusCode;
use shiponce_tests::read_api::ReadApi;

use super::{IDLE, old_shop};
use crate::prelude::*;

async fn unaccepted(shop: &Shop) -> Vec<Value> {
    let page = shop.json("orders unaccepted").await;
    let orders = page["items"].as_array().unwrap();
    assert_eq!(shop.json("status").await["unaccepted_orders"], orders.len());
    orders
        .iter()
        .map(|order| order["reference"].clone())
        .collect()
}

#[tokio::test]
async fn a_payment_from_before_enforce_is_listed_and_nothing_is_forged() {
    let shop = old_shop().await;
    let old = Mock::accepting().await;
    let api = ReadApi::start(Razorpay).await;
    let settings = format!(
        "mode = 'shadow'\nforward_to = '{}'\n{}",
        old.url,
        api.setting(IDLE)
    );
    shop.configure(&Razorpay.endpoint(&settings), &["#"]);
    let receiver = shop.receiver().await;
    shop.expect("select count(*) from shiponce.endpoints", "1")
        .await;
    shop.cli("mode set default/razorpay enforce").await.ok();
    shop.sql(
        "update shiponce.endpoints set enforced_since = enforced_since - interval '10 minutes'",
    )
    .await;
    for (order, seconds_ago) in [("before", 1200), ("resent", 1200), ("after", 60)] {
        shop.register(order).await;
        api.happened(&Razorpay.webhook(Captured, order), seconds_ago);
    }
    shop.cli("reconcile --since 1h").await.ok();
    shop.expect_outbox("pending 1, suppressed 2").await;
    assert!(old.seen().is_empty());
    assert_eq!(unaccepted(&shop).await.len(), 2);

    receiver.send(Razorpay, Captured, "resent").await;
    assert_eq!(old.seen().len(), 1);
    assert_eq!(unaccepted(&shop).await, ["before"]);

    shop.cli("orders take-over before").await.ok();
    assert_eq!(
        receiver.send(Razorpay, Captured, "before").await,
        "no_change"
    );
    assert_eq!(old.seen().len(), 1);
    let _relay = shop.relay().await;
    let ids = BTreeSet::from_iter(shop.delivered_ids().await);
    assert_eq!(
        Vec::from_iter(ids),
        ["default:order.paid:after", "default:order.paid:before"]
    );
}

#[tokio::test]
async fn what_the_old_handler_refused_stays_listed_until_a_person_ends_it() {
    let shop = Shop::open().await;
    let old = Mock::start(|seen| async move {
        let is_fine = String::from_utf8_lossy(&seen.body).contains("pi_fine");
        if is_fine {
            StatusCode::OK
        } else {
            StatusCode::INTERNAL_SERVER_ERROR
        }
    })
    .await;
    shop.configure(
        &Stripe.endpoint(&format!("mode = 'shadow'\nforward_to = '{}'", old.url)),
        &["#"],
    );
    let mut receiver = shop.receiver().await;
    for order in ["fine", "refused", "by-hand", "revoked"] {
        shop.register(order).await;
        receiver.send(Stripe, Captured, order).await;
    }
    receiver
        .deliver(&Stripe.event(Refund, "refused").of(100).webhook())
        .await;
    receiver.send(Stripe, Refund, "revoked").await;
    assert_eq!(unaccepted(&shop).await, ["refused", "by-hand"]);
    assert_eq!(
        receiver.metric("shiponce_unaccepted_orders").await,
        Some(2.0)
    );
    assert_eq!(
        shop.json("report shadow").await["unaccepted_orders"][0]["reference"],
        "refused"
    );

    let revoked = shop.json("orders take-over revoked").await;
    assert_eq!(revoked["skipped"], json!(["default:order.paid:revoked"]));
    let admin = shop.admin().await;
    for sent in [2, 0] {
        let answer = admin
            .api("POST /v1/orders/default/refused/take-over", Value::Null)
            .await;
        let taken: Value = serde_json::from_str(&answer.text).unwrap();
        assert_eq!(taken["sent"].as_array().unwrap().len(), sent, "{taken}");
        assert_eq!(taken["handled_by"], "shiponce");
    }
    let _relay = shop.relay().await;
    let messages = shop.delivered().await;
    assert_eq!(distinct_in_order(&messages), 4);
    assert_eq!(
        messages
            .iter()
            .filter(|message| message.id.contains("order.paid"))
            .count(),
        1
    );

    // Pruning neither hides an order nor makes an accepted one look refused.
    receiver.process.restart();
    shop.expect(
        "select count(accepted_at) from shiponce.fulfilment_outbox",
        "1",
    )
    .await;
    shop.sql(
        "update shiponce.webhook_receipts set received_at = now() - interval '1 year';
         update shiponce.fulfilment_outbox set created_at = now() - interval '1 year'",
    )
    .await;
    shop.cli("prune --older-than 90d --archive archive")
        .await
        .ok();
    assert_eq!(unaccepted(&shop).await, ["by-hand"]);
    shop.cli("orders leave by-hand").await.ok();
    assert!(unaccepted(&shop).await.is_empty());
    let audited = "select string_agg(action, ' ' order by id) from shiponce.operator_actions where action like 'orders.%'";
    assert_eq!(
        shop.sql(audited).await,
        "orders.take_over orders.take_over orders.leave"
    );
}
