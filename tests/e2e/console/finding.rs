//! Lists and search.

use super::{UNMATCH, visitor};
use crate::prelude::*;

#[tokio::test]
async fn each_list_is_paged_to_its_end_and_filtered_by_tenant() {
    let shop = Shop::open().await;
    shop.configure(
        &(Stripe.endpoint("") + &Stripe.endpoint("tenant = 'other'")),
        &["#"],
    );
    let receiver = shop.receiver().await;
    let admin = shop.admin().await;
    shop.sql(
        "select shiponce.register_order('ord_' || n, 1, 'INR'), shiponce.amend_order('ord_' || n, 49900) from generate_series(1, 101) n;
         select shiponce.register_order('ord_1', 1, 'INR', tenant => 'other'), shiponce.amend_order('ord_1', 9900000, tenant => 'other')",
    )
    .await;
    for number in 1..=101 {
        receiver
            .deliver(
                &Stripe
                    .event(Captured, &format!("ord_{number}"))
                    .of(49800)
                    .webhook(),
            )
            .await;
    }
    receiver
        .deliver(
            &Stripe
                .event(Captured, "ord_1")
                .of(100)
                .webhook()
                .at("other/stripe"),
        )
        .await;
    let visitor = visitor(&admin).await;

    for (list, amount) in [
        ("/orders", "99000.00 INR"),
        ("/reviews", "99000.00 INR"),
        ("/receipts", ">1.00 INR"),
        ("/messages", ">1.00 INR"),
        ("/actions", "99000.00 INR"),
    ] {
        let mut rows = Vec::new();
        let mut next = Some(list.to_owned());
        while let Some(path) = next {
            let page = visitor.get(&path).await.text;
            rows.extend(
                page.split("<tr><td")
                    .skip(1)
                    .map(|row| row.split("</tr>").next().unwrap().to_owned()),
            );
            next = page
                .split_once("rel=\"next\" href=\"")
                .map(|(_, rest)| rest.split('"').next().unwrap().replace("&amp;", "&"));
        }
        assert_eq!(
            [rows.len(), BTreeSet::from_iter(&rows).len()],
            [102, 102],
            "{list}"
        );
        let page = visitor
            .get(&format!(
                "{list}?tenant=other&since=2020-01-01T00:00&until="
            ))
            .await
            .text;
        assert!(
            page.matches("<tr><td").count() == 1 && page.contains(amount),
            "{list}: {page}"
        );
    }
    for path in [
        "/orders?status=paid",
        "/reviews?state=closed",
        "/receipts?outcome=error",
        "/messages?state=held",
        "/actions?actor=nobody",
    ] {
        assert!(
            visitor.get(path).await.text.contains("Nothing matches"),
            "{path}"
        );
    }
}

#[tokio::test]
async fn any_id_is_found_with_or_without_its_order() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let _relay = shop.relay().await;
    shop.register("known").await;
    for reference in ["known", "unknown"] {
        let capture = Razorpay.webhook(Captured, reference);
        receiver.deliver(&capture).await;
        receiver
            .deliver(
                &Razorpay
                    .event(Refund, reference)
                    .of(100)
                    .case("refund")
                    .webhook(),
            )
            .await;
        receiver
            .deliver(
                &Razorpay
                    .event(DisputeOpened, reference)
                    .case("dispute")
                    .webhook(),
            )
            .await;
    }
    shop.expect("select count(retry_at) from shiponce.webhook_receipts", "0")
        .await;
    shop.sql(UNMATCH).await;
    let visitor = visitor(&admin).await;
    let search = async |id: &str| visitor.get(&format!("/search?q={id}")).await;

    for reference in ["known", "unknown"] {
        let gateways_order = shop
            .sql(&format!(
                "select convert_from(body, 'UTF8')::json #>> '{{payload,payment,entity,order_id}}' from shiponce.webhook_receipts
                 where payment_id = 'pi_{reference}' and fact = 'captured'"
            ))
            .await;
        let ids = [
            "@",
            "pi_@",
            "case_@_refund",
            "case_@_dispute",
            &gateways_order,
        ];
        for id in ids.map(|id| id.replace('@', reference)) {
            let answer = search(&id).await;
            if reference == "known" {
                assert_eq!(
                    answer.status,
                    303,
                    "{id}: {}",
                    answer.text.split("<main>").last().unwrap()
                );
                assert_eq!(
                    answer.headers["location"],
                    "/order?tenant=default&reference=known"
                );
            } else {
                assert!(
                    answer
                        .text
                        .contains("No registered order has this id, but these receipts do"),
                    "{id}"
                );
            }
        }
    }
    assert!(
        search("Buyer")
            .await
            .text
            .contains("Nothing has exactly this id")
    );
    let message = "default:order.paid:known";
    assert_eq!(
        search(message).await.headers["location"],
        "/message?id=default%3Aorder.paid%3Aknown"
    );

    let order = "/order?tenant=default&reference=known";
    assert!(!visitor.get(order).await.text.contains("archived"));
    shop.delivered().await;
    shop.cli("prune --older-than 0s --force --archive old")
        .await
        .ok();
    let page = visitor.get(order).await.text;
    assert!(
        page.contains("are archived") && !page.contains("No webhook has come"),
        "{page}"
    );
    assert_eq!(search(message).await.headers["location"], order);
}

#[tokio::test]
async fn a_refund_is_shown_in_its_own_currency() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    shop.register("o").await;
    for (kind, minor) in [(Captured, 9000), (Refund, 2000)] {
        receiver
            .deliver(
                &Event {
                    currency: "JPY",
                    ..Stripe.event(kind, "o").of(minor)
                }
                .webhook(),
            )
            .await;
    }
    let visitor = visitor(&admin).await;
    for path in ["/order?tenant=default&reference=o", "/receipts"] {
        let page = visitor.get(path).await.text;
        assert!(
            page.contains("2000 JPY") && !page.contains("20.00 INR"),
            "{path}"
        );
    }
}
