//! Authentic bodies that are odd. None may cost a payment or earn a 5xx.

use sha2::{Digest, Sha256};
use shiponce_tests::shop::ADMIN_TOKEN;

use crate::prelude::*;

#[tokio::test]
async fn amounts_are_exact_or_an_error_that_names_the_cause() {
    let (shop, receiver) = shop_with_receiver().await;
    let thirty_digits = "9".repeat(30);
    let exact = [
        ("159.2", "15920"),
        ("599.80", "59980"),
        ("10", "1000"),
        ("10.0", "1000"),
    ];
    let inexact = [
        ("10.005", "whole number"),
        ("-1", "negative"),
        (thirty_digits.as_str(), "15 digits"),
    ];
    let last_reason = "select reason from shiponce.webhook_receipts order by id desc limit 1";
    for gateway in Gateway::ALL {
        let event = |case: usize, text: &str| Event {
            amount_text: Some(text.to_owned()),
            ..gateway.event(Captured, &format!("o{case}"))
        };
        if matches!(gateway, Payu | Cashfree | Vyapar | Paypal) {
            for (case, (text, minor)) in exact.into_iter().enumerate() {
                assert_eq!(
                    receiver.deliver(&event(case, text).webhook()).await,
                    "waiting"
                );
                let captured = format!(
                    "select captured_minor from shiponce.payments
                     where payment_id = 'pi_o{case}' and gateway = '{}'",
                    gateway.name()
                );
                assert_eq!(shop.sql(&captured).await, minor);
            }
        }
        for (case, (text, cause)) in inexact.into_iter().enumerate() {
            assert_eq!(
                receiver.deliver(&event(10 + case, text).webhook()).await,
                "error",
                "{gateway:?} {text}"
            );
            assert!(
                shop.sql(last_reason).await.contains(cause),
                "{gateway:?} {text}"
            );
        }
    }
}

#[tokio::test]
async fn a_body_is_verified_and_stored_byte_for_byte() {
    let (shop, receiver) = shop_with_receiver().await;
    for gateway in Gateway::ALL {
        let order = order_for(&shop, gateway, "bytes").await;
        let mut event = Event {
            buyer: "₹ a/b\r\n".to_owned(),
            ..gateway.event(Captured, &order)
        }
        .webhook();
        if gateway != Payu {
            event = event.with("a/b", "a\\/b").with(",\"", ",\r\n  \"");
            event.body.push(b'\n');
        }
        let request = event.signed();
        assert_eq!(receiver.post(&request).await.outcome(), "applied");
        let stored = shop
            .sql(&format!(
                "select encode(body, 'hex'), body_sha256 \
                 from shiponce.webhook_receipts where reference = '{order}'"
            ))
            .await;
        assert_eq!(
            stored,
            format!(
                "{}|{}",
                hex::encode(&request.body),
                hex::encode(Sha256::digest(&request.body))
            )
        );
    }
}

#[tokio::test]
async fn odd_text_in_a_note_stops_no_payment_and_a_nul_in_the_reference_is_an_error() {
    let shop = Shop::open().await;
    shop.configure(
        &Gateway::ALL
            .map(|gateway| gateway.endpoint("relay_events = ['*']"))
            .concat(),
        &["#"],
    );
    let receiver = shop.receiver().await;
    let deep = format!(
        "\",\"deep\":{}{},\"x\":\"",
        "[".repeat(5000),
        "]".repeat(5000)
    );
    for gateway in Gateway::ALL {
        let oddities = if gateway == Payu {
            vec!["%00", "%E2%80%AE'%22--"]
        } else {
            vec!["\\u0000", "\\ud800", "\0\t", "'; drop table x; --", &deep]
        };
        for (case, odd) in oddities
            .into_iter()
            .filter(|odd| gateway != Standard || *odd != deep)
            .enumerate()
        {
            let order = order_for(&shop, gateway, &case.to_string()).await;
            assert_eq!(
                receiver
                    .deliver(&gateway.webhook(Captured, &order).with("Buyer", odd))
                    .await,
                "applied",
                "{gateway:?} {case}"
            );
            shop.expect_order(&order, "paid: order.paid").await;
        }
        let event = gateway.webhook(Captured, "a\0b");
        // At these two, the payment's id may still name the order.
        let outcome = if matches!(gateway, Phonepe | Paystack) {
            "waiting"
        } else {
            "error"
        };
        assert_eq!(
            [
                receiver.deliver(&event).await,
                receiver.deliver(&event).await
            ],
            [outcome, "duplicate"],
            "{gateway:?}"
        );
    }
}

#[tokio::test]
async fn what_is_unknown_or_unreadable_is_stored_with_a_reason() {
    let (shop, receiver) = shop_with_receiver().await;
    let unknown = [
        Razorpay
            .webhook(Captured, "o")
            .with("payment.captured", "payment.teleported"),
        Razorpay
            .webhook(Refund, "o")
            .with("\"processed\"", "\"mislaid\""),
        Stripe.webhook(Sibling, "o").with("\"paid\"", "\"maybe\""),
        Payu.webhook(Captured, "o")
            .with("status=success", "status=unheard"),
        Cashfree
            .webhook(Captured, "o")
            .with("\"SUCCESS\"", "\"MISLAID\""),
        Vyapar.webhook(Captured, "o").with("success", "queued"),
        Paypal
            .webhook(Captured, "o")
            .with("\"COMPLETED", "\"MISLAID"),
        Phonepe.webhook(Captured, "o").with("COMPLETED", "MISLAID"),
        Paystack
            .webhook(Captured, "o")
            .with("charge.success", "charge.teleported"),
    ];
    for event in &unknown {
        assert_eq!(receiver.deliver(event).await, "error", "{event:?}");
    }
    let not_about_money = [
        Stripe
            .webhook(Captured, "o")
            .with("payment_intent.succeeded", "customer.created"),
        Cashfree.raw(
            "",
            r#"{"type":"WEBHOOK","data":{"test_object":{"test_key":"x"}}}"#,
        ),
        Standard.raw("user", r#"{"type":"user.created","data":{"id":"u1"}}"#),
    ];
    for event in &not_about_money {
        assert_eq!(receiver.deliver(event).await, "ignored", "{event:?}");
    }
    for gateway in Gateway::ALL {
        assert_eq!(
            receiver
                .deliver(&gateway.raw("broken", b"{\xff not json".to_vec()))
                .await,
            "error"
        );
    }
    assert_eq!(
        shop.sql("select count(reason) from shiponce.webhook_receipts")
            .await,
        "21"
    );
}

#[tokio::test]
async fn notes_of_any_shape_and_ids_as_numbers_are_read_wherever_they_can_be() {
    let (shop, receiver) = shop_with_receiver().await;
    for (order, notes) in [("11", "[]"), ("12", "null"), ("13", "7")] {
        shop.register(order).await;
        let event = Razorpay.webhook(Sibling, order).with(
            &format!("{{\"gift\":\"Buyer\",\"order_ref\":\"{order}\"}}"),
            notes,
        );
        assert_eq!(receiver.deliver(&event).await, "applied");
    }
    for (order, gateway) in [
        ("21", Razorpay),
        ("22", Stripe),
        ("23", Cashfree),
        ("24", Vyapar),
        ("25", Standard),
    ] {
        shop.register(order).await;
        let event = gateway
            .webhook(Captured, order)
            .with(&format!("\"{order}\""), order)
            .with(&format!("\"pi_{order}\""), "90071992547409931");
        assert_eq!(receiver.deliver(&event).await, "applied", "{gateway:?}");
    }
    assert_eq!(
        shop.sql("select count(*) from shiponce.payments where payment_id = '90071992547409931'")
            .await,
        "5"
    );
    assert_eq!(
        shop.sql("select count(*) from shiponce.orders where status = 'paid'")
            .await,
        "8"
    );
}

#[tokio::test]
async fn numbers_that_print_far_longer_than_they_are_written_are_refused_unprinted() {
    let shop = Shop::open().await;
    let admin = shop.admin().await;
    let refusal = "must be at most 256 KiB";
    // As text, each list is over the gibibyte that Postgres can hold. So to print it is another error.
    let list = |number: &str, count| format!("[{}]", vec![number; count].join(","));
    let large = list("1e131071", 9000);
    for json in [
        &large,
        &list(r#"{"a":-1e131071}"#, 9000),
        &list("0e-16383", 70_000),
    ] {
        for call in [
            format!("register_order('o', 1, 'INR', '{json}')"),
            format!("enqueue('note', 'k', '{json}')"),
        ] {
            let error = shop.sql_error(&format!("select shiponce.{call}")).await;
            assert!(error.contains(refusal), "{error}");
        }
    }
    shop.cli(&format!(
        "orders register o --amount 1 --currency INR --metadata {large}"
    ))
    .await
    .fails_saying(refusal);
    let client = http::client();
    let url = |path: &str| format!("http://{}/v1/{path}", admin.address);
    for request in [
        client.put(url("orders/default/o")).body(format!(
            r#"{{"amount_minor":1,"currency":"INR","metadata":{large}}}"#
        )),
        client.post(url("enqueue/default")).body(format!(
            r#"{{"event_type":"note","dedupe_key":"k","payload":{large}}}"#
        )),
    ] {
        let answer = http::send(request.bearer_auth(ADMIN_TOKEN)).await;
        assert!(
            answer.status == 400 && answer.text.contains(refusal),
            "{answer:?}"
        );
    }

    // The limit is still on the text, to the byte: `[0, 0]` has three for each item.
    for json in ["[1e131071, 1.5]".to_owned(), list("0", 262_144 / 3)] {
        let call = format!(
            "select shiponce.enqueue('note', '{}', '{json}')",
            json.len()
        );
        assert_eq!(shop.sql(&call).await, "t");
    }
    shop.expect_outbox("pending 2").await;
    assert_eq!(shop.sql("select count(*) from shiponce.orders").await, "0");
}
