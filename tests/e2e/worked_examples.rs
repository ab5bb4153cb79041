//! The manual's worked examples. Each runs the SQL that its section shows, and every message that
//! follows must fit the JSON Schema and the inbox's types.

use shiponce_inbox::Event as Said;

use crate::{messages::read_checked, prelude::*};

/// The blocks of SQL under a heading of the manual.
fn sql_of(page: &str, heading: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository(&format!("docs/{page}"))).unwrap();
    let mut sections = text.split("\n## ");
    let section = sections
        .find(|section| section.starts_with(heading))
        .unwrap();
    let blocks = section.split("```sql\n").skip(1);
    blocks
        .map(|block| block.split("```").next().unwrap().to_owned())
        .collect()
}

/// What the messages say, in the order in which they were written.
async fn said(shop: &Shop) -> Vec<Said> {
    let bodies = shop
        .sql("select body from shiponce.fulfilment_outbox order by id")
        .await;
    bodies.lines().map(read_checked).collect()
}

#[tokio::test]
async fn instalments_ship_with_the_last() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.sql(&sql_of("orders.md", "Orders in parts")[0]).await;
    let part = |number| {
        Stripe
            .event(Captured, "course_1")
            .attempt(number)
            .of(30000)
            .webhook()
    };
    receiver.deliver(&part(1)).await;
    receiver.deliver(&part(2)).await;
    shop.expect_order(
        "course_1",
        "partially_paid: payment.received payment.received",
    )
    .await;
    receiver.deliver(&part(3)).await;
    shop.expect_order(
        "course_1",
        "paid: payment.received payment.received payment.received order.paid order.settled",
    )
    .await;

    let said = said(&shop).await;
    let [
        _,
        Said::PaymentReceived(second),
        _,
        _,
        Said::OrderSettled(settled),
    ] = &said[..]
    else {
        panic!("{said:?}");
    };
    assert_eq!(second.captured_minor, 30000);
    assert_eq!(second.order.paid_minor, Some(60000));
    assert_eq!(settled.paid_minor, Some(90000));
}

#[tokio::test]
async fn a_deposit_ships_and_the_rest_settles() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.sql(&sql_of("orders.md", "Orders in parts")[1]).await;
    receiver
        .deliver(&Stripe.event(Captured, "table_1").of(100_000).webhook())
        .await;
    shop.expect_order("table_1", "partially_paid: payment.received order.paid")
        .await;
    receiver
        .deliver(&Razorpay.event(Captured, "table_1").of(400_000).webhook())
        .await;
    shop.expect_order(
        "table_1",
        "paid: payment.received order.paid payment.received order.settled",
    )
    .await;

    let said = said(&shop).await;
    let Said::OrderPaid(order) = &said[1] else {
        panic!("{said:?}");
    };
    assert_eq!(order.status, "partially_paid");
    assert_eq!(order.paid_minor, Some(100_000));
}

#[tokio::test]
async fn a_refunded_deposit_revokes() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.sql(&sql_of("orders.md", "Orders in parts")[1]).await;
    for kind in [Captured, Refund] {
        receiver
            .deliver(&Stripe.event(kind, "table_1").of(100_000).webhook())
            .await;
    }
    shop.expect_order(
        "table_1",
        "refunded: payment.received order.paid refund.succeeded order.refunded",
    )
    .await;
}

#[tokio::test]
async fn cash_on_delivery_ships_at_once_and_settles_with_the_cash() {
    let (shop, _receiver) = shop_with_receiver().await;
    let steps = sql_of("orders.md", "Orders in parts").split_off(2);
    shop.sql(&steps[0]).await;
    shop.expect_order("parcel_1", "payment_pending: order.paid")
        .await;
    shop.sql(&steps[1]).await;
    shop.expect_order(
        "parcel_1",
        "paid: order.paid payment.received order.settled",
    )
    .await;

    let said = said(&shop).await;
    let Said::PaymentReceived(cash) = &said[1] else {
        panic!("{said:?}");
    };
    assert_eq!(cash.order.gateway.as_deref(), Some("cash"));
    assert_eq!(cash.order.paid_minor, Some(75000));
}

#[tokio::test]
async fn a_parcel_that_comes_back_is_cancelled() {
    let (shop, _receiver) = shop_with_receiver().await;
    shop.sql(&sql_of("orders.md", "Orders in parts")[2]).await;
    shop.expect_order("parcel_1", "payment_pending: order.paid")
        .await;
    shop.sql("select shiponce.cancel_order('parcel_1')").await;
    shop.expect_order("parcel_1", "cancelled: order.paid order.cancelled")
        .await;
    assert!(matches!(said(&shop).await[1], Said::OrderCancelled(_)));
}

#[tokio::test]
async fn a_checkout_callback_ships_once_and_a_refund_revokes() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.sql(&sql_of("orders.md", "Recording a payment")[0])
        .await;
    shop.expect_order("cart_1", "paid: order.paid").await;
    let webhook = |kind| {
        Event {
            payment: "pi_3Qx".to_owned(),
            ..Stripe.event(kind, "cart_1").of(49900)
        }
        .webhook()
    };
    receiver.deliver(&webhook(Captured)).await;
    shop.expect_order("cart_1", "paid: order.paid").await;
    receiver.deliver(&webhook(Refund)).await;
    shop.expect_order(
        "cart_1",
        "refunded: order.paid refund.succeeded order.refunded",
    )
    .await;

    let said = said(&shop).await;
    let Said::OrderRefunded(refund) = &said[2] else {
        panic!("{said:?}");
    };
    assert_eq!(refund.refund_currency.as_deref(), Some("INR"));
}

#[tokio::test]
async fn a_subscription_ships_once_and_then_renews() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.sql(&sql_of("subscriptions.md", "A monthly plan")[0])
        .await;
    let invoice_paid = |month: i64, billing_reason: &str| {
        let id = format!("evt_month_{month}");
        let created = 1_767_225_600 + month * 30 * 86400;
        let invoice = json!({ "id": format!("in_{month}"), "object": "invoice", "status": "paid",
            "subscription": "sub_1Mv", "billing_reason": billing_reason, "created": created,
            "payment_intent": format!("pi_plan_1_{month}"), "currency": "inr",
            "subtotal": 29900, "total": 29900, "amount_due": 29900, "amount_paid": 29900 });
        let event = json!({ "id": id, "type": "invoice.paid", "created": created, "livemode": true,
            "data": { "object": invoice } });
        Stripe.raw(&id, event.to_string())
    };
    receiver
        .deliver(&invoice_paid(1, "subscription_create"))
        .await;
    shop.expect_order("plan_1", "paid: order.paid").await;
    receiver
        .deliver(&invoice_paid(2, "subscription_cycle"))
        .await;
    receiver
        .deliver(
            &Stripe
                .event(Refund, "plan_1")
                .attempt(2)
                .of(29900)
                .webhook(),
        )
        .await;
    shop.expect_order("plan_1", "paid: order.paid order.renewed refund.succeeded")
        .await;

    let said = said(&shop).await;
    let Said::OrderRenewed(renewal) = &said[1] else {
        panic!("{said:?}");
    };
    assert_eq!(renewal.subscription_id.as_deref(), Some("sub_1Mv"));
    assert_eq!(renewal.invoice_id, "in_2");
    assert_eq!(renewal.captured_minor, 29900);
    assert_eq!(renewal.order.paid_minor, Some(29900));
}

/// Each row of the manual's table, as `messages state has_access plan`.
fn life_in_the_manual() -> Vec<String> {
    let text = std::fs::read_to_string(repository("docs/subscriptions.md")).unwrap();
    let rows = text
        .lines()
        .skip_while(|line| !line.starts_with("| What happens"))
        .skip(2);
    let words = |row: &str| {
        row.split('|')
            .skip(2)
            .collect::<String>()
            .replace(['`', ','], "")
    };
    rows.take_while(|line| !line.is_empty())
        .map(|row| words(row).split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

#[tokio::test]
async fn the_manuals_consumer_is_right_at_every_step_of_a_plans_life() {
    let (shop, receiver) = shop_with_receiver().await;
    let consumer = sql_of("subscriptions.md", "The consumer");
    shop.sql(&consumer[0]).await;
    let apply = async |body: &str| {
        shop.sql(&consumer[1].replace("$1", &shiponce_tests::sql::quoted(body)))
            .await;
    };
    for gateway in ["stripe", "standard", "razorpay"] {
        let to = &receiver.address;
        shop.cli(&format!(
            "send {gateway} --reference {gateway} --register --plan-life --to http://{to}"
        ))
        .await
        .ok();
        let bodies = format!(
            "select body from shiponce.fulfilment_outbox where ordering_key = 'order:{gateway}' order by sequence"
        );
        let bodies = shop.sql(&bodies).await;
        let stored = format!(
            "select has_access::text || ' ' || plan from access where reference = '{gateway}'"
        );
        let (mut steps, mut types, mut changes) = (Vec::new(), String::new(), Vec::new());
        for body in bodies.lines() {
            types += serde_json::from_str::<Value>(body).unwrap()["type"]
                .as_str()
                .unwrap();
            types += " ";
            if let Said::SubscriptionChanged(plan) = read_checked(body) {
                apply(body).await;
                steps.push(format!(
                    "{}{} {}",
                    std::mem::take(&mut types),
                    plan.state,
                    shop.sql(&stored).await
                ));
                changes.push(body);
            }
        }
        let mut expected = life_in_the_manual();
        if gateway == "razorpay" {
            // A charge says by itself that the plan has recovered, and no event tells of a coming cancellation.
            expected[6] = expected[6].replace("past_due", "active");
            expected.drain(7..9);
        }
        assert_eq!(steps, expected, "{gateway}");
        apply(changes[0]).await;
        assert_eq!(shop.sql(&stored).await, "false pro");
    }

    let shown = shop.cli("orders show stripe").await.ok();
    for part in [
        "ended, no access, plan pro, paid through",
        "proration",
        "124.75 INR",
        "chargeback lost",
    ] {
        assert!(shown.contains(part), "{part} is not in {shown}");
    }
    let checked = shop
        .admin()
        .await
        .api("POST /v1/orders/default/stripe/check", Value::Null)
        .await;
    let plan = &serde_json::from_str::<Value>(&checked.text).unwrap()["subscriptions"][0];
    assert_eq!(plan["state"], "ended");
    assert_eq!(plan["periods"].as_array().unwrap().len(), 4);
    assert_eq!(plan["periods"][0]["disputes"][0]["result"], "lost");
}
