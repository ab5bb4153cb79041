//! `record_payment`: the shop's word for a capture is the same payment as its webhook.

use super::prelude::*;

fn record(gateway: Gateway, minor: i64) -> Step {
    let name = gateway.name();
    let id = payment_id(gateway, 1);
    call(
        "record_payment",
        &format!("'{name}', '{id}', {minor}, 'INR'"),
    )
}

#[tokio::test]
async fn a_recorded_payment_ships_once_before_or_after_its_webhook_and_its_refund_revokes() {
    let stage = Stage::open().await;
    let stories = Gateway::having(&[Refund]).into_iter().map(async |gateway| {
        let story = stage.story(format!("{gateway:?}, alone"));
        let runs = story.in_this_order([record(gateway, 50000)]).await;
        runs.end_as(PAID).await;
        runs.then(event(gateway, Captured, 1)).await;
        runs.end_as(PAID).await;

        let steps = [record(gateway, 50000), event(gateway, Captured, 1).into()];
        let runs = stage.story(gateway.name()).in_every_order(steps).await;
        runs.end_as(PAID).await;
        let payments =
            format!("select count(*) from shiponce.payments where reference = '{ORDER}'");
        runs.give(&payments, "1").await;
        runs.then(event(gateway, Refund, 1)).await;
        runs.end_as(REVOKED).await;

        let story = stage.story(format!("{gateway:?}, no webhook of the capture"));
        let runs = story.in_this_order([record(gateway, 50000)]).await;
        runs.then(event(gateway, Refund, 1)).await;
        runs.end_as(REVOKED).await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn the_gateways_other_amount_replaces_the_shops_and_raises_a_review() {
    let stage = Stage::open().await;
    let stories = Gateway::having(&[Refund]).into_iter().map(async |gateway| {
        let less = event(gateway, Captured, 1).of(40000);
        let captured =
            format!("select captured_minor from shiponce.payments where reference = '{ORDER}'");

        let story = stage.story(format!("{gateway:?}, the shop first"));
        let runs = story.in_this_order([record(gateway, 50000)]).await;
        runs.then(less.clone()).await;
        runs.end_as(
            "paid paid=40000 refunded=0 order.paid payment.needs_review review=amount_mismatch",
        )
        .await;
        runs.give(&captured, "40000").await;

        let story = stage.story(format!("{gateway:?}, the gateway first"));
        let runs = story
            .after(less)
            .in_this_order([record(gateway, 50000)])
            .await;
        runs.end_as(&format!(
            "{UNPAID} payment.needs_review review=amount_mismatch"
        ))
        .await;
        runs.give(&captured, "40000").await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn a_release_of_what_the_shop_recorded_raises_a_review() {
    let stage = Stage::open().await;
    let cancelled =
        json!({ "status": "canceled", "amount_received": 0, "metadata": { "order_ref": ORDER } });
    let held = json!({ "captured": false, "notes": { "order_ref": ORDER } });
    let releases = [
        Api::New.event("payment_intent.canceled", stripe::intent(1, cancelled)),
        razorpay::refunded(&razorpay::payment(1, held)),
        event(Payu, Released, 1).webhook(),
    ];
    let stories = releases.map(async |release| {
        let gateway = release.gateway;
        let review = "payment.needs_review review=capture_released";

        let story = stage.story(format!("{gateway:?}, the shop first"));
        let runs = story.in_this_order([record(gateway, 50000)]).await;
        runs.then(release.clone()).await;
        runs.end_as(&format!("{PAID} {review}")).await;

        let story = stage.story(format!("{gateway:?}, the gateway first"));
        let runs = story
            .after(release)
            .in_this_order([record(gateway, 50000)])
            .await;
        runs.end_as(&format!("{UNPAID} {review}")).await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn in_shadow_a_recorded_payment_is_judged_and_ships_nothing() {
    let old = Mock::accepting().await;
    let stage = Stage::with(&format!("mode = 'shadow'\nforward_to = '{}'", old.url)).await;
    let runs = stage
        .story("shadow")
        .in_this_order([record(Stripe, 50000)])
        .await;
    runs.end_as("paid paid=50000 refunded=0").await;
    assert_eq!(old.seen().len(), 0);

    runs.then(event(Stripe, Captured, 1)).await;
    runs.end_as("paid paid=50000 refunded=0").await;
    assert_eq!(old.seen().len(), 1);
    stage.shop.expect_outbox("suppressed 1").await;
    stage.close().await;
}
