//! Money on its way back: pending refunds, running totals, and refunds that fail.

use super::prelude::*;

const REFUNDED_UNSHIPPED: &str = "refunded paid=50000 refunded=50000 refund.succeeded";

fn running_total(changes: Value) -> Webhook {
    Api::New.event("charge.refunded", stripe::refunded_charge(changes))
}

#[tokio::test]
async fn a_capture_ships_nothing_while_a_pending_refund_covers_it() {
    let stage = Stage::open().await;
    let stories = Gateway::having(&[RefundPending])
        .into_iter()
        .map(async |gateway| {
            let story = || {
                stage
                    .story(gateway.name())
                    .after(event(gateway, RefundPending, 1))
            };

            let runs = story().in_this_order([event(gateway, Captured, 1)]).await;
            runs.end_as("payment_pending paid=50000 refunded=0").await;
            runs.then(event(gateway, Refund, 1)).await;
            runs.end_as(REFUNDED_UNSHIPPED).await;

            let events = [event(gateway, Captured, 1), event(gateway, RefundFailed, 1)];
            let runs = story().in_this_order(events).await;
            let sent = "refund.failed payment.needs_review";
            runs.end_as(&format!(
                "paid paid=50000 refunded=0 {sent} review=refund_reversed"
            ))
            .await;
            runs.then_command(&format!("orders accept {ORDER}")).await;
            runs.end_as(&format!("{PAID} {sent}")).await;
        });
    join_all(stories).await;

    let part = event(Stripe, RefundPending, 1).of(49999);
    let runs = stage
        .story("of a part")
        .in_every_order([part, event(Stripe, Captured, 1)])
        .await;
    runs.end_as(PAID).await;
    stage.close().await;
}

#[tokio::test]
async fn a_part_whose_pending_refund_fails_ships_nothing_by_itself() {
    let stage = Stage::open().await;
    let story = stage.story("a deposit").after(call("allow_parts", "10000"));
    let events =
        [RefundPending, Captured, RefundFailed].map(|kind| event(Stripe, kind, 1).of(10000));
    let runs = story.in_this_order(events).await;
    let ending =
        "partially_paid paid=10000 refunded=0 payment.received refund.failed payment.needs_review";
    runs.end_as(&format!("{ending} review=refund_reversed"))
        .await;
    runs.then_command(&format!("orders accept {ORDER}")).await;
    runs.end_as(&format!("{ending} order.paid")).await;
    stage.close().await;
}

#[tokio::test]
async fn a_running_total_revokes_with_or_without_the_refunds_own_events() {
    let stage = Stage::open().await;
    let story = |name| stage.story(name).after(event(Stripe, Captured, 1));
    let revoked = "refunded paid=50000 refunded=50000 order.paid order.refunded";
    let half = || running_total(json!({ "amount_refunded": 25000, "refunded": false }));

    let runs = story("alone")
        .in_every_order([half(), running_total(json!({}))])
        .await;
    runs.end_as(revoked).await;

    let refund = Api::New.refund(1, json!({}));
    let runs = story("with its refund")
        .in_every_order([running_total(json!({})), refund])
        .await;
    runs.end_as(REVOKED).await;

    let refund = Api::New.refund(1, json!({ "amount": 25000 }));
    let runs = story("of a half").in_every_order([half(), refund]).await;
    runs.end_as("partially_refunded paid=50000 refunded=25000 order.paid refund.succeeded")
        .await;

    let events = [
        running_total(json!({})),
        event(Stripe, Captured, 1).webhook(),
    ];
    let runs = stage
        .story("before the capture")
        .in_this_order(events)
        .await;
    runs.end_as("refunded paid=50000 refunded=50000").await;

    let failure = event(Stripe, RefundFailed, 1).webhook();
    let runs = story("whose refund fails")
        .in_this_order([running_total(json!({})), failure])
        .await;
    runs.end_as(&format!(
        "{PAID} order.refunded refund.failed payment.needs_review review=refund_reversed"
    ))
    .await;

    // Razorpay's second half, after the first one's webhook was lost.
    let payment = razorpay::payment(1, json!({ "notes": { "order_ref": ORDER } }));
    let second = razorpay::refunded(&payment).with(
        r#""amount":50000,"created_at":1767225600"#,
        r#""amount":25000,"created_at":1767225600"#,
    );
    let runs = stage
        .story("at Razorpay")
        .in_this_order([razorpay::captured(&payment), second])
        .await;
    runs.end_as(REVOKED).await;
    runs.have_sent("refund.succeeded", "refund_minor", "25000")
        .await;
    stage.close().await;
}

#[tokio::test]
async fn the_rest_of_a_hold_in_a_running_total_is_no_refund() {
    let stage = Stage::open().await;
    let captured = Api::New.succeeded(
        1,
        json!({ "amount": 100000, "metadata": { "order_ref": ORDER } }),
    );
    let released = running_total(json!({ "amount": 100000, "refunded": false }));
    let runs = stage
        .story("half captured")
        .in_every_order([captured, released])
        .await;
    runs.end_as(PAID).await;
    runs.then(running_total(
        json!({ "amount": 100000, "amount_refunded": 100000 }),
    ))
    .await;
    runs.end_as("refunded paid=50000 refunded=50000 order.paid order.refunded")
        .await;
    stage.close().await;
}

#[tokio::test]
async fn an_order_is_revoked_and_restored_as_often_as_its_money_goes_and_comes() {
    let stage = Stage::open().await;
    let runs = stage
        .story("twice")
        .in_this_order([event(Razorpay, Captured, 1)])
        .await;
    let mut sent = String::new();
    for case in ["first", "second"] {
        runs.then(event(Razorpay, Refund, 1).case(case)).await;
        runs.then(event(Razorpay, RefundFailed, 1).case(case)).await;
        sent += " refund.succeeded order.refunded refund.failed payment.needs_review";
        runs.end_as(&format!("{PAID}{sent} review=refund_reversed"))
            .await;
        runs.then_command(&format!("orders accept {ORDER}")).await;
        sent += " order.restored";
        runs.end_as(&format!("{PAID}{sent}")).await;
    }
    stage.close().await;
}

#[tokio::test]
async fn a_refund_with_no_date_is_not_added_to_an_imported_total() {
    let stage = Stage::open().await;
    let import = |refunded| {
        call(
            "import_order",
            &format!("50000, 'INR', 'payu', 'txn{ORDER}1', now(), {refunded}"),
        )
    };
    let refund = |minor| event(Payu, Refund, 1).of(minor);
    let story = |refunded| {
        stage
            .story(format!("{refunded} imported"))
            .registering(&[])
            .after(import(refunded))
    };

    let runs = story(25000).in_this_order([refund(25000)]).await;
    runs.end_as(
        "partially_refunded paid=50000 refunded=25000 payment.needs_review review=refund_unclear",
    )
    .await;
    // With a second, one of the two is new.
    runs.then(refund(25000).case("other")).await;
    runs.have_sent("order.refunded", "refunded_minor", "50000")
        .await;

    let runs = story(40000).in_this_order([refund(40000)]).await;
    runs.end_as("partially_refunded paid=50000 refunded=40000")
        .await;
    let runs = story(10000).in_this_order([refund(20000)]).await;
    runs.end_as("partially_refunded paid=50000 refunded=30000 refund.succeeded")
        .await;
    stage.close().await;
}
