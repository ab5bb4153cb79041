//! The backstop: a capture that has not ended is listed, even if no kind of problem knows of it.

use crate::prelude::*;

const STANDINGS: &str =
    "select string_agg(coalesce(reference, '-') || ' ' || standing, ', ' order by reference)
    from shiponce.audit_captures(array(select c from shiponce.open_captures c))";

/// Checks that the one capture is a problem of `kind` and no other, and is `unaccounted` once that kind is gone.
async fn is_still_listed_without(shop: &Shop, kind: &str) {
    age_captures(shop).await;
    let count =
        format!("select listed_count from shiponce.count_problems(null, 9) where kind = '{kind}'");
    shop.expect(&count, "1").await;
    expect_problems(shop, "unaccounted", &[]).await;

    shop.sql(&format!(
        "delete from shiponce.problem_kinds where kind = '{kind}'"
    ))
    .await;
    age_captures(shop).await;
    let payment = shop
        .sql("select gateway || ':' || payment_id from shiponce.payments")
        .await;
    let problems = expect_problems(shop, "unaccounted", &[&payment]).await;
    shop.run_remedy(&problems[0]).await;
}

/// A paid order, with its message then changed by SQL.
async fn shop_with_message(change: &str) -> Shop {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    assert_eq!(receiver.send(Stripe, Captured, "o").await, "applied");
    shop.sql(change).await;
    shop
}

#[tokio::test]
async fn a_payment_that_rests_before_its_message_is_listed_without_its_kind() {
    for kind in [
        "unknown_order",
        "no_order",
        "review",
        "receipt_error",
        "unshipped_parts",
    ] {
        let (shop, receiver) = shop_with_receiver().await;
        let mut webhook = Stripe.webhook(Captured, "o");
        match kind {
            "unknown_order" => {}
            "no_order" => webhook = webhook.with("order_ref", "other"),
            "review" => {
                _ = shop
                    .sql("select shiponce.register_order('o', 1, 'INR')")
                    .await
            }
            "receipt_error" => {
                shop.register("o").await;
                add_trigger(&shop, "after update on shiponce.orders", "raise 'no'").await;
            }
            _ => _ = shop
                .sql("select shiponce.register_order('o', 90000, 'INR'), shiponce.allow_parts('o')")
                .await,
        }
        receiver.deliver(&webhook).await;
        if kind == "unshipped_parts" {
            shop.expect("select count(*) from shiponce.orders_to_judge", "0")
                .await;
            assert_eq!(shop.sql(STANDINGS).await, "o waiting");
            shop.sql(
                "update shiponce.orders set unshipped_parts_since = now() - interval '31 days'",
            )
            .await;
        }
        is_still_listed_without(&shop, kind).await;
    }
}

#[tokio::test]
async fn a_payment_whose_message_is_stuck_is_listed_without_its_kind() {
    let outbox = "update shiponce.fulfilment_outbox set queued_at = now() - interval '16 minutes'";
    for (kind, change) in [
        ("late_messages", outbox.to_owned()),
        (
            "refused_message",
            format!("{outbox}, state = 'dead', last_error = 'too large'"),
        ),
        (
            "unaccepted_order",
            format!(
                "{outbox}, state = 'suppressed', created_at = now() - interval '16 minutes';
             update shiponce.orders set handled_by = 'legacy'"
            ),
        ),
        (
            "unacknowledged",
            format!(
                "{outbox}, state = 'published', published_at = now();
             insert into shiponce.watches (queue, message_id, tenant, due_at)
             values ('q', 'default:order.paid:o', 'default', now())"
            ),
        ),
        (
            "dead_letter",
            format!(
                "{outbox}, state = 'published', published_at = now();
                 select shiponce.keep_dead_letter('q', 'default:order.paid:o', 'default', null, '', '')"
            ),
        ),
        (
            "undelivered",
            format!(
                "{outbox}, state = 'published', published_at = now();
                 insert into shiponce.posts (queue, message_id, tenant, body, taken_at)
                 values ('q', 'default:order.paid:o', 'default', '', now() - interval '16 minutes')"
            ),
        ),
    ] {
        is_still_listed_without(&shop_with_message(&change).await, kind).await;
    }
}

#[tokio::test]
async fn trouble_that_no_kind_describes_is_unaccounted_until_it_is_dismissed() {
    for change in [
        "delete from shiponce.fulfilment_outbox",
        "update shiponce.fulfilment_outbox set state = 'held'",
        "delete from shiponce.fulfilment_outbox;
         update shiponce.orders set is_shipped = false, shipped_by = null, announced = '{}'",
    ] {
        let shop = shop_with_message(change).await;
        let payment = shop
            .sql("select gateway || ':' || payment_id from shiponce.payments")
            .await;
        expect_problems(&shop, "unaccounted", &[]).await;
        age_captures(&shop).await;
        // First with no process running, and then as a receiver's duty has stored it.
        expect_problems(&shop, "unaccounted", &[&payment]).await;
        let _receiver = shop.receiver().await;
        shop.expect("select is_unaccounted from shiponce.open_captures", "t")
            .await;
        expect_problems(&shop, "unaccounted", &[&payment]).await;
        shop.cli(&format!("problems dismiss {payment} --note shipped"))
            .await
            .ok();
        expect_problems(&shop, "unaccounted", &[]).await;
    }
}

#[tokio::test]
async fn a_capture_that_has_reached_an_end_is_closed() {
    let (shop, receiver) = shop_with_receiver().await;
    let _relay = shop.relay().await;
    for reference in ["shipped", "refunded", "dismissed", "going"] {
        shop.register(reference).await;
    }
    receiver.send(Razorpay, Captured, "shipped").await;
    for (refund, reference) in [
        (Refund, "refunded"),
        (RefundPending, "going"),
        (Refund, "unregistered"),
    ] {
        receiver.send(Stripe, refund, reference).await;
        receiver.send(Stripe, Captured, reference).await;
    }
    receiver
        .deliver(&Stripe.event(Captured, "dismissed").of(1).webhook())
        .await;
    shop.cli("orders dismiss dismissed").await.ok();
    let not_ours = Stripe.webhook(Captured, "not-ours");
    receiver.deliver(&not_ours).await;
    shop.cli(&format!("receipts dismiss {}", not_ours.event_id))
        .await
        .ok();
    shop.delivered().await;

    age_captures(&shop).await;
    expect_problems(&shop, "unknown_order", &[]).await;
    shop.expect(STANDINGS, "going waiting").await;
    assert_eq!(shop.json("problems").await["items"], json!([]));

    shop.cli(&format!("receipts replay {}", not_ours.event_id))
        .await
        .ok();
    expect_status(&shop, "unknown_order_payments", 1).await;
    shop.sql("update shiponce.payments set updated_at = now() - interval '15 days' where reference = 'going'").await;
    shop.expect(STANDINGS, "going unaccounted, - covered").await;
}

#[tokio::test]
async fn a_message_that_was_pruned_is_not_missed() {
    let shop = shop_with_message(
        "update shiponce.fulfilment_outbox set state = 'published', published_at = now()",
    )
    .await;
    let archive = shop.path("archive");
    let pruned = shop
        .json(&format!(
            "prune --older-than 0s --force --archive {}",
            archive.display()
        ))
        .await;
    assert_eq!(pruned["messages"], 1);
    assert_eq!(shop.sql(STANDINGS).await, "o ended");
}
