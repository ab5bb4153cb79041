//! Exports with the columns that each dashboard gives them. A row agrees only where that can be shown.

use super::exports::standings;
use crate::prelude::*;

const AT: &str = "2026-01-01 09:30:00";
const PAYMENTS: &str = "id,Created date (UTC),Amount,Amount Refunded,Currency,Captured,Converted Amount,\
                        Converted Currency,Description,Fee,Mode,Status,order_ref (metadata)";
const BALANCE: &str =
    "id,Type,Source,Amount,Fee,Net,Currency,Created (UTC),Available On (UTC),Description";
const REPORT: &str = "balance_transaction_id,created_utc,available_on_utc,currency,gross,fee,net,reporting_category,description";

fn payments(rows: &[(&str, &str)]) -> String {
    let row = |(id, order): &(&str, &str)| {
        format!("{id},{AT},500.00,0.00,inr,true,500.00,inr,,11.80,Live,Paid,{order}\n")
    };
    format!("{PAYMENTS}\n{}", rows.iter().map(row).collect::<String>())
}

async fn shop_with_shipped(orders: &[&str]) -> (Shop, Server, Process) {
    let (shop, receiver) = shop_with_receiver().await;
    let relay = shop.relay().await;
    for order in orders {
        shop.register(order).await;
        receiver.send(Stripe, Captured, order).await;
    }
    shop.delivered().await;
    (shop, receiver, relay)
}

#[tokio::test]
async fn a_charge_agrees_by_its_own_id_and_a_second_one_is_not_hidden() {
    let (shop, receiver, _relay) = shop_with_shipped(&["o"]).await;
    shop.register("bare").await;
    receiver
        .deliver(
            &Stripe
                .webhook(Captured, "bare")
                .with("latest_charge", "other"),
        )
        .await;
    shop.write(
        "payments.csv",
        payments(&[
            ("ch_pi_o", "o"),
            ("ch_again", "o"),
            ("ch_pi_o", "o"),
            ("ch_unknown", "bare"),
        ]),
    );
    assert_eq!(
        standings(&shop, "stripe --file payments.csv").await,
        [
            "ch_pi_o agrees",
            "ch_again never_seen",
            "ch_pi_o unclear",
            "ch_unknown unclear",
            "pi_bare not_in_file"
        ]
    );
    assert!(
        shop.cli("reconcile stripe --file payments.csv")
            .await
            .ok()
            .contains("PaymentIntent ID")
    );
}

#[tokio::test]
async fn a_plans_payment_stands_as_its_invoice_and_its_renewal_do() {
    let shop = Shop::open().await;
    shop.configure_queue(&Stripe.endpoint(""), &["#"], "acknowledge_within = '1h'");
    let receiver = shop.receiver().await;
    let _relay = shop.relay().await;
    shop.register("dear").await;
    shop.register("plan").await;
    let plan = Stripe.event(Captured, "plan");
    let invoices = [
        Stripe.event(Captured, "dear").of(70000).invoice(1),
        plan.invoice(1),
        plan.sibling("2").attempt(2).invoice(2),
    ];
    for webhook in invoices.concat() {
        receiver.deliver(&webhook).await;
    }
    shop.delivered().await;
    shop.write("plans.csv", "PaymentIntent ID,Amount,Currency,Status\npi_dear,700,inr,Paid\npi_plan,500,inr,Paid\npi_plan_2,500,inr,Paid\n");
    assert_eq!(
        standings(&shop, "stripe --file plans.csv").await,
        [
            "pi_dear under_review",
            "pi_plan not_consumed",
            "pi_plan_2 not_consumed"
        ]
    );
}

#[tokio::test]
async fn the_balances_refunds_and_disputes_are_judged() {
    let (shop, receiver, _relay) = shop_with_shipped(&["known", "unheard"]).await;
    let case = |kind, id: &str, minor| {
        Event {
            case: id.to_owned(),
            ..Stripe.event(kind, "known").of(minor)
        }
        .webhook()
    };
    receiver
        .deliver(&case(DisputeOpened, "du_known", 50000))
        .await;
    receiver.deliver(&case(Refund, "re_known", 100)).await;
    let rows = [
        ("charge,ch_pi_known,500.00", "ch_pi_known agrees"),
        ("charge,ch_pi_unheard,500.00", "ch_pi_unheard agrees"),
        ("refund,ch_pi_known,-1.00", "ch_pi_known agrees"),
        ("refund,ch_pi_known,-1.00", "ch_pi_known never_seen"),
        ("adjustment,du_known,-500.00", "du_known agrees"),
        ("adjustment,du_known,500.00", "du_known never_seen"),
        ("adjustment,du_unheard,-500.00", "du_unheard never_seen"),
        ("levitation,ch_pi_known,5.00", "ch_pi_known unclear"),
        ("charge,,500.00", " unclear"),
        ("payout,po_1,-900.00", "po_1 skipped"),
    ];
    let lines: String = rows
        .iter()
        .map(|(row, _)| format!("txn_1,{row},0.00,0.00,inr,{AT},{AT},\n"))
        .collect();
    shop.write("balance.csv", format!("{BALANCE}\n{lines}"));
    assert_eq!(
        standings(&shop, "stripe --file balance.csv").await,
        rows.map(|(_, standing)| standing)
    );
}

#[tokio::test]
async fn only_a_row_that_proves_a_capture_is_applied_and_in_the_buyers_currency() {
    let shop = Shop::open().await;
    let apply = async |file: String, more: &str| {
        shop.write("export.csv", file);
        shop.cli(&format!(
            "reconcile stripe --file export.csv --apply --include-history{more}"
        ))
        .await
    };
    let row = format!("txn_1,{AT},{AT},usd,29.30,1.00,28.30,charge,");
    let refusal = apply(format!("{REPORT}\n{row}\n"), "").await;
    refusal.fails_saying("payment_intent_id");
    assert!(!refusal.err.contains("--column"), "{}", refusal.err);

    let more = "payment_intent_id,customer_facing_amount,customer_facing_currency";
    for flag in ["", " --all-captured"] {
        let said = apply(format!("{REPORT},{more}\n{row},pi_debit,25.00,eur\n"), flag)
            .await
            .ok();
        assert!(
            said.contains("EUR") && said.contains("bank debit"),
            "{said}"
        );
    }
    apply(payments(&[("pi_test", "o")]).replace("Live", "Test"), "")
        .await
        .fails_saying("test mode");
    assert_eq!(
        shop.sql("select count(*) from shiponce.payments").await,
        "0"
    );

    let file = format!(
        "id,Created (UTC),Amount,Currency,Status,{more}\nch_paid,{AT},29.30,usd,Paid,pi_paid,25.00,eur\n"
    );
    let report: Value = serde_json::from_str(&apply(file, " --json").await.ok()).unwrap();
    assert_eq!(
        (&report["applied"], &report["counts"]["not_in_file"]),
        (&json!(1), &json!(0))
    );
    let stored = "select payment_id, alias, captured_minor, currency from shiponce.payments join shiponce.payment_aliases using (payment_id)";
    assert_eq!(shop.sql(stored).await, "pi_paid|ch_paid|2500|EUR");
}
