//! What arrives in the queue.

use crate::prelude::*;

fn schema() -> jsonschema::Validator {
    let file = std::fs::read(repository("docs/message.schema.json")).unwrap();
    jsonschema::options()
        .should_validate_formats(true)
        .build(&serde_json::from_slice(&file).unwrap())
        .unwrap()
}

/// What a message says to a consumer. It must fit the schema.
pub fn read_checked(body: &str) -> shiponce_inbox::Event {
    schema()
        .validate(&serde_json::from_str(body).unwrap())
        .unwrap();
    let message = shiponce_inbox::Message::parse(body.as_bytes()).unwrap();
    message.event().unwrap()
}

/// The message without the members that have been added since. The rest must not change by a byte.
fn as_0_1_0_wrote_it(text: &str, data: &Value) -> String {
    let mut text = text.to_owned();
    for member in ["paid_minor", "refund_currency"] {
        text = text.replace(&format!("\"{member}\":{},", data[member]), "");
    }
    text
}

#[tokio::test]
async fn every_type_of_message_fits_the_schema_and_the_inboxs_types() {
    let shop = Shop::open().await;
    shop.configure(
        &Razorpay.endpoint("relay_events = ['subscription.*']"),
        &["#"],
    );
    let receiver = shop.receiver().await;
    let _relay = shop.relay().await;
    shop.sql(
        "select shiponce.register_order('o', 50000, 'INR', '{\"sku\": \"c7\", \"price\": 0.10}')",
    )
    .await;
    let event = |kind, attempt| Razorpay.event(kind, "o").attempt(attempt);
    for event in [
        event(Failed, 1),
        event(Authorized, 2),
        event(Captured, 3).of(1),
        event(Captured, 2),
        event(DisputeWon, 2),
        event(RefundFailed, 2).case("a"),
        event(Refund, 2).case("b"),
    ] {
        receiver.deliver(&event.webhook()).await;
    }
    assert_eq!(
        receiver
            .deliver(&Razorpay.raw(
                "evt_renewal",
                r#"{"event":"subscription.updated","price":1.10}"#
            ))
            .await,
        "error",
        "it names no subscription, and is passed on all the same"
    );
    shop.sql("select shiponce.enqueue('mail.receipt', 'o \"1\"', '{\"to\": \"₹\"}', 'buyer')")
        .await;

    let schema = schema();
    let mut messages = shop.delivered().await;
    let mut shown = String::new();
    assert_eq!(distinct_in_order(&messages), 11);
    messages.sort_by_key(|message| message.id.clone());
    for message in &messages {
        let body = message.json();
        let text = String::from_utf8_lossy(&message.bytes);
        let old_text = as_0_1_0_wrote_it(&text, &body["data"]);
        read_checked(&text);
        read_checked(&old_text);
        assert!(!schema.is_valid(&json!({ "type": body["type"], "data": body["data"] })));
        assert_eq!(
            (message.id.as_str(), &message.routing_key),
            (
                body["id"].as_str().unwrap(),
                &format!("default.{}", body["type"].as_str().unwrap())
            )
        );
        assert_eq!(*message.properties.delivery_mode(), Some(2));
        assert_eq!(
            message.properties.content_type().as_ref().unwrap().as_str(),
            "application/cloudevents+json"
        );
        shown += &(old_text.replace(body["time"].as_str().unwrap(), "TIME") + "\n");
    }
    insta::assert_snapshot!("message_bodies", shown);
}

#[tokio::test]
async fn the_longest_names_still_fit_an_amqp_id() {
    let shop = Shop::open().await;
    let tenant = "t".repeat(40);
    let reference = "r".repeat(128);
    shop.configure(&Stripe.endpoint(&format!("tenant = '{tenant}'")), &["#"]);
    let receiver = shop.receiver().await;
    let _relay = shop.relay().await;
    shop.sql(&format!(
        "select shiponce.register_order('{reference}', 1, 'INR', null, '{tenant}'), \
         shiponce.enqueue(repeat('e', 80), '{reference}', '1', null, '{tenant}')"
    ))
    .await;
    let event = Event {
        payment: "p".repeat(128),
        ..Stripe.event(Pending, &reference)
    };
    for kind in [Failed, Captured] {
        receiver
            .deliver(
                &Event {
                    kind,
                    id: format!("{kind:?}"),
                    ..event.clone()
                }
                .of(1)
                .webhook()
                .at(&format!("{tenant}/stripe")),
            )
            .await;
    }
    let key_lengths = shop
        .delivered_ids()
        .await
        .into_iter()
        .map(|id| id.rsplit(':').next().unwrap().len().to_string());
    assert_eq!(tally(key_lengths), "128 2, 64 1");
}

#[tokio::test]
async fn send_can_make_every_kind_of_event_that_each_gateway_has() {
    let (shop, receiver) = shop_with_receiver().await;
    let kinds = [
        "pending",
        "authorized",
        "failed",
        "captured",
        "order-paid",
        "expired",
        "dispute-opened",
        "dispute-closed",
        "dispute-lost",
        "refund-pending",
        "refund",
        "refund-failed",
    ];
    let mut sent = Vec::new();
    for gateway in Gateway::ALL.map(Gateway::name) {
        for kind in kinds {
            let ran = shop
                .cli(&format!(
                    "send {gateway} --event {kind} --reference {gateway} --register --to {}",
                    receiver.address
                ))
                .await;
            if ran.code == Some(0) {
                let understood = ["\"applied\"", "\"no_change\"", "\"review\""];
                assert!(
                    understood.iter().any(|outcome| ran.out.contains(outcome)),
                    "{ran:?}"
                );
                sent.push(gateway.clone());
            } else {
                ran.fails_saying(&format!("{gateway} sends no {kind} event"));
            }
        }
    }
    assert_eq!(
        tally(sent),
        "cashfree 10, paypal 11, paystack 10, payu 11, phonepe 6, razorpay 10, standard 9, stripe 12, vyapar 3"
    );
    assert_eq!(
        shop.sql("select count(*) from shiponce.fulfilment_outbox where event_type = 'order.paid'")
            .await,
        "9"
    );
    let copies = shop
        .cli(&format!(
            "send stripe --register --times 9 --parallel --to {}",
            receiver.address
        ))
        .await
        .ok();
    assert_eq!(
        (
            copies.matches("applied").count(),
            copies.matches("duplicate").count()
        ),
        (1, 8)
    );
}

#[tokio::test]
async fn tail_takes_nothing_from_a_queue_and_makes_nothing_look_routed() {
    let shop = Shop::open().await;
    shop.configure("", &["*.note"]);
    let mut tail = Process::spawn(shop.command(&["tail"]));
    let _relay = shop.relay().await;
    tail.says("Waiting").await;
    shop.sql("select shiponce.enqueue('unbound', 'u', '{}')")
        .await;
    shop.enqueue(1, 2, "null").await;
    tail.says("default:note:2").await;
    shop.expect(
        "select state from shiponce.fulfilment_outbox where event_type = 'unbound' and attempts > 1",
        "pending",
    )
    .await;
    assert_eq!(
        (
            tail.terminate().await,
            tail.log().matches("specversion").count()
        ),
        (Some(0), 2)
    );
    assert_eq!(shop.broker().await.depth(&shop.name).await, Some(2));
}
