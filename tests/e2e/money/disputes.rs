//! Disputes that go through several stages.

use super::prelude::*;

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
    let revoked_meanwhile =
        format!("{ending} order.refunded payment.needs_review review=refund_reversed");
    let appeal = format!(
        "select body::jsonb #>> '{{data,result}}' from shiponce.fulfilment_outbox
         where dedupe_key = 'default:dispute.closed:stripe:du_{ORDER}1:appeal'"
    );

    let runs = story("as it happened").in_this_order(events.clone()).await;
    runs.end_as(&revoked_meanwhile).await;
    runs.have_sent("dispute.closed", "result", "lost won").await;

    let runs = story("in any order").in_every_order(events).await;
    // A win that is heard of before any appeal is first taken for the first stage's verdict.
    let won_too_early = format!("{revoked_meanwhile} dispute.closed");
    runs.end_as_one_of(&[&ending, &revoked_meanwhile, &won_too_early])
        .await;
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
