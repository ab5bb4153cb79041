//! A remedy is carried out once, and only on what the person saw.

use super::{Desk, actions, shipped, underpay, visitor};
use crate::prelude::*;

const ACCEPT: &str = "/act/review?act=accept&tenant=default&reference=o&payment=pi_o";

#[tokio::test]
async fn a_stale_accept_ships_nothing_and_a_double_click_acts_once() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let _relay = shop.relay().await;
    underpay(&shop, &receiver, "o").await;
    let desk = Desk::open(&admin).await;
    desk.visit(ACCEPT).await;
    shop.sql("select shiponce.cancel_order('o')").await;
    desk.confirm().await;
    desk.shows("The order has changed").await;
    desk.shows("goes from cancelled to paid. It ships").await;
    assert!(shipped(&shop).await.is_empty());

    // The first click's request is still under way when the browser drops it for the second.
    let wait_for_second = "for i in 1..600 loop exit when exists (select from shiponce.sent_forms where is_repeated and outcome is null); perform pg_sleep(0.02); end loop";
    add_trigger(
        &shop,
        "before insert on shiponce.operator_actions",
        wait_for_second,
    )
    .await;
    let double_click = async || {
        let clicks = "(b => { b.click(); setTimeout(() => b.click(), 400) })(document.querySelector('.confirm .primary'))";
        desk.evaluate(clicks).await;
        desk.shows("Done by console:mira").await;
        desk.shows("it was done once").await;
    };
    double_click().await;
    assert_eq!(shipped(&shop).await, ["o"]);
    desk.visit("/message?id=default:order.paid:o").await;
    desk.press("Resend").await;
    double_click().await;
    assert_eq!(shipped(&shop).await, ["o"]);
    assert_eq!(actions(&shop).await, "orders.accept outbox.resend");
}

#[tokio::test]
async fn a_change_that_commits_while_accept_waits_for_the_order_stops_it() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    underpay(&shop, &receiver, "o").await;
    let visitor = visitor(&admin).await;
    let mut checkout = shop.session().await;
    checkout
        .sql("begin; select shiponce.cancel_order('o')")
        .await;
    let commit = async {
        let waiting = "select count(*) from pg_stat_activity where datname = current_database() \
                       and application_name = 'shiponce admin' and wait_event_type = 'Lock'";
        shop.expect(waiting, "1").await;
        checkout.sql("commit").await;
    };
    let (answer, ()) = tokio::join!(visitor.submit(ACCEPT, ""), commit);
    assert!(
        answer.status == 409 && answer.text.contains("The order has changed"),
        "{answer:?}"
    );
    shop.expect_order("o", "cancelled: payment.needs_review")
        .await;
}

#[tokio::test]
async fn the_second_of_two_people_is_told_who_was_first() {
    let shop = Shop::open().await;
    let admin = shop.admin().await;
    let _relay = shop.relay().await;
    shop.enqueue(1, 1, "null").await;
    assert_eq!(shop.delivered_ids().await.len(), 1);
    let resend = "/act/message?act=resend&id=default:note:1";
    let first = visitor(&admin).await;
    let second = visitor(&admin).await;
    let seconds_form = second.form(resend).await;
    assert_eq!(first.submit(resend, "").await.status, 303);
    assert_eq!(shop.delivered_ids().await.len(), 1);
    let answer = second.post(resend, &seconds_form).await;
    assert!(
        answer.status == 409 && answer.text.contains("outbox.resend, by console:claimed"),
        "{answer:?}"
    );
    assert!(shop.delivered_ids().await.is_empty());
}

#[tokio::test]
async fn taking_over_stops_if_the_old_handler_has_accepted_the_order_meanwhile() {
    let shop = Shop::open().await;
    let old = Mock::start(|_| async { axum::http::StatusCode::BAD_GATEWAY }).await;
    shop.configure(
        &Stripe.endpoint(&format!("mode = 'shadow'\nforward_to = '{}'", old.url)),
        &["#"],
    );
    let receiver = shop.receiver().await;
    let admin = shop.admin().await;
    shop.register("o").await;
    receiver.send(Stripe, Captured, "o").await;
    shop.expect(
        "select forward_status from shiponce.webhook_deliveries",
        "502",
    )
    .await;
    let visitor = visitor(&admin).await;
    let take_over = "/act/order?act=take_over&tenant=default&reference=o";
    let form = visitor.form(take_over).await;
    shop.sql("update shiponce.webhook_deliveries set forward_status = 200")
        .await;
    let answer = visitor.post(take_over, &form).await;
    assert!(
        answer.status == 409 && answer.text.contains("The old handler has accepted"),
        "{answer:?}"
    );
    shop.expect_outbox("suppressed 1").await;
}

#[tokio::test]
async fn the_shipment_of_a_revoked_order_is_not_retried() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    shop.register("o").await;
    receiver.send(Stripe, Captured, "o").await;
    shop.sql("update shiponce.fulfilment_outbox set state = 'dead'")
        .await;
    receiver.send(Stripe, Refund, "o").await;
    let answer = visitor(&admin)
        .await
        .submit("/act/message?act=retry&id=default:order.paid:o", "")
        .await;
    assert!(answer.text.contains("has since been revoked"), "{answer:?}");
    assert_eq!(actions(&shop).await, "");
}
