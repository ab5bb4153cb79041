//! Revoking by hand, and the one rule that keeps a revoked order from shipping again.

use crate::prelude::*;

#[tokio::test]
async fn a_shipped_order_is_revoked_by_hand_once_from_sql_the_command_line_or_the_api() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    for order in ["sql", "cli", "api", "unpaid"] {
        shop.register(order).await;
    }
    for order in ["sql", "cli", "api"] {
        receiver.send(Stripe, Captured, order).await;
    }
    let revoke = "select shiponce.revoke_order('sql', 'fraud')";
    assert_eq!(shop.sql(revoke).await, "refunded");
    shop.cli("orders revoke cli --note fraud").await.ok();
    let answer = admin
        .api(
            "POST /v1/orders/default/api/revoke",
            json!({ "note": "fraud" }),
        )
        .await;
    assert_eq!(answer.json()["status"], "refunded");
    shop.cli("orders revoke unpaid")
        .await
        .fails_saying("has not shipped");
    for order in ["sql", "cli", "api"] {
        shop.expect_order(order, "refunded: order.paid order.refunded")
            .await;
    }

    assert_eq!(shop.sql(revoke).await, "refunded");
    receiver.send(Stripe, Sibling, "sql").await;
    receiver.send(Stripe, Refund, "sql").await;
    shop.expect_order(
        "sql",
        "refunded: order.paid order.refunded refund.succeeded",
    )
    .await;
    shop.expect_order("unpaid", "payment_pending:").await;
    let reasons = "select distinct body::jsonb #>> '{data,reason}' from shiponce.fulfilment_outbox
                   where event_type = 'order.refunded'";
    assert_eq!(shop.sql(reasons).await, "revoked");
    let record =
        "select target, login from shiponce.operator_actions where note = 'fraud' order by id";
    assert_eq!(
        shop.sql(record).await,
        "sql|postgres\ncli|postgres\napi|postgres"
    );
}

#[tokio::test]
async fn no_resend_ships_a_revoked_order_until_it_is_restored() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let _relay = shop.relay().await;
    for (order, kinds) in [
        ("kept", &[Captured][..]),
        ("refunded", &[Captured, Refund]),
        ("lost", &[Captured, DisputeLost]),
        // It is `paid` again, and still revoked.
        ("reversed", &[Captured, Refund, RefundFailed]),
    ] {
        shop.register(order).await;
        for kind in kinds {
            receiver.send(Razorpay, *kind, order).await;
        }
    }
    shop.delivered().await;

    let resent = shop
        .json("outbox resend --type order.paid --since 1h")
        .await;
    assert_eq!(resent["skipped"].as_array().unwrap().len(), 3);
    assert_eq!(shop.delivered_ids().await, ["default:order.paid:kept"]);
    for order in ["refunded", "lost", "reversed"] {
        let id = format!("default:order.paid:{order}");
        let said = shop.cli(&format!("outbox resend {id}")).await.ok();
        assert!(said.contains("has been revoked"), "{said}");
        let answer = admin
            .api(
                "POST /v1/outbox/resend",
                json!({ "filter": { "dedupe_key": id } }),
            )
            .await;
        assert_eq!(answer.json()["skipped"], json!([id]), "{}", answer.text);
    }
    assert_eq!(shop.delivered_ids().await, [""; 0]);

    shop.cli("orders accept reversed").await.ok();
    let restoration = shop.delivered_ids().await;
    assert_eq!(restoration, ["default:order.restored:reversed:6"]);
    shop.cli("outbox resend default:order.paid:reversed")
        .await
        .ok();
    assert_eq!(shop.delivered_ids().await, ["default:order.paid:reversed"]);

    shop.cli("orders revoke reversed").await.ok();
    shop.expect(
        "select is_revoked from shiponce.orders where reference = 'reversed'",
        "t",
    )
    .await;
    let resent = shop.json("outbox resend --type order.restored").await;
    assert_eq!(resent["skipped"], json!(restoration));
}

#[tokio::test]
async fn a_test_webhook_is_on_the_record_and_a_stranger_cannot_put_a_name_there() {
    let (mut shop, receiver) = shop_with_receiver().await;
    shop.register("real").await;
    shop.register("other").await;
    shop.env.push(("DATABASE_URL", String::new()));
    let line = format!(
        "send stripe --reference real --amount 50000 --times 2 --to http://{}",
        receiver.address
    );
    shop.cli(&line).await.ok();
    shop.expect_order("real", "paid: order.paid").await;

    let mut forged = Razorpay.webhook(Captured, "other").signed();
    forged
        .headers
        .push(("shiponce-sent-by", format!("61736861.{}", "0".repeat(64))));
    assert_eq!(receiver.post(&forged).await.outcome(), "applied");
    let record = "select action, target, actor from shiponce.operator_actions";
    assert_eq!(shop.sql(record).await, "orders.send|real|tester");
}
