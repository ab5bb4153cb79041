//! `shiponce orders`: the commands that change an order, and the list.

use crate::prelude::*;

#[tokio::test]
async fn each_command_does_what_its_function_does_and_fails_if_it_comes_too_late() {
    let (shop, receiver) = shop_with_receiver().await;
    for order in ["o", "free"] {
        shop.register(order).await;
    }
    shop.cli("orders amend o --amount 30000 --note coupon")
        .await
        .ok();
    shop.cli("orders allow-parts o --ship-at 10000").await.ok();
    shop.cli("orders link o --gateway stripe --gateway-ref pi_unnamed")
        .await
        .ok();
    receiver
        .deliver(&Stripe.event(Captured, "unnamed").of(10000).webhook())
        .await;
    shop.expect_order("o", "partially_paid: payment.received order.paid")
        .await;
    for (late, words) in [
        ("amend o --amount 10000", "not amended"),
        ("allow-parts o", "not changed"),
        ("mark-paid o", "not marked paid"),
        ("cancel o", "not cancelled"),
    ] {
        let ran = shop.cli(&format!("orders {late}")).await;
        ran.fails_saying("shipped and partially_paid");
        ran.fails_saying(words);
    }
    shop.cli("orders link free --gateway stripe --gateway-ref pi_unnamed")
        .await
        .fails_saying("already linked");

    let record = "orders record-payment o --gateway cash --payment 7 --amount 20000 --currency INR";
    shop.cli(record).await.ok();
    let again = shop.cli(record).await;
    assert!(again.err.contains("already recorded"), "{again:?}");
    again.ok();
    shop.expect_order(
        "o",
        "paid: payment.received order.paid payment.received order.settled",
    )
    .await;
    assert_eq!(
        shop.json("orders mark-paid free --note gift").await["status"],
        "paid"
    );

    assert_eq!(
        shop.sql("select string_agg(substr(action, 8) || coalesce(':' || note, ''), ' ' order by id), min(actor), max(actor)
                  from shiponce.operator_actions").await,
        "amend:coupon allow_parts link amend allow_parts mark_paid cancel record_payment record_payment mark_paid:gift|tester|tester"
    );
    let shown = shop.cli("orders show o").await.ok();
    for words in [
        "in parts, ships at 100.00 INR, 300.00 INR received",
        "default:payment.received:cash:7",
        "default:order.settled:o",
    ] {
        assert!(shown.contains(words), "{words} is not in {shown}");
    }
    assert_eq!(
        shop.json("receipts show shop:7").await["receipt"]["source"],
        "shop"
    );
}

#[tokio::test]
async fn a_refund_is_shown_in_its_own_currency() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    for kind in [Captured, Refund] {
        let event = Event {
            currency: "EUR",
            ..Stripe.event(kind, "o").of(600)
        };
        receiver.deliver(&event.webhook()).await;
    }
    let timeline = shop.json("orders show o").await;
    assert_eq!(timeline["refunds"][0]["currency"], "EUR");
    assert_eq!(timeline["order"]["currency"], "INR");
}

async fn listed(shop: &Shop, flags: &str) -> String {
    let page = shop.json(&format!("orders list {flags}")).await;
    let orders = page["items"].as_array().unwrap().iter();
    let references: Vec<&str> = orders
        .map(|order| order["reference"].as_str().unwrap())
        .collect();
    references.join(" ")
}

#[tokio::test]
async fn the_list_is_filtered_and_paged() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.sql("select shiponce.register_order('dollars', 1, 'USD', tenant => 'other')")
        .await;
    for order in ["paid", "stale", "fresh"] {
        shop.register(order).await;
    }
    receiver.send(Stripe, Captured, "paid").await;
    for order in ["stale", "fresh"] {
        shop.cli(&format!("orders allow-parts {order}")).await.ok();
        receiver
            .deliver(&Stripe.event(Captured, order).of(100).webhook())
            .await;
    }
    shop.sql(
        "update shiponce.orders set created_at = now() - interval '40 days' where reference = 'dollars';
         update shiponce.orders set unshipped_parts_since = unshipped_parts_since - interval '31 days'
         where reference = 'stale'",
    )
    .await;
    for (flags, expected) in [
        ("--limit 9", "fresh stale paid dollars"),
        ("--status partially_paid", "fresh stale"),
        ("--handled-by shiponce", "fresh stale paid"),
        ("--handled-by legacy", ""),
        ("--currency usd", "dollars"),
        ("--tenant other", "dollars"),
        ("--since 7d", "fresh stale paid"),
        ("--until 7d", "dollars"),
        ("--in-parts", "fresh stale"),
        ("--unshipped-parts", "stale"),
    ] {
        assert_eq!(listed(&shop, flags).await, expected, "{flags}");
    }
    let first = shop.cli("orders list --limit 2").await;
    assert!(first.out.contains("partially_paid"), "{first:?}");
    let after = first
        .err
        .trim()
        .strip_prefix("There are more: add ")
        .unwrap();
    assert_eq!(listed(&shop, after).await, "paid dollars");
    shop.cli("orders list --after 2")
        .await
        .fails_saying("`next` of a page");
}
