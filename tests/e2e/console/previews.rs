//! A confirmation shows what will really happen, and showing it changes nothing.

use super::{actions, on_order, underpay, visitor};
use crate::prelude::*;

const EVERYTHING: &str = "select md5((select string_agg(o::text, '') from shiponce.orders o)
    || (select string_agg(r::text, '') from shiponce.reviews r) || (select count(*) from shiponce.fulfilment_outbox)
    || (select count(*) from shiponce.operator_actions) || (select count(*) from shiponce.links))";

async fn receipt_of(shop: &Shop, payment: &str) -> String {
    shop.sql(&format!(
        "select min(id) from shiponce.webhook_receipts where payment_id = '{payment}'"
    ))
    .await
}

#[tokio::test]
async fn a_link_to_a_paid_order_and_a_refunded_payment_are_shown_to_ship_nothing() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let mira = visitor(&admin).await;
    shop.register("paid").await;
    receiver.send(Stripe, Captured, "paid").await;
    underpay(&shop, &receiver, "short").await;
    receiver.send(Razorpay, Captured, "stray").await;
    receiver.send(Razorpay, Captured, "back").await;
    receiver.send(Razorpay, Refund, "back").await;
    let before = shop.sql(EVERYTHING).await;

    let stray = receipt_of(&shop, "pi_stray").await;
    let link = mira
        .open(&format!("/act/receipt?act=link&id={stray}&reference=paid"))
        .await;
    link.says("Order paid stays paid")
        .says("is then under review: already_paid")
        .does_not_say("order.paid is sent");
    let back = receipt_of(&shop, "pi_back").await;
    let register = mira
        .open(&format!("/act/receipt?act=register&id={back}"))
        .await;
    let register = mira.send(&register, &[]).await;
    register
        .says("Nothing has been done yet")
        .says("is registered, and is refunded. It does not ship");
    let accept = mira
        .open("/act/review?act=accept&tenant=default&reference=short&payment=pi_short")
        .await;
    accept
        .says("It ships, with 499.00 INR counted of 500.00 INR")
        .says("order.paid is sent");
    assert_eq!(shop.sql(EVERYTHING).await, before);

    mira.send(&link, &[])
        .await
        .says("Done by")
        .says("under review");
    mira.send(&register, &[])
        .await
        .says("The order is refunded");
    let shipped = "select string_agg(reference, ' ') from shiponce.orders where is_shipped";
    assert_eq!(shop.sql(shipped).await, "paid");
}

#[tokio::test]
async fn a_deposit_and_cash_are_counted_together() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let mira = visitor(&admin).await;
    shop.register("o").await;
    receiver
        .deliver(&Stripe.event(Captured, "o").of(10000).webhook())
        .await;
    shop.sql("select shiponce.record_payment('o', 'cash', 'till-1', 40000, 'INR')")
        .await;
    shop.expect("select count(*) from shiponce.reviews", "2")
        .await;

    let accept = mira
        .open("/act/review?act=accept&tenant=default&reference=o&payment=pi_o")
        .await;
    accept
        .says("It ships, with 100.00 INR counted of 500.00 INR")
        .says("Payment till-1, of 400.00 INR, is then under review");
    let together = mira.open(&on_order("allow_parts", "o")).await;
    together
        .says("It ships, with 500.00 INR counted of 500.00 INR")
        .does_not_say("under review");
    mira.send(&together, &[]).await.says("The order is paid");
    assert_eq!(mira.send(&accept, &[]).await.status, 409);
    assert_eq!(actions(&shop).await, "orders.allow_parts");
}

/// Dead letters of two tenants, with no relay to send them back.
async fn add_dead_letters(shop: &Shop, tenant: &str, count: u32) {
    let queue = &shop.name;
    shop.sql(&format!(
        "insert into shiponce.dead_letters (queue, message_id, tenant, properties, body)
         select '{queue}', '{tenant}:note.sent:' || n, '{tenant}', '{{}}', '' from generate_series(1, {count}) n"
    ))
    .await;
}

#[tokio::test]
async fn a_bulk_action_counts_by_tenant_keeps_to_the_one_shown_and_leaves_nothing_to_redrive() {
    let shop = Shop::open().await;
    let admin = shop.admin().await;
    let mira = visitor(&admin).await;
    let queue = &shop.name;
    shop.sql(&format!(
        "insert into shiponce.queues (name, key_regex) values ('{queue}', '.*')"
    ))
    .await;
    add_dead_letters(&shop, "acme", 124).await;
    add_dead_letters(&shop, "default", 2).await;

    let first = mira.open(&format!("/queue?name={queue}&tenant=ACME")).await;
    let second = mira
        .open(&first.says("1 to 50 of 124").link("Next page"))
        .await;
    let third = mira.open(&second.link("Next page")).await;
    third.says("101 to 124 of 124").says("acme:note.sent:124");
    mira.open(&third.link("Previous page"))
        .await
        .says("51 to 100 of 124")
        .says("acme:note.sent:51 ");

    let of_all = mira
        .open(&format!("/act/queue?act=redrive_all&name={queue}"))
        .await;
    of_all.says("Sent back to the queue: 126 (acme: 124, default: 2)");
    let of_acme = mira.open(&first.link("Redrive all")).await;
    add_dead_letters(&shop, "other", 1).await;
    assert_eq!(mira.send(&of_all, &[]).await.status, 409);
    mira.send(&of_acme, &[])
        .await
        .says("Sent back to the queue: 124 (acme: 124)");
    let waiting = "select string_agg(distinct tenant, ' ') from shiponce.dead_letters where redrive_at is null";
    assert_eq!(shop.sql(waiting).await, "default other");

    shop.sql(
        "insert into shiponce.posts (queue, message_id, tenant, is_given_up, body)
         select queue, message_id, tenant, true, '' from shiponce.dead_letters where tenant = 'default'",
    )
    .await;
    let abandon = mira
        .open(&format!("/act/queue?act=abandon&name={queue}"))
        .await;
    mira.send(abandon.says("Abandoned: 2 (default: 2)"), &[])
        .await;
    assert_eq!(shop.sql(waiting).await, "other");
}
