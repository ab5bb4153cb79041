//! Several captures for one order: those that Razorpay calls paid, and those of `allow_parts`.

use super::prelude::*;

fn large() -> Value {
    razorpay::payment(1, json!({ "amount": 45000 }))
}

fn small() -> Value {
    razorpay::payment(2, json!({ "amount": 5000 }))
}

/// Each way in which Razorpay says that the small payment completed the price.
fn closings() -> [Webhook; 2] {
    [
        razorpay::order_paid(&small(), json!({ "attempts": 2 })),
        razorpay::link_paid(&small(), json!({ "accept_partial": true })),
    ]
}

#[tokio::test]
async fn captures_that_razorpay_calls_paid_are_judged_as_one() {
    let stage = Stage::open().await;
    for (place, closing) in closings().into_iter().enumerate() {
        let events = [
            razorpay::captured(&large()),
            razorpay::captured(&small()),
            closing,
            razorpay::refunded(&small()),
        ];
        let story = stage.story(format!("closing {place}"));
        let runs = story.in_every_order(events).await;
        runs.end_as(
            "partially_refunded paid=50000 refunded=5000 order.paid refund.succeeded \
             payment.needs_review?",
        )
        .await;
        runs.then(razorpay::refunded(&large())).await;
        runs.end_as(&format!("{REVOKED} refund.succeeded payment.needs_review?"))
            .await;
    }
    stage.close().await;
}

async fn refund_the_large_part_first(is_linked: bool) {
    let stage = Stage::open().await;
    for (place, closing) in closings().into_iter().enumerate() {
        let mut story = stage.story(format!("closing {place}"));
        if is_linked {
            story = story.after(call("link_order", &format!("'razorpay', 'order_{ORDER}'")));
        }
        let runs = story
            .after(razorpay::captured(&large()))
            .after(razorpay::refunded(&large()))
            .in_every_order([razorpay::captured(&small()), closing])
            .await;
        runs.end_as(
            "partially_refunded paid=50000 refunded=45000 refund.succeeded \
             payment.needs_review payment.needs_review? review=amount_mismatch",
        )
        .await;
    }
    stage.close().await;
}

#[tokio::test]
async fn a_part_that_is_refunded_before_the_last_comes_stops_the_shipment() {
    refund_the_large_part_first(true).await;
}

#[tokio::test]
async fn a_refunded_part_that_still_waits_for_its_order_stops_the_shipment() {
    refund_the_large_part_first(false).await;
}

#[tokio::test]
async fn allowed_parts_add_up_and_are_revoked_when_none_is_left() {
    let stage = Stage::open().await;
    let stories = Gateway::having(&[Refund]).into_iter().map(async |gateway| {
        let events = [
            event(gateway, Captured, 1).of(20000),
            event(gateway, Captured, 2).of(30000),
        ];
        let story = stage.story(gateway.name()).after(call("allow_parts", ""));
        let runs = story.in_every_order(events).await;
        let sent = "payment.received payment.received order.paid order.settled";
        runs.end_as(&format!("paid paid=50000 refunded=0 {sent}"))
            .await;
        runs.then(event(gateway, Refund, 2).of(30000)).await;
        let sent = format!("{sent} refund.succeeded");
        runs.end_as(&format!(
            "partially_refunded paid=50000 refunded=30000 {sent}"
        ))
        .await;
        runs.then(event(gateway, Refund, 1).of(20000)).await;
        let sent = format!("{sent} refund.succeeded order.refunded");
        runs.end_as(&format!("refunded paid=50000 refunded=50000 {sent}"))
            .await;
        runs.then(event(gateway, Captured, 3).of(10000)).await;
        runs.have_sent(
            "payment.needs_review",
            "payment_id",
            &payment_id(gateway, 3),
        )
        .await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn parts_and_a_refund_in_any_order_ship_once_enough_is_left() {
    let stage = Stage::open().await;
    let stories = Gateway::having(&[Refund]).into_iter().map(async |gateway| {
        let events = [
            event(gateway, Captured, 1).of(20000),
            event(gateway, Captured, 2).of(30000),
            event(gateway, Refund, 1).of(5000),
        ];
        let totals = "partially_refunded paid=50000 refunded=5000";
        let sent = "payment.received payment.received refund.succeeded";

        let story = stage.story(format!("{gateway:?}, a deposit"));
        let story = story.after(call("allow_parts", "25000"));
        let runs = story.in_every_order(events.clone()).await;
        runs.end_as(&format!("{totals} {sent} order.paid order.settled?"))
            .await;

        let story = stage.story(format!("{gateway:?}, refunded first"));
        let story = story.after(call("allow_parts", ""));
        let story = story.after(events[2].clone());
        let runs = story.in_every_order(events[..2].to_vec()).await;
        runs.end_as(&format!("{totals} {sent}")).await;
        runs.then(event(gateway, Captured, 3).of(5000)).await;
        runs.end_as(&format!(
            "paid paid=55000 refunded=5000 {sent} payment.received order.paid order.settled"
        ))
        .await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn parts_at_two_gateways_are_short_and_then_too_much() {
    let stage = Stage::open().await;
    let steps = [
        call("allow_parts", ""),
        event(Vyapar, Captured, 1).of(20000).into(),
    ];
    let runs = stage.story("overpaid").in_every_order(steps).await;
    runs.end_as("partially_paid paid=20000 refunded=0 payment.received payment.needs_review?")
        .await;
    runs.then(event(Stripe, Captured, 2).of(40000)).await;
    runs.end_as(
        "paid paid=60000 refunded=0 payment.received payment.received order.paid order.settled \
         payment.needs_review payment.needs_review? review=overpaid",
    )
    .await;
    stage.close().await;
}
