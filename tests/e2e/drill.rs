//! Exporting captures, and drilling a handler with them.

use std::os::unix::fs::MetadataExt;

use shiponce_tests::sql::sql;

use crate::prelude::*;

const PLANTED: &str = "Zubeida9876501234";

/// A paid, a part-refunded and an unpaid order through each gateway, in `week.jsonl`.
async fn capture(shop: &Shop, receiver: &Server, gateways: &[Gateway]) {
    for &gateway in gateways {
        for (case, kinds) in [
            ("paid", &[Authorized, Captured, Sibling][..]),
            ("back", &[Captured, Refund, DisputeOpened]),
            ("unpaid", &[Failed]),
        ] {
            let order = order_for(shop, gateway, case).await;
            for &kind in kinds.iter().filter(|kind| gateway.has(**kind)) {
                let mut event = Event {
                    buyer: PLANTED.to_owned(),
                    ..gateway.event(kind, &order)
                }
                .of(if kind == Refund { 1010 } else { 50000 })
                .webhook();
                if event.body.starts_with(b"{") {
                    let unforeseen = format!(
                        "\"novel\":{{\"id\":\"{PLANTED}\",\"phone\":9876501234,\"{PLANTED}@example.com\":true}},"
                    );
                    event.body.splice(1..1, unforeseen.bytes());
                }
                assert_eq!(receiver.post(&event.signed()).await.status, 200);
            }
        }
    }
    shop.write("week.jsonl", "an export that anyone may read");
    shop.cli("capture export --output week.jsonl").await.ok();
    let mode = shop.path("week.jsonl").metadata().unwrap().mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[tokio::test]
async fn no_planted_value_survives_an_export_and_shiponce_passes_the_drill() {
    let (shop, receiver) = shop_with_receiver().await;
    capture(&shop, &receiver, &Gateway::ALL).await;
    let file = shop.read("week.jsonl");
    assert_eq!(
        file.lines().count().to_string(),
        shop.sql("select count(*) from shiponce.webhook_deliveries")
            .await
    );
    assert!(
        !file.contains("Zubeida")
            && !file.contains("9876501234")
            && file.contains("10.10")
            && file.contains("pi_stripe_paid")
    );
    assert!(
        shop.cli("capture export --no-scrub --limit 1")
            .await
            .ok()
            .contains(PLANTED)
    );

    shop.write(
        "week.jsonl",
        format!("\u{feff}{}", file.replace('\n', "\r\n\r\n")),
    );
    let marks = shop
        .json(&format!(
            "drill week.jsonl --stall 1s --target {}",
            receiver.address
        ))
        .await;
    assert_eq!(
        tally(
            marks
                .as_array()
                .unwrap()
                .iter()
                .map(|mark| mark["result"].to_string())
        ),
        "\"pass\" 25"
    );
    // The capture's own eighteen shipments, and as many in each scenario.
    assert_eq!(
        shop.sql("select count(*) from shiponce.fulfilment_outbox where event_type = 'order.paid'")
            .await,
        "108"
    );
    assert_eq!(
        shop.sql(
            "select count(*) > 20 from shiponce.webhook_deliveries where outcome = 'conflict'"
        )
        .await,
        "t"
    );

    shop.write("week.jsonl", r#"{"gateway": "stripe", "body": "{}"}"#);
    shop.cli(&format!("drill week.jsonl --target {}", receiver.address))
        .await
        .fails_saying("nothing could be judged");
    shop.write(
        "week.jsonl",
        format!("{}\n\n{{\"gateway\": \n", file.lines().next().unwrap()),
    );
    shop.cli(&format!("drill week.jsonl --target {}", receiver.address))
        .await
        .fails_saying("week.jsonl, line 3");
}

#[tokio::test]
async fn the_drill_catches_a_handler_that_checks_and_then_inserts() {
    let (shop, receiver) = shop_with_receiver().await;
    capture(&shop, &receiver, &[Stripe]).await;
    shop.sql("create table shipments (reference text)").await;
    let url = shop.database_url.clone();
    let racy = Mock::start(move |seen| {
        let url = url.clone();
        let event = serde_json::from_slice::<Value>(&seen.body).unwrap_or_default();
        async move {
            if let (true, Some(order)) = (
                event["type"] == "payment_intent.succeeded",
                event["data"]["object"]["metadata"]["order_ref"].as_str(),
            ) && sql(
                &url,
                &format!(
                    "select count(*), pg_sleep(0.3) from shipments where reference = '{order}'"
                ),
            )
            .await
                == "0|"
            {
                sql(&url, &format!("insert into shipments values ('{order}')")).await;
            }
        }
    })
    .await;
    shop.write(
        "checks.toml",
        "[[check]]\nname = 'once'\nsql = 'select reference from shipments where reference = any($1) \
         group by 1 having count(*) > 1;'\n\
         [[check]]\nname = 'shipped'\nsql = 'select unnest($2) except select reference from shipments'",
    );
    let ran = shop
        .cli(&format!(
            "drill week.jsonl --checks checks.toml --settle 1s --scenario sequence \
             --scenario concurrent --target {}",
            racy.url
        ))
        .await;
    ran.fails_saying("1 of 6 checks failed");
    assert!(
        ran.out.lines().any(|line| line.starts_with("concurrent")
            && line.contains("once")
            && line.contains("FAIL")),
        "{}",
        ran.out
    );
}

#[tokio::test]
async fn a_handler_that_finds_orders_by_the_gateways_order_id_passes() {
    let (shop, receiver) = shop_with_receiver().await;
    capture(&shop, &receiver, &[Razorpay]).await;
    shop.sql(
        "create table shop_orders (reference text, gateway_order text unique, is_paid boolean)",
    )
    .await;
    let url = shop.database_url.clone();
    let handler = Mock::start(move |seen| {
        let url = url.clone();
        let event = serde_json::from_slice::<Value>(&seen.body).unwrap_or_default();
        async move {
            if event["event"] == "payment.captured" {
                let payment = &event["payload"]["payment"]["entity"];
                let order_id = payment["order_id"].as_str().unwrap();
                let pay = format!(
                    "update shop_orders set is_paid = true where gateway_order = '{order_id}'"
                );
                sql(&url, &pay).await;
            }
        }
    })
    .await;
    let drill_with = async |create_order: &str| {
        let check = "select unnest($2) except select reference from shop_orders where is_paid";
        shop.write(
            "checks.toml",
            format!("create_order = '{create_order}'\n[[check]]\nname = 'paid'\nsql = '{check}'"),
        );
        let command = format!(
            "drill week.jsonl --checks checks.toml --settle 1s --stall 1s --scenario stalled \
             --target {}",
            handler.url
        );
        shop.cli(&command).await
    };

    let ran = drill_with("insert into shop_orders select $1, unnest($7)").await;
    assert!(
        ran.err.contains("do not race inside the handler"),
        "{}",
        ran.err
    );
    ran.ok();

    // A file that knows only six parameters still runs, but this handler cannot find its orders.
    drill_with("insert into shop_orders select $1, unnest($6)")
        .await
        .fails_saying("1 of 2 checks failed");
}
