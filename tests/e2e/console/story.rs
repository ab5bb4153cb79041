//! An order's page and the overview say all that is known, and no more.

use super::{UNMATCH, order_page, underpay, visitor};
use crate::prelude::*;

#[tokio::test]
async fn an_order_shows_all_its_money_and_what_became_of_each_payment() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let mira = visitor(&admin).await;
    underpay(&shop, &receiver, "short").await;
    order_page(&mira, "short")
        .await
        .says("Received 499.00 INR")
        .says("pi_short 499.00 INR under review");
    mira.open("/orders?status=Payment_Pending")
        .await
        .says("500.00 INR 499.00 INR")
        .says("1 to 1 of 1");

    shop.register("twice").await;
    receiver.send(Stripe, Captured, "twice").await;
    receiver.send(Razorpay, Captured, "twice").await;
    receiver.send(Razorpay, Refund, "twice").await;
    let page = order_page(&mira, "twice").await;
    page.says("Received 1000.00 INR Gone back 500.00 INR")
        .says("stripe pi_twice 500.00 INR counts for the order")
        .says("razorpay pi_twice 500.00 INR 500.00 INR gone back")
        .says("pi_twice · 500.00 INR");
    mira.open("/messages?key=twice&type=Order.Paid")
        .await
        .says("default:order.paid:twice");

    receiver.send(Stripe, Captured, "late").await;
    shop.expect("select count(retry_at) from shiponce.webhook_receipts", "0")
        .await;
    shop.sql(UNMATCH).await;
    let id = shop
        .sql("select id from shiponce.webhook_receipts where payment_id = 'pi_late'")
        .await;
    let dismiss = mira
        .open(&format!("/act/receipt?act=dismiss&id={id}"))
        .await;
    mira.send(&dismiss, &[("note", "a test order")])
        .await
        .says("console:claimed receipts.dismiss a test order");
    shop.register("late").await;
    order_page(&mira, "late")
        .await
        .says("pi_late 500.00 INR closed by a person")
        .does_not_say("No webhook has come");
}

#[tokio::test]
async fn a_shipment_is_followed_to_its_consumer_and_a_resend_leaves_no_dead_letter() {
    let shop = Shop::open().await;
    shop.configure_queue(&Stripe.endpoint(""), &["#"], "acknowledge_within = '1h'");
    let receiver = shop.receiver().await;
    let admin = shop.admin().await;
    let mira = visitor(&admin).await;
    let expect_page = async |words: &str, refreshes: bool| {
        wait::until_eq(words, (true, refreshes), async || {
            let page = order_page(&mira, "o").await;
            (
                page.text().contains(words),
                page.html.contains("http-equiv=\"refresh\""),
            )
        })
        .await;
    };
    shop.register("o").await;
    receiver.send(Stripe, Captured, "o").await;
    expect_page("Nothing has shipped yet", true).await;
    let _relay = shop.relay().await;
    expect_page("in the queue", true).await;
    shop.broker().await.reject(&shop.name, 1).await;
    expect_page("refused by the consumer", false).await;
    order_page(&mira, "o")
        .await
        .says("has given up on the message")
        .link("Redrive");

    let resend = mira
        .open("/act/message?act=resend&id=default:order.paid:o")
        .await;
    mira.send(&resend, &[]).await.says("Done by");
    assert_eq!(
        shop.sql("select count(*) from shiponce.dead_letters").await,
        "0"
    );
    assert_eq!(shop.delivered_ids().await, ["default:order.paid:o"]);
    shop.sql(&format!(
        "select shiponce.acknowledge('{}', 'default:order.paid:o')",
        shop.name
    ))
    .await;
    expect_page(&format!("{} done", shop.name), false).await;
}

#[tokio::test]
async fn the_overview_has_each_problems_button_and_the_months_money_and_an_action_leads_back() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let _relay = shop.relay().await;
    let mira = visitor(&admin).await;
    underpay(&shop, &receiver, "o").await;
    // The fixtures' own times are of another month.
    shop.sql("update shiponce.payments set captured_at = now()")
        .await;
    let overview = mira.open("/").await;
    overview
        .says("stripe 499.00 INR 0.00 INR 0.00 INR 499.00 INR 499.00 INR")
        .says("default/stripe enforce");
    let accept = mira.open(&overview.link("Accept")).await;
    mira.send(&accept, &[])
        .await
        .says("Overview As of")
        .says("pi_o is accepted")
        .does_not_say("is under review");

    let elsewhere = mira
        .open("/act/order?act=revoke&tenant=default&reference=o&back=//x.test")
        .await;
    assert!(
        mira.send(&elsewhere, &[])
            .await
            .address
            .starts_with("/order?")
    );
}
