//! A slip is caught before it is made, or put right afterwards, in the console, the API and the command line.

use super::{on_order, order_page, visitor};
use crate::prelude::*;

const CHANGES: &str = "select changes -> 0 ->> 'from', changes -> 0 ->> 'to' from shiponce.operator_actions order by id desc limit 1";

#[tokio::test]
async fn a_payment_in_the_wrong_unit_asks_first_and_can_be_withdrawn_and_recorded_again() {
    let (shop, _receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let mira = visitor(&admin).await;
    shop.sql("select shiponce.register_order('o', 149900, 'INR'), shiponce.allow_parts('o')")
        .await;
    let record = async |amount| {
        let form = mira.open(&on_order("record_payment", "o")).await;
        mira.send(
            &form,
            &[
                ("gateway", "cash"),
                ("payment_id", "till-7"),
                ("amount", amount),
            ],
        )
        .await
    };

    let asking = record("149900").await;
    asking
        .says("149900.00 INR is far from the order's price, 1499.00 INR")
        .says("Record a payment anyway");
    assert_eq!(
        shop.sql("select count(*) from shiponce.webhook_receipts")
            .await,
        "0"
    );
    let page = mira.send(&asking, &[]).await;
    let withdraw = mira
        .open(&page.says("recorded by hand").link("Withdraw"))
        .await;
    withdraw
        .says("It is revoked")
        .says("order.refunded is sent");
    let page = mira.send(&withdraw, &[("note", "paise for rupees")]).await;
    page.says("Received nothing")
        .says("payment cash:till-7: 149900.00 INR → withdrawn · paise for rupees");
    let reason = "select body::jsonb #>> '{data,reason}' from shiponce.fulfilment_outbox where event_type = 'order.refunded'";
    assert_eq!(shop.sql(reason).await, "withdrawn");
    assert_eq!(shop.sql("select count(*) from shiponce.ledger").await, "0");

    let again = record("1,499.00").await;
    let page = mira
        .send(
            again.does_not_say("anyway").says("is then under review"),
            &[],
        )
        .await;
    let accept = mira.open(&page.link("Accept")).await;
    mira.send(accept.says("It is restored"), &[])
        .await
        .says("Received 1499.00 INR");
    let order = "select status, is_revoked, paid_minor from shiponce.orders";
    assert_eq!(shop.sql(order).await, "paid|f|149900");
}

#[tokio::test]
async fn the_api_and_the_command_line_ask_first_and_withdraw_too() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let _relay = shop.relay().await;
    shop.sql(
        "select shiponce.register_order(r, 50000, 'INR') from unnest(array['wrong', 'right']) r",
    )
    .await;
    let record =
        |more: &str| format!("orders record-payment wrong --payment pay_1 --currency INR {more}");
    shop.cli(&record("--gateway razorpay --amount 0"))
        .await
        .fails_saying("is far from");
    shop.cli(&record("--gateway razor_pay --amount 50000"))
        .await
        .fails_saying("If you mean razorpay");
    let far =
        json!({"gateway": "cash", "payment_id": "1", "amount_minor": 5_000_000, "currency": "INR"});
    assert_eq!(
        admin
            .api("POST /v1/orders/default/wrong/record-payment", far)
            .await
            .status,
        409
    );
    shop.cli(&record("--gateway razorpay --amount 500 --confirm"))
        .await
        .ok();
    shop.expect(
        "select count(*) from shiponce.reviews where resolution is null",
        "1",
    )
    .await;

    shop.cli("orders withdraw-payment wrong --gateway razorpay --payment pay_1")
        .await
        .ok();
    assert_eq!(shop.sql(CHANGES).await, "5.00 INR|withdrawn");
    // The gateway's own word for that id now finds the order that it names.
    let webhook = Razorpay
        .webhook(Captured, "right")
        .with("pi_right", "pay_1");
    assert_eq!(receiver.deliver(&webhook).await, "applied");
    let confirmed = json!({"gateway": "razorpay", "payment_id": "pay_1"});
    assert_eq!(
        admin
            .api("POST /v1/orders/default/right/withdraw-payment", confirmed)
            .await
            .status,
        409
    );

    let orders = "select string_agg(reference || ' ' || status, ', ' order by reference) from shiponce.orders";
    assert_eq!(shop.sql(orders).await, "right paid, wrong payment_pending");
    shop.expect(
        "select count(*) from shiponce.fulfilment_outbox where state = 'pending'",
        "0",
    )
    .await;
    age_captures(&shop).await;
    for kind in ["review", "unaccounted", "no_order"] {
        expect_problems(&shop, kind, &[]).await;
    }
}

#[tokio::test]
async fn a_mistyped_price_is_amended_and_an_order_revoked_with_no_receiver_running() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let mira = visitor(&admin).await;
    shop.sql("select shiponce.register_order('o', 5000000, 'INR')")
        .await;
    receiver.send(Stripe, Captured, "o").await;
    drop(receiver);

    let amend = mira
        .open(&order_page(&mira, "o").await.link("Amend the price"))
        .await;
    let amend = mira.send(&amend, &[("amount", "500")]).await;
    // Another amount has another preview, which must be seen too.
    mira.send(&amend, &[("amount", "501")])
        .await
        .says("Nothing has been done yet")
        .says("It does not ship");
    let page = mira.send(amend.says("order.paid is sent"), &[]).await;
    page.says("price: 50000.00 INR → 500.00 INR");

    let revoke = mira.open(&page.link("Revoke")).await;
    mira.send(revoke.says("order.refunded is sent"), &[]).await;
    shop.expect_order(
        "o",
        "refunded: payment.needs_review order.paid order.refunded",
    )
    .await;
}
