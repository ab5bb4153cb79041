//! A dashboard's export, compared and applied.

use chrono::{TimeDelta, Utc};
use shiponce_tests::process::Ran;

use super::{old_shop, sources};
use crate::prelude::*;

/// The day on which the simulated webhooks say that they happened.
const DAY: &str = "2026-01-01";

/// Each row's id and standing.
pub(super) async fn standings(shop: &Shop, line: &str) -> Vec<String> {
    let report = shop.json(&format!("reconcile {line}")).await;
    let rows = report["rows"].as_array().unwrap().iter();
    rows.map(|row| {
        format!(
            "{} {}",
            row["id"].as_str().unwrap(),
            row["standing"].as_str().unwrap()
        )
    })
    .collect()
}

#[tokio::test]
async fn every_row_is_sorted_and_what_the_file_lacks_is_listed() {
    let shop = Shop::open().await;
    let old = Mock::accepting().await;
    let shadow = format!("name = 'old'\nmode = 'shadow'\nforward_to = '{}'", old.url);
    shop.configure(&(Stripe.endpoint("") + &Stripe.endpoint(&shadow)), &["#"]);
    let receiver = shop.receiver().await;
    let mut relay = shop.relay().await;
    for order in [
        "ok", "charge", "other", "back", "lacking", "short", "theirs", "stuck",
    ] {
        shop.register(order).await;
    }
    for order in ["ok", "charge", "other", "back", "lacking", "stray"] {
        receiver.send(Stripe, Captured, order).await;
    }
    receiver
        .deliver(&Stripe.event(Captured, "short").of(100).webhook())
        .await;
    receiver
        .deliver(&Stripe.webhook(Captured, "theirs").at("default/old"))
        .await;
    shop.delivered().await;
    relay.terminate().await;
    receiver.send(Stripe, Captured, "stuck").await;

    let rows = [
        ("pi_ok", "500.00,0.00,Paid,", "agrees"),
        ("ch_pi_charge", "500.00,0.00,Paid,charge", "agrees"),
        ("=cmd()", "500.00,0.00,Paid,", "never_seen"),
        ("pi_other", "\"1,500.00\",0.00,Paid,", "another_amount"),
        ("pi_back", "500.00,20.00,Paid,", "another_amount"),
        ("pi_stray", "500.00,0.00,Paid,", "no_order"),
        ("pi_short", "1.00,0.00,Paid,", "under_review"),
        ("pi_theirs", "500.00,0.00,Paid,", "suppressed"),
        ("pi_stuck", "500.00,0.00,Paid,", "not_published"),
        ("pi_failed", "500.00,0.00,Failed,", "skipped"),
        ("pi_odd", "500.00,0.00,Levitating,", "unclear"),
    ];
    let mut file =
        "id,Created date (UTC),Currency,Amount,Amount Refunded,Status,order_ref (metadata)\n"
            .to_owned();
    let mut expected = Vec::new();
    for (id, rest, standing) in rows {
        file += &format!("{id},{DAY} 09:30,inr,{rest}\n");
        expected.push(format!("{id} {standing}"));
    }
    expected.push("pi_lacking not_in_file".to_owned());
    shop.write("export.csv", file);
    assert_eq!(standings(&shop, "stripe --file export.csv").await, expected);

    let text = shop.cli("reconcile stripe --file export.csv").await.ok();
    assert!(
        text.contains("not in file") && text.contains("pi_lacking"),
        "{text}"
    );
    let csv = shop
        .cli("reconcile stripe --file export.csv --csv")
        .await
        .ok();
    assert_eq!(csv.lines().count(), expected.len() + 1);
    assert!(csv.contains("\n4,never_seen,'=cmd(),"), "{csv}");
    assert!(!sources(&shop).await.contains("file"));
}

#[tokio::test]
async fn apply_records_only_unrefunded_captures_once_and_says_who_did() {
    let shop = old_shop().await;
    let receiver = shop.receiver().await;
    for order in ["new", "back", "old", "failed"] {
        shop.register(order).await;
    }
    let time = |days| (Utc::now() - TimeDelta::days(days)).format("%d/%m/%Y %T");
    let file = format!(
        "transaction_entity,entity_id,amount,currency,entity_created_at,order_id,order_receipt\n\
         payment,pay_new,500.0,INR,{0},order_pay_new,new\n\
         payment,pay_back,500.0,INR,{0},order_2,back\n\
         payment,pay_old,500.0,INR,{1},order_3,old\n\
         refund,rfnd_1,500.0,INR,{0},order_2,\n",
        time(1),
        time(40)
    );
    shop.write("recon.csv", file);
    for applied in [1, 0] {
        assert_eq!(
            shop.json("reconcile razorpay --file recon.csv --apply --actor asha")
                .await["applied"],
            applied
        );
    }
    assert_eq!(sources(&shop).await, "file 1");
    assert_eq!(
        shop.sql("select actor, action, target from shiponce.operator_actions")
            .await,
        "asha|reconcile.apply|new"
    );
    let webhook = Razorpay.event(Captured, "new").recordable().webhook();
    assert_eq!(receiver.deliver(&webhook).await, "no_change");

    shop.cli("reconcile razorpay --file recon.csv --apply --include-history")
        .await
        .ok();
    let _relay = shop.relay().await;
    let mut ids = shop.delivered_ids().await;
    ids.sort();
    assert_eq!(ids, ["default:order.paid:new", "default:order.paid:old"]);
}

#[tokio::test]
async fn one_export_reads_the_same_however_it_was_saved() {
    let shop = Shop::open().await;
    let plain = "txnid,amount,status,addedon\nt1,123456.50,captured,2026-03-25 18:00:00\nt2,1500,captured,2026-03-02 18:00:00\n";
    let spoken = "Umsätze März\r\n\"Stand: \"\r\n\r\nTxn ID;Amount;Status;Added On\r\n=\"t1\";123.456,50;Captured;25.03.2026 18:00\r\n;;;\r\nt2;1.500;Captured;02.03.2026 18:00\r\n";
    let american = "txnid\tamount\tstatus\taddedon\rt1\t₹1,23,456.50\tsuccess\t3/25/26 6:00 PM\rt2\t1,500\tsuccess\t3/2/26 6:00 PM";
    shop.write("plain.csv", plain);
    shop.write("marked.csv", format!("\u{feff}{spoken}"));
    shop.write(
        "wide.csv",
        format!("\u{feff}{american}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>(),
    );
    shop.write(
        "latin.csv",
        spoken.chars().map(|c| c as u8).collect::<Vec<u8>>(),
    );
    shop.write("own.csv", plain.replace("txnid,amount", "Beleg,Summe"));
    let mut python = shop.program(from_runner("TEST_PYTHON").into());
    python.args(["-c", "import datetime as d, openpyxl
book = openpyxl.Workbook()
book.active.append(['Summary'])
sheet = book.create_sheet()
for row in [['Payments'], [], ['txnid', 'amount', 'status', 'addedon'],
            ['t1', 123456.5, 'captured', d.datetime(2026, 3, 25, 18)], [], ['t2', 1500, 'captured', d.datetime(2026, 3, 2, 18)]]:
    sheet.append(row)
book.save('book.xlsx')"]);
    Ran::of(python).await.ok();

    for file in [
        "plain.csv",
        "marked.csv",
        "wide.csv",
        "latin.csv",
        "book.xlsx",
        "own.csv --column payment=Beleg --column amount=Summe",
    ] {
        let report = shop.json(&format!("reconcile payu --file {file}")).await;
        let rows = report["rows"].as_array().unwrap().iter();
        let read: Vec<Value> = rows
            .map(|row| json!([row["id"], row["amount_minor"], row["made_at"]]))
            .collect();
        let expected = [
            json!(["t1", 12_345_650, "2026-03-25T12:30:00Z"]),
            json!(["t2", 150_000, "2026-03-02T12:30:00Z"]),
        ];
        assert_eq!(read, expected, "{file}");
    }

    shop.write(
        "two-tables.csv",
        "Id,Total Transaction Amount,Settlement Amount\n7,500.00,490.00\n\n** Details **\n\
         Event Id,Event Type,Event Time,Status,Event Amount,Merchant Reference Id,CashFree Reference Id\n\
         901.0,PAYMENT,2026-03-25 18:00:00,SUCCESS,500.00,o,901.0\n77,OTHER_ADJUSTMENT,2026-03-25 18:00:00,SUCCESS,1.00,,\n",
    );
    assert_eq!(
        standings(&shop, "cashfree --file two-tables.csv").await,
        ["901 never_seen", "77 skipped"]
    );
}

#[tokio::test]
async fn what_is_ambiguous_is_refused_by_row_and_cause_and_nothing_is_applied() {
    let shop = Shop::open().await;
    shop.register("good").await;
    let start = "txnid,amount,status,addedon\r\ngood,500,captured,2099-01-01\r\n\r\n";
    for (row, words) in [
        (
            "t,\"1,500\",captured,2026-01-01",
            "row 4: column \"amount\": \"1,500\" may have a decimal mark",
        ),
        (
            "t,500,captured,01/02/2026",
            "row 4: column \"addedon\": \"01/02/2026\" may begin with the day",
        ),
        (
            "t,499.00 USD,captured,2026-01-01",
            "is not an amount in INR",
        ),
        ("t,1,500.00,captured,2026-01-01", "row 4: it has more cells"),
        (
            "t,500.123456,captured,2026-01-01",
            "not a whole number of minor units",
        ),
        ("4.03994E+17,500,captured,2026-01-01", "has rounded the id"),
        (
            "t,500,captured,\"2026-01-01\r\nu,500,captured,2026-01-01",
            "a quote is never closed",
        ),
    ] {
        shop.write("export.csv", format!("{start}{row}\r\n"));
        shop.cli("reconcile payu --file export.csv --apply")
            .await
            .fails_saying(words);
    }
    for (file, words) in [
        ("a,b\n1,2\n", "--column"),
        ("", "--column"),
        ("txnid,amount\ngood,500\n", "--all-captured"),
    ] {
        shop.write("export.csv", file);
        shop.cli("reconcile payu --file export.csv --apply")
            .await
            .fails_saying(words);
    }
    assert_eq!(sources(&shop).await, "");
}

#[tokio::test]
async fn no_spelling_of_a_refund_or_a_dispute_lets_its_capture_be_applied() {
    let shop = Shop::open().await;
    let rows = [
        "kept,500.00,success,UPI,",
        "signed,₹500.00,success,UPI,",
        "signed,₹-500.00,success,UPI,",
        "dashed,500.00,success,UPI,",
        "dashed,–500.00,success,UPI,",
        "odd,500.00,success,UPI,",
        "odd,500.00,Refund Initiated,UPI,",
        "typed,500.00,success,UPI,",
        "typed,100.00,success,Partial Refund,",
        "disputed,500.00,success,UPI,cb_1",
        "reversed,500.00,success,UPI,",
        "reversed,500.00,success,Clawback,",
        "clawed,500.00,success,Clawback,",
        "charged,500.00,success,UPI,",
        "charged,-20.00,success,Fee,",
    ];
    let file = format!("txnid,amount,status,Type,Dispute ID\n{}", rows.join("\n"));
    shop.write("all.csv", file);
    shop.cli("reconcile payu --file all.csv --apply --include-history")
        .await
        .ok();
    assert_eq!(
        shop.sql("select payment_id from shiponce.payments").await,
        "kept"
    );
}

#[tokio::test]
async fn without_a_status_only_a_row_that_says_it_is_a_capture_is_applied() {
    let shop = Shop::open().await;
    for file in [
        "txnid,amount,captured\nflagged,500,Y\nno,500,N\nfalse,500,f\nblank,500,\nodd,500,later\n",
        "txnid,amount,type\ntyped,500,payment\nuntyped,500,\n",
    ] {
        shop.write("export.csv", file);
        shop.cli("reconcile payu --file export.csv --apply --include-history")
            .await
            .ok();
    }
    assert_eq!(
        shop.sql("select payment_id from shiponce.payments order by 1")
            .await,
        "flagged\ntyped"
    );
}

#[tokio::test]
async fn an_apply_that_loses_its_reader_does_not_pass_for_a_whole_one() {
    let shop = Shop::open().await;
    let rows: String = (0..2000)
        .map(|number| format!("t{number},500,failed\n"))
        .collect();
    shop.write("export.csv", format!("txnid,amount,status\n{rows}"));
    let unread = |more: &[&str]| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = shop.command(&["reconcile", "payu", "--file", "export.csv", "--csv"]);
        command.args(more).stdout(writer).output().unwrap()
    };
    assert!(unread(&[]).status.success());
    let applying = unread(&["--apply"]);
    assert!(!applying.status.success());
    assert!(String::from_utf8_lossy(&applying.stderr).contains("run it again"));
}

#[tokio::test]
async fn a_lost_refund_is_not_taken_for_another_of_the_same_amount() {
    let shop = Shop::open().await;
    let receiver = shop.receiver().await;
    shop.register("o").await;
    receiver.send(Razorpay, Captured, "o").await;
    receiver
        .deliver(&Razorpay.event(Refund, "o").of(100).webhook())
        .await;
    let stored = shop
        .sql("select refund_id, payment_id from shiponce.refunds")
        .await;
    let (refund, payment) = stored.split_once('|').unwrap();
    let rows = format!("refund,{refund},1.00,INR,{payment}\nrefund,rfnd_lost,1.00,INR,{payment}");
    shop.write(
        "refunds.csv",
        format!("type,entity_id,amount,currency,payment_id\n{rows}"),
    );
    assert_eq!(
        standings(&shop, "razorpay --file refunds.csv").await,
        [
            format!("{refund} agrees"),
            "rfnd_lost never_seen".to_owned()
        ]
    );
}
