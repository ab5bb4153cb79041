//! Disputes that end before the capture is heard of, and disputes that are appealed.

use super::prelude::*;

#[tokio::test]
async fn a_capture_whose_dispute_is_already_lost_ships_nothing() {
    let stage = Stage::open().await;
    let payment = razorpay::payment(1, json!({ "notes": { "order_ref": ORDER } }));
    let won = |gateway| event(gateway, DisputeWon, 1).webhook();
    let losses = [
        Api::New.dispute("closed", 1, "lost"),
        razorpay::dispute("lost", &payment, "lost"),
        won(Cashfree).with("MERCHANT_WON", "MERCHANT_LOST"),
        won(Payu).with("in Merchant Favour", "Customer Favour"),
    ];
    let stories = losses.map(async |loss| {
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
        let sent = "dispute.opened dispute.closed payment.needs_review";
        runs.end_as(&format!("{UNPAID} {sent} review=disputed"))
            .await;
        runs.then_command(&format!("orders accept {ORDER}")).await;
        runs.end_as(&format!("{PAID} {sent}")).await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn an_appeal_is_a_stage_of_its_own_and_can_be_won() {
    let stage = Stage::open().await;
    let events = [
        Api::New.dispute("closed", 1, "lost"),
        Api::New.dispute("updated", 1, "appeal_needs_response"),
        Api::New.dispute("updated", 1, "appeal_under_review"),
        Api::New.dispute("closed", 1, "won"),
    ];
    let story = |name| {
        stage
            .story(name)
            .after(event(Stripe, Captured, 1))
            .after(Api::New.dispute("created", 1, "needs_response"))
    };
    let ending = format!("{PAID} dispute.opened dispute.closed dispute.opened dispute.closed");
    let appeal = format!(
        "select body::jsonb #>> '{{data,result}}' from shiponce.fulfilment_outbox
         where dedupe_key = 'default:dispute.closed:stripe:du_{ORDER}1:appeal'"
    );

    let runs = story("as it happened").in_this_order(events.clone()).await;
    runs.end_as(&ending).await;
    runs.have_sent("dispute.closed", "result", "lost won").await;

    let runs = story("in any order").in_every_order(events).await;
    runs.end_as(&ending).await;
    runs.give(&appeal, "won").await;
    stage.close().await;
}

#[tokio::test]
async fn a_later_stage_at_payu_is_heard_although_it_ends_as_the_first_did() {
    let stage = Stage::open().await;
    let first = event(Payu, DisputeWon, 1).webhook();
    let later = first
        .clone()
        .with(r#""cb_status""#, r#""cb_type":"Pre-Arb","cb_status""#);
    let runs = stage
        .story("two stages")
        .after(event(Payu, Captured, 1))
        .in_every_order([first, later])
        .await;
    runs.end_as(&format!(
        "{PAID} dispute.opened dispute.closed dispute.opened dispute.closed"
    ))
    .await;
    stage.close().await;
}
