//! The view `ledger`, and `report money`.

use crate::prelude::*;

const LEDGER: &str =
    "select reference, kind, id, amount_minor from shiponce.ledger order by 1, 2, 3";

#[tokio::test]
async fn each_movement_is_one_row_and_the_month_splits_its_captures_by_how_they_stand() {
    let shop = Shop::open().await;
    shop.configure(&Stripe.endpoint(""), &["#"]);
    let receiver = shop.receiver().await;
    let mut relay = shop.relay().await;
    for order in ["back", "lost", "ok", "plan", "short", "stuck"] {
        shop.register(order).await;
    }
    for (order, kinds) in [
        ("back", &[Captured, Sibling, Refund][..]),
        ("lost", &[Captured, DisputeOpened, DisputeLost]),
        ("ok", &[Failed, Captured, RefundPending, RefundFailed]),
        ("stray", &[Captured]),
    ] {
        for kind in kinds {
            receiver.send(Stripe, *kind, order).await;
        }
    }
    receiver
        .deliver(&Stripe.event(Captured, "short").of(100).webhook())
        .await;
    for webhook in Stripe.event(Captured, "plan").invoice(1) {
        receiver.deliver(&webhook).await;
    }
    shop.sql("select shiponce.import_order('old', 50000, 'INR', 'cash', 'slip', '2025-12-31 23:59:59Z', 700)").await;
    shop.delivered().await;
    relay.terminate().await;
    receiver.send(Stripe, Captured, "stuck").await;

    let rows = [
        "back|capture|pi_back|50000",
        "back|refund|case_back|-50000",
        "lost|capture|pi_lost|50000",
        "lost|chargeback|case_lost|-50000",
        "ok|capture|pi_ok|50000",
        "old|capture|slip|50000",
        "old|refund|slip|-700",
        "plan|capture|pi_plan|50000",
        "short|capture|pi_short|100",
        "stuck|capture|pi_stuck|50000",
        "|capture|pi_stray|50000",
    ];
    assert_eq!(shop.sql(LEDGER).await, rows.join("\n"));
    let month = async |month: &str| {
        let csv = shop
            .cli(&format!("report money --month {month} --csv"))
            .await
            .ok();
        csv.lines().skip(1).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        month("2025-12").await,
        "default,cash,INR,1,50000,700,0,49300,50000,0,0,0,0,0"
    );
    let january = "default,stripe,INR,7,300100,50000,50000,200100,100000,100000";
    assert_eq!(month("2026-01").await, format!("{january},50100,50000,0,0"));

    // The backstop lets go of what has ended, and the shipment is now late.
    shop.sql("update shiponce.unsent_messages set queued_at = now() - interval '5 minutes'")
        .await;
    age_captures(&shop).await;
    shop.expect("select count(*) from shiponce.open_captures", "3")
        .await;
    assert_eq!(month("2026-01").await, format!("{january},100100,0,0,0"));

    let admin = shop.admin().await;
    let answer = admin
        .api("GET /v1/reports/money?month=2026-01", Value::Null)
        .await;
    let report: Value = serde_json::from_str(&answer.text).unwrap();
    assert_eq!(report, shop.json("report money --month 2026-01").await);
    assert!(
        shop.cli("report money --month 2026-01")
            .await
            .ok()
            .contains("200100")
    );
    shop.cli("report money --month 2026-13")
        .await
        .fails_saying("YYYY-MM");
}

#[tokio::test]
async fn what_a_release_stored_is_in_the_ledger_and_is_found_by_its_charge() {
    for release in ["0.1.0", "0.2.0"] {
        let shop = Shop::unmigrated(&from_runner("DATABASE_URL"), &from_runner("AMQP_URL")).await;
        let dump = repository(&format!("tests/releases/{release}.sql"));
        shop.sql(&std::fs::read_to_string(dump).unwrap()).await;
        shop.sql(r#"update shiponce.webhook_receipts set body = '{"data":{"object":{"id":"pi_legacy","latest_charge":"ch_old"}}}'
                    where payment_id = 'pi_legacy'"#).await;
        shop.cli("migrate").await.ok();
        let returns = "select reference, amount_minor from shiponce.ledger where kind <> 'capture' order by 1";
        assert_eq!(
            shop.sql(returns).await,
            "gone|-50000\nold|-100",
            "{release}"
        );
        let captures = "select count(at) = (select count(captured_minor) from shiponce.payments) from shiponce.ledger where kind = 'capture'";
        assert_eq!(shop.sql(captures).await, "t", "{release}");
        assert_eq!(
            shop.sql("select payment_id from shiponce.payments_named('ch_old')")
                .await,
            "pi_legacy"
        );
    }
}
