//! Paystack's bodies hold a code with which a card can be charged again.

use shiponce_tests::{read_api::ReadApi, shop::ADMIN_TOKEN, visitor::Visitor};

use crate::prelude::*;

const CODE: &str = "AUTH_Buyer";

#[tokio::test]
async fn only_an_admin_sees_a_cards_authorisation() {
    let (shop, api) = (Shop::open().await, ReadApi::start(Paystack).await);
    shop.configure(
        &Paystack.endpoint(&format!("relay_events = ['*']\n{}", api.setting(""))),
        &["#"],
    );
    let (receiver, admin) = (shop.receiver().await, shop.admin().await);
    shop.register("o").await;
    for kind in [Captured, DisputeOpened] {
        assert_eq!(receiver.send(Paystack, kind, "o").await, "applied");
    }
    let operator = shop.json("tokens create support --role operate").await;
    for (token, sees) in [
        (ADMIN_TOKEN, true),
        (operator["token"].as_str().unwrap(), false),
    ] {
        let visitor = Visitor::sign_in(&admin, token).await.unwrap();
        for id in [1, 2] {
            let answer = admin
                .api_as(token, &format!("GET /v1/receipts/{id}"), Value::Null)
                .await;
            for text in [
                answer.text,
                visitor.get(&format!("/receipt?id={id}")).await.text,
            ] {
                assert!(
                    text.contains("reusable") && text.contains(CODE) == sees,
                    "{text}"
                );
            }
        }
    }

    let exported = shop.cli("capture export").await.ok();
    let _relay = shop.relay().await;
    let messages = shop.delivered().await;
    let published: String = messages
        .iter()
        .map(|message| message.json().to_string())
        .collect();
    assert!(published.contains("reusable") && exported.contains("pi_o"));

    shop.register("lost").await;
    api.happen(&Paystack.webhook(Captured, "lost"));
    shop.cli("reconcile --order lost").await.ok();
    let found = shop
        .sql(
            "select convert_from(body, 'UTF8') from shiponce.webhook_receipts where source = 'api'",
        )
        .await;
    assert!(found.contains("pi_lost"));
    for text in [exported, published, found] {
        assert!(!text.contains(CODE), "{text}");
    }
}

#[tokio::test]
async fn a_refund_that_is_found_and_then_announced_counts_once() {
    let (shop, api) = (Shop::open().await, ReadApi::start(Paystack).await);
    shop.configure(&Paystack.endpoint(&api.setting("")), &["#"]);
    let receiver = shop.receiver().await;
    shop.register("o").await;
    let refund = Paystack.event(Refund, "o").of(30000).webhook();
    api.happen(&Paystack.webhook(Captured, "o"));
    api.happen(&refund);
    shop.cli("reconcile --order o").await.ok();
    let money = "select refunded_minor, (select sum(amount_minor) from shiponce.ledger) from shiponce.orders";
    shop.expect(money, "30000|20000").await;
    receiver.deliver(&refund.with("30000", "\"30000\"")).await;
    shop.expect_order("o", "partially_refunded: order.paid refund.succeeded")
        .await;
    shop.expect(money, "30000|20000").await;
}
