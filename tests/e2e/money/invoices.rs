//! An invoice and its payments are one thing, and what settles an invoice counts.

use super::prelude::*;

fn invoice(api: Api, changes: Value) -> Webhook {
    api.invoice_paid(1, &json!({ "order_ref": ORDER }), changes)
}

#[tokio::test]
async fn an_invoice_whose_payment_has_gone_back_ships_nothing() {
    let stage = Stage::open().await;
    let reversals = [
        (
            Api::New.refund(1, json!({})),
            "refunded paid=50000 refunded=50000 refund.succeeded",
        ),
        (
            Api::New.refund(1, json!({ "status": "pending" })),
            "payment_pending paid=50000 refunded=0",
        ),
    ];
    for (reversal, ending) in reversals {
        let events = [
            Api::New.succeeded(1, json!({})),
            Api::New.invoice_payment(1),
            reversal,
        ];
        let runs = stage.story(ending).in_every_order(events).await;
        runs.then(invoice(Api::New, json!({}))).await;
        runs.end_as(ending).await;
    }
    stage.close().await;
}

#[tokio::test]
async fn an_invoice_and_a_payment_that_both_name_the_order_have_one_review() {
    let stage = Stage::open().await;
    let events = || {
        [
            Api::New.succeeded(1, json!({ "metadata": { "order_ref": ORDER } })),
            invoice(Api::New, json!({})),
            Api::New.invoice_payment(1),
        ]
    };
    let runs = stage.story("for the price").in_every_order(events()).await;
    runs.end_as(PAID).await;

    let story = stage.story("for another price").priced("60000, 'INR'");
    let runs = story.in_every_order(events()).await;
    let reviewed = "payment.needs_review payment.needs_review?";
    runs.end_as(&format!("{UNPAID} {reviewed} review=amount_mismatch"))
        .await;
    runs.then_command(&format!("orders accept {ORDER}")).await;
    runs.end_as(&format!("{PAID} {reviewed}")).await;
    stage.close().await;
}

#[tokio::test]
async fn the_customers_credit_pays_an_invoice() {
    let stage = Stage::open().await;
    for api in Api::BOTH {
        let by_credit = json!({
            "amount_due": 0, "amount_paid": 0, "starting_balance": -50000, "payment_intent": null, "charge": null,
        });
        let runs = stage
            .story("all of it")
            .in_this_order([invoice(api, by_credit)])
            .await;
        runs.end_as(PAID).await;

        let rest = json!({ "amount_due": 30000, "amount_paid": 30000, "starting_balance": -20000 });
        let payment = api.invoice_payment(1).with("50000", "30000");
        let runs = stage
            .story("a part")
            .in_every_order([invoice(api, rest), payment])
            .await;
        runs.end_as(PAID).await;
        runs.then(api.refund(1, json!({ "amount": 30000 }))).await;
        runs.end_as("partially_refunded paid=50000 refunded=30000 order.paid refund.succeeded")
            .await;
    }
    stage.close().await;
}
