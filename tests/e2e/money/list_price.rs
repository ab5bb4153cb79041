//! Under `amount_basis = "list"`, a capture with no list price ships or is reviewed.

use super::prelude::*;

async fn stage() -> Stage {
    Stage::at(&[Razorpay, Stripe], "amount_basis = 'list'").await
}

fn paid(charged: i64) -> String {
    format!("paid paid={charged} refunded=0 order.paid")
}

fn at_razorpay(minor: i64) -> Value {
    razorpay::payment(
        1,
        json!({ "amount": minor, "notes": { "order_ref": ORDER } }),
    )
}

fn at_stripe(minor: i64) -> Webhook {
    let changes =
        json!({ "amount": minor, "amount_received": minor, "metadata": { "order_ref": ORDER } });
    Api::New.succeeded(1, changes)
}

#[tokio::test]
async fn a_charge_of_the_orders_amount_needs_no_list_price() {
    let stage = stage().await;
    let mut orderless = at_razorpay(50000);
    orderless["order_id"] = Value::Null;
    for capture in [razorpay::captured(&orderless), at_stripe(50000)] {
        let story = stage.story(capture.gateway.name());
        story.in_this_order([capture]).await.end_as(PAID).await;
    }
    stage.close().await;
}

#[tokio::test]
async fn a_session_that_completes_unpaid_gives_the_price_of_its_later_capture() {
    let stage = stage().await;
    for charged in [50000, 59000] {
        let events = [
            Api::New.completed(json!({ "payment_status": "unpaid", "amount_total": charged })),
            Api::New.succeeded(1, json!({ "amount": charged, "amount_received": charged })),
        ];
        let runs = stage
            .story(charged.to_string())
            .in_every_order(events)
            .await;
        runs.end_as(&paid(charged)).await;
    }
    stage.close().await;
}

#[tokio::test]
async fn another_charge_is_reviewed_after_a_minute_until_its_price_comes() {
    let stage = stage().await;
    let payment = at_razorpay(59000);
    let with_fee = [
        razorpay::captured(&payment),
        razorpay::order_paid(&payment, json!({})),
    ];
    let with_tax = [
        at_stripe(59000),
        Api::New.completed(json!({ "amount_total": 59000 })),
    ];
    for [capture, price] in [with_fee, with_tax] {
        let story = stage.story(capture.gateway.name());
        let runs = story.in_this_order([capture]).await;
        runs.end_as(UNPAID).await;
        runs.then_minutes_pass().await;
        runs.end_as(&format!(
            "{UNPAID} payment.needs_review review=amount_mismatch"
        ))
        .await;
        runs.then(price).await;
        runs.end_as(&format!("{} payment.needs_review", paid(59000)))
            .await;
    }
    stage.close().await;
}
