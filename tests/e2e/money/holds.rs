//! Money that was authorised and never captured is released, and is no refund.

use super::prelude::*;

fn hold(api: Api) -> Webhook {
    let changes = json!({
        "status": "requires_capture", "capture_method": "manual", "amount_capturable": 50000,
        "amount_received": 0, "metadata": { "order_ref": ORDER },
    });
    let intent = stripe::intent(1, changes);
    api.event("payment_intent.amount_capturable_updated", intent)
}

fn partial_capture(api: Api, minor: i64) -> Webhook {
    let changes = json!({
        "capture_method": "manual", "amount_received": minor, "metadata": { "order_ref": ORDER },
    });
    api.succeeded(1, changes)
}

fn refund(api: Api, name: &str, minor: i64) -> Webhook {
    api.refund(
        1,
        json!({ "id": format!("re_{ORDER}{name}"), "amount": minor }),
    )
}

#[tokio::test]
async fn the_rest_of_a_partly_captured_hold_is_no_refund() {
    let stage = Stage::open().await;
    let steps = [
        hold(Api::Old).into(),
        call("amend_order", "20000"),
        partial_capture(Api::Old, 20000).into(),
        refund(Api::Old, "rest", 30000).into(),
    ];
    let runs = stage.story("amended").in_every_order(steps).await;
    runs.end_as("paid paid=20000 refunded=0 order.paid order.authorized? payment.needs_review?")
        .await;
    stage.close().await;
}

#[tokio::test]
async fn a_real_refund_after_a_partial_capture_counts_in_both_of_stripes_generations() {
    let stage = Stage::open().await;
    for api in Api::BOTH {
        let mut events = vec![
            hold(api),
            partial_capture(api, 20000),
            refund(api, "some", 5000),
        ];
        if api == Api::Old {
            events.push(refund(api, "rest", 30000));
        }
        let story = stage.story(format!("{api:?}")).priced("20000, 'INR'");
        let runs = story.in_every_order(events).await;
        runs.end_as("partially_refunded paid=20000 refunded=5000 order.paid refund.succeeded")
            .await;
        runs.then(refund(api, "all", 15000)).await;
        runs.end_as(
            "refunded paid=20000 refunded=20000 order.paid refund.succeeded refund.succeeded \
             order.refunded",
        )
        .await;
    }
    stage.close().await;
}

/// Half is captured, so the release and a full refund are of one amount.
#[tokio::test]
async fn a_release_that_cannot_be_told_from_a_refund_needs_a_person_and_revokes_nothing() {
    let stage = Stage::open().await;
    let revoked = "refunded paid=25000 refunded=25000 order.paid refund.succeeded order.refunded";
    // An event's version says how it is rendered, and not which version made the capture.
    for api in [Api::Old, Api::Unstated, Api::New] {
        let events = [
            hold(api),
            partial_capture(api, 25000),
            refund(api, "either", 25000),
        ];
        let story = stage.story(format!("{api:?}")).priced("25000, 'INR'");
        let runs = story.in_every_order(events).await;
        runs.end_as(
            "paid paid=25000 refunded=0 order.paid payment.needs_review review=refund_unclear",
        )
        .await;
        runs.then(refund(api, "other", 25000)).await;
        runs.end_as(&format!("{revoked} payment.needs_review"))
            .await;
    }
    stage.close().await;
}

#[tokio::test]
async fn a_hold_that_is_given_back_leaves_the_order_payable_and_announces_no_refund() {
    let stage = Stage::open().await;
    let cancelled = json!({
        "status": "canceled", "capture_method": "manual", "amount_received": 0,
        "metadata": { "order_ref": ORDER },
    });
    let at_stripe = vec![
        hold(Api::Old),
        Api::Old.event("payment_intent.canceled", stripe::intent(1, cancelled)),
        refund(Api::Old, "all", 50000),
    ];
    let held =
        json!({ "status": "authorized", "captured": false, "notes": { "order_ref": ORDER } });
    let held = razorpay::payment(1, held);
    let at_razorpay = vec![
        razorpay::event("payment.authorized", json!({ "payment": held })),
        razorpay::refunded(&held),
    ];
    let at_payu = vec![
        payu::payment(json!({ "unmappedstatus": "auth" })),
        payu::payment(json!({ "status": "failure", "unmappedstatus": "cancelled" })),
        payu::refund(6, "500.00"),
    ];
    for events in [at_stripe, at_razorpay, at_payu] {
        let gateway = events[0].gateway;
        let runs = stage.story(gateway.name()).in_every_order(events).await;
        runs.end_as(&format!("{UNPAID} order.authorized?")).await;
        runs.then(event(gateway, Captured, 2)).await;
        runs.end_as(&format!("{PAID} order.authorized?")).await;
    }
    stage.close().await;
}

#[tokio::test]
async fn a_hold_ships_nothing_and_its_refund_is_silent_until_the_capture() {
    let stage = Stage::open().await;
    let message = json!({ "payment": { "payment_message": "PRE_AUTH|Approved" } });
    let runs = stage.story("cashfree");
    let runs = runs.in_this_order([cashfree::success(message)]).await;
    runs.end_as("authorized paid=0 refunded=0 order.authorized")
        .await;
    runs.then(cashfree::success(json!({}))).await;
    runs.end_as(&format!("{PAID} order.authorized")).await;

    for gateway in [Stripe, Payu, Standard] {
        let events = [
            event(gateway, Authorized, 1),
            event(gateway, Refund, 1).of(1000),
        ];
        let runs = stage.story(gateway.name()).in_this_order(events).await;
        runs.end_as("authorized paid=0 refunded=0 order.authorized")
            .await;
        runs.then(event(gateway, Captured, 1)).await;
        runs.end_as(
            "partially_refunded paid=50000 refunded=1000 order.authorized order.paid \
             refund.succeeded",
        )
        .await;
    }
    stage.close().await;
}
