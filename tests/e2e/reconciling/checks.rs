//! The call for a thank-you page.

use super::{IDLE, simulate};
use crate::prelude::*;

async fn check(admin: &Server, order: &str, wait: &str) -> Value {
    let answer = admin
        .api(
            &format!("POST /v1/orders/default/{order}/check?wait={wait}"),
            Value::Null,
        )
        .await;
    assert_eq!(answer.status, 200, "{answer:?}");
    serde_json::from_str::<Value>(&answer.text).unwrap()["status"].clone()
}

async fn await_first_passes(shop: &Shop, endpoints: usize) {
    shop.expect(
        "select count(read_until) from shiponce.reconciliations",
        &endpoints.to_string(),
    )
    .await;
}

#[tokio::test]
async fn a_check_has_the_gateway_asked_and_answers_at_once_for_a_paid_order_with_no_reconciler() {
    let shop = Shop::open().await;
    let apis = simulate(&shop, &Gateway::WITH_LISTS, IDLE).await;
    let admin = shop.admin().await;
    let reconciler = shop.reconciler().await;
    await_first_passes(&shop, apis.len()).await;
    for api in &apis {
        let order = order_for(&shop, api.gateway, "o").await;
        api.happen(&api.gateway.webhook(Captured, &order));
        assert_eq!(check(&admin, &order, "30").await, "paid");
    }
    drop(reconciler);
    shop.sql("delete from shiponce.processes where kind = 'reconciler'")
        .await;
    assert_eq!(check(&admin, "stripe-o", "30").await, "paid");
    shop.expect_outbox("pending 6").await;

    for (path, status) in [
        ("none/check", 404),
        ("stripe-o/check?wait=-1", 400),
        ("stripe-o/check?wait=soon", 400),
    ] {
        assert_eq!(
            admin
                .api(&format!("POST /v1/orders/default/{path}"), Value::Null)
                .await
                .status,
            status
        );
    }
}

#[tokio::test]
async fn a_thousand_refreshes_make_one_question() {
    let shop = Shop::open().await;
    let apis = simulate(&shop, &[Cashfree], IDLE).await;
    let admin = shop.admin().await;
    let mut reconciler = shop.reconciler().await;
    await_first_passes(&shop, 1).await;
    reconciler.terminate().await;
    shop.register("o").await;
    for _ in 0..10 {
        for status in join_all((0..100).map(|_| check(&admin, "o", "0.1"))).await {
            assert_eq!(status, "payment_pending");
        }
    }
    let _reconciler = shop.reconciler().await;
    shop.expect(
        "select is_urgent, times_checked from shiponce.questions",
        "f|1",
    )
    .await;
    assert_eq!(apis[0].count("/orders/o/"), 1);

    // Within the gap a check asks nothing, and one that still waits when it ends does.
    shop.sql("update shiponce.questions set checked_at = now() + interval '1 hour'")
        .await;
    apis[0].happen(&Cashfree.webhook(Captured, "o"));
    check(&admin, "o", "0").await;
    assert_eq!(
        shop.sql("select times_checked from shiponce.questions")
            .await,
        "1"
    );
    shop.sql("update shiponce.questions set checked_at = now() - interval '4 seconds'")
        .await;
    assert_eq!(check(&admin, "o", "30").await, "paid");
}
