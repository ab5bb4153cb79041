//! Erasing a buyer's data.

use shiponce_tests::{gateway::Webhook, process::Ran};

use crate::prelude::*;

/// Of all places where a body or metadata is kept, how many rows hold the buyer's name in any spelling.
const TRACES: &str = "select count(*) from (
    select encode(body, 'escape') as text from shiponce.webhook_receipts
    union all select encode(body, 'escape') from shiponce.webhook_deliveries
    union all select body from shiponce.fulfilment_outbox union all select metadata::text from shiponce.orders
    union all select a::text from shiponce.operator_actions a) texts where text ilike '%okafor%'";

async fn buy(
    shop: &Shop,
    receiver: &Server,
    gateway: Gateway,
    reference: &str,
    spelling: &str,
) -> Webhook {
    shop.sql(&format!(
        r#"select shiponce.register_order('{reference}', 50000, 'INR', '{{"name": "Zoë Okafor"}}')"#
    ))
    .await;
    let webhook = gateway.webhook(Captured, reference).with("Buyer", spelling);
    assert_eq!(receiver.deliver(&webhook).await, "applied");
    webhook
}

async fn archived_text(shop: &Shop) -> String {
    let mut command = shop.program("sh".into());
    command.args(["-c", "ls -A old; gzip -dc old/*"]);
    Ran::of(command).await.ok()
}

#[tokio::test]
async fn a_text_goes_in_every_spelling_and_what_is_still_needed_is_reported() {
    let (shop, receiver) = shop_with_receiver().await;
    let relay = shop.relay().await;
    let admin = shop.admin().await;
    let paid = buy(&shop, &receiver, Stripe, "a", r"Zo\u00eb OKAFOR").await;
    let conflicting = paid.clone().with("50000", "7");
    assert_eq!(receiver.deliver(&conflicting).await, "conflict");
    let orderless = Payu
        .webhook(Captured, "nobodys")
        .with("Buyer", "Zo%C3%AB+Okafor");
    assert_eq!(
        receiver
            .deliver(
                &Razorpay
                    .webhook(Captured, "waits")
                    .with("Buyer", "zoë okafor")
            )
            .await,
        "waiting"
    );
    shop.sql(&format!(
        "insert into shiponce.webhook_receipts (tenant, gateway, event_id, event_type, outcome, endpoint, mode, body, body_sha256)
         values ('default', 'payu', 'form', 'x', 'ignored', 'payu', 'enforce', convert_to($${}$$, 'UTF8'), '')",
        String::from_utf8_lossy(&orderless.body)
    ))
    .await;
    shop.expect_outbox("published 1").await;
    drop(relay);
    buy(&shop, &receiver, Stripe, "unsent", "Other").await;

    let before = shop.sql(TRACES).await;
    for dry_run in [true, false] {
        assert_eq!(shop.sql(TRACES).await, before);
        let erased = admin
            .api(
                "POST /v1/erase",
                json!({ "containing": "Zoë Okafor", "dry_run": dry_run }),
            )
            .await
            .json();
        assert_eq!(
            [&erased["orders"], &erased["receipts"], &erased["messages"]],
            [2, 2, 1],
            "{erased}"
        );
        let reasons = erased["skipped"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["reason"].as_str().unwrap());
        assert_eq!(
            Vec::from_iter(reasons),
            ["an unfinished receipt", "a message that is not published"]
        );
    }
    assert_eq!(shop.sql(TRACES).await, "2");
    assert_eq!(
        admin
            .api(
                "POST /v1/erase",
                json!({ "reference": "a", "archive": "old" })
            )
            .await
            .status,
        400
    );

    shop.cli("erase --reference a --tenant other")
        .await
        .fails_saying("no order");
    for repeat in [&paid, &conflicting] {
        assert_eq!(receiver.deliver(repeat).await, "duplicate");
    }
    shop.cli("outbox resend default:order.paid:a")
        .await
        .fails_saying("erased");
    assert_eq!(shop.sql(TRACES).await, "2");
    shop.expect_order("a", "paid: order.paid").await;
    shop.expect_outbox("pending 1, published 1").await;
}

#[tokio::test]
async fn an_order_is_erased_from_the_archive_too_and_its_event_is_not_stored_again() {
    let shop = Shop::open().await;
    shop.configure(&Stripe.endpoint("relay_events = ['*']"), &["#"]);
    let receiver = shop.receiver().await;
    let _relay = shop.relay().await;
    let paid = buy(&shop, &receiver, Stripe, "a", "Okafor").await;
    shop.register("kept").await;
    let kept = Stripe.webhook(Captured, "kept");
    receiver.deliver(&kept).await;
    shop.expect_outbox("published 4").await;
    shop.cli("prune --older-than 0s --force --archive old")
        .await
        .ok();
    shop.write("old/.receipts-of-a-crash.jsonl.gz.partial", "Okafor");
    shop.sql(r#"select shiponce.register_order('open', 1, 'INR', '{"name": "Okafor"}')"#)
        .await;

    assert_eq!(
        shop.json("erase --reference open --archive old").await["skipped"][0]["reason"],
        "an open order"
    );
    assert!(archived_text(&shop).await.contains("Okafor"));
    assert_eq!(
        shop.json("erase --reference a --archive old").await["archived"],
        3
    );
    let archived = archived_text(&shop).await;
    assert!(
        !archived.contains("Okafor") && !archived.contains("partial"),
        "{archived}"
    );
    assert_eq!(
        shop.json("erase --reference a --archive old").await["archived"],
        0
    );

    assert_eq!(
        shop.json("archive search a --archive old")
            .await
            .as_array()
            .unwrap()
            .len(),
        2
    );
    shop.cli(&format!("archive body {} --archive old", paid.event_id))
        .await
        .fails_saying("erased");
    assert_eq!(
        shop.cli(&format!("archive body {} --archive old", kept.event_id))
            .await
            .ok()
            .as_bytes(),
        kept.body
    );
    assert_eq!(receiver.deliver(&paid).await, "duplicate");
    assert_eq!(shop.sql(TRACES).await, "1");
    shop.expect_outbox("").await;
}
