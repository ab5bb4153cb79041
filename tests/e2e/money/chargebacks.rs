//! Money that a dispute takes back.

use super::prelude::*;

const DISPUTED: &str = "dispute.opened dispute.closed";
const CHARGED_BACK: &str = "refunded paid=50000 refunded=50000 order.paid order.refunded";

/// The loss of a dispute over payment 1, at each gateway that has disputes.
fn losses() -> Vec<Webhook> {
    let gateways = Gateway::having(&[DisputeLost]).into_iter();
    gateways
        .map(|gateway| event(gateway, DisputeLost, 1).webhook())
        .collect()
}

fn at_razorpay(kind: &str) -> Webhook {
    let payment = razorpay::payment(1, json!({ "notes": { "order_ref": ORDER } }));
    razorpay::dispute(kind, &payment, kind)
}

#[tokio::test]
async fn a_lost_chargeback_revokes_a_shipped_order() {
    let stage = Stage::open().await;
    let stories = losses().into_iter().map(async |loss| {
        let gateway = loss.gateway;
        let story = stage
            .story(gateway.name())
            .after(event(gateway, Captured, 1));
        let opened = event(gateway, DisputeOpened, 1).webhook();
        let runs = story.in_every_order([opened, loss]).await;
        runs.end_as(&format!("{CHARGED_BACK} {DISPUTED}")).await;
        runs.have_sent("order.refunded", "reason", "chargeback")
            .await;
        runs.have_sent("order.refunded", "refund_minor", "50000")
            .await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn a_capture_whose_dispute_is_already_lost_ships_only_if_a_person_says_so() {
    let stage = Stage::open().await;
    let stories = losses().into_iter().map(async |loss| {
        let gateway = loss.gateway;
        let mut story = stage.story(gateway.name());
        if gateway == Payu {
            // Its dispute names only an alias, which some event of the payment must teach.
            story = story.after(event(Payu, Pending, 1));
        }
        let runs = story
            .after(loss)
            .in_this_order([event(gateway, Captured, 1)])
            .await;
        let sent = format!("{DISPUTED} payment.needs_review");
        runs.end_as(&format!(
            "refunded paid=50000 refunded=50000 {sent} review=disputed"
        ))
        .await;
        runs.then_command(&format!("orders accept {ORDER}")).await;
        runs.then(event(gateway, DisputeOpened, 1)).await;
        runs.end_as(&format!("{PAID} {sent}")).await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn money_that_is_refunded_and_charged_back_counts_once() {
    let stage = Stage::open().await;
    let story = |name| stage.story(name).after(event(Stripe, Captured, 1));
    let lost = |minor| event(Stripe, DisputeLost, 1).of(minor);
    let refund = |minor| event(Stripe, Refund, 1).of(minor);

    for (name, events) in [
        ("both for all of it", [refund(50000), lost(50000)]),
        ("a part, and then all", [refund(20000), lost(50000)]),
        ("each for a part", [refund(20000), lost(30000)]),
    ] {
        let runs = story(name).in_every_order(events).await;
        runs.end_as(&format!("{CHARGED_BACK} {DISPUTED} refund.succeeded"))
            .await;
    }
    let runs = story("only a part").in_this_order([lost(30000)]).await;
    runs.end_as(&format!(
        "partially_refunded paid=50000 refunded=30000 order.paid {DISPUTED}"
    ))
    .await;
    stage.close().await;
}

#[tokio::test]
async fn a_later_verdict_on_one_stage_is_announced_too() {
    let stage = Stage::open().await;
    let story = |name| stage.story(name).after(event(Razorpay, Captured, 1));

    let runs = story("closed, and then lost")
        .in_this_order([at_razorpay("closed"), at_razorpay("lost")])
        .await;
    runs.end_as(&format!("{CHARGED_BACK} {DISPUTED} dispute.closed"))
        .await;
    runs.have_sent("dispute.closed", "result", "closed lost")
        .await;

    let runs = story("lost, and then closed")
        .in_this_order([at_razorpay("lost"), at_razorpay("closed")])
        .await;
    runs.end_as(&format!("{CHARGED_BACK} {DISPUTED}")).await;
    stage.close().await;
}

#[tokio::test]
async fn a_win_at_a_later_stage_asks_whether_to_restore_the_order() {
    let stage = Stage::open().await;
    let won_back = at_razorpay("won").with("chargeback", "pre_arbitration");
    let story = stage.story("won back").after(event(Razorpay, Captured, 1));
    let runs = story.in_this_order([at_razorpay("lost"), won_back]).await;
    let sent = format!("{DISPUTED} {DISPUTED} order.refunded payment.needs_review");
    runs.end_as(&format!("{PAID} {sent} review=refund_reversed"))
        .await;
    runs.then_command(&format!("orders accept {ORDER}")).await;
    runs.end_as(&format!("{PAID} {sent} order.restored")).await;
    stage.close().await;
}
