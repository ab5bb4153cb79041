//! Totalling a month of a million payments, and checking exports of it.

use std::{process::Stdio, time::Instant};

use shiponce_tests::{built, shop::Shop};

use crate::{baselines::close, figures::Run};

const ROWS: &str = "(select n, '2026-01-01'::timestamptz + n * interval '2 seconds' as at from generate_series(1, 1000000) n) rows";
/// One payment in 20 is refunded, one in 200 has had a review, and the backstop has yet to check the last 1,000.
const TABLES: [&str; 7] = [
    "orders (tenant, reference, status, amount_minor, currency, is_shipped, shipped_by, announced)
     select 'default', 'o' || n, 'paid', 50000, 'INR', true, 'stripe:pi_' || n, array['default:order.paid:o' || n] from ROWS",
    "payments (tenant, gateway, payment_id, reference, status, captured_minor, currency, handled_by, details, captured_at, updated_at)
     select 'default', 'stripe', 'pi_' || n, 'o' || n, 'captured', 50000, 'INR', 'shiponce', '{}', at, at from ROWS",
    "payment_aliases select 'default', 'stripe', 'ch_' || n, 'pi_' || n from ROWS",
    "messages (tenant, dedupe_key, event_type, body, created_at) select 'default', 'default:order.paid:o' || n, 'order.paid', '{}', at from ROWS",
    "settled_messages (id, state, attempts, queued_at, published_at) select n, 'published', 1, at, at from ROWS",
    "returns select 'default', 'stripe', 'pi_' || n, 'refund', 're_' || n, at, 50000, 'INR' from ROWS where n % 20 = 0",
    "reviews (tenant, reference, gateway, payment_id, reason, resolution)
     select 'default', 'o' || n, 'stripe', 'pi_' || n, 'amount_mismatch', 'accepted' from ROWS where n % 200 = 1",
];
/// Writes each export as a dashboard does, and as a spreadsheet saves it, with its texts shared.
const EXPORTS: &str = "
import csv, datetime, openpyxl
for count in 50_000, 500_000:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    with open(f'{count}.csv', 'w') as file:
        table = csv.writer(file)
        def add(row):
            table.writerow(row)
            sheet.append(row)
        add(['id', 'Created date (UTC)', 'Amount', 'Currency', 'Status', 'Customer Email', 'order_ref (metadata)'])
        for n in range(1, count + 1):
            at = datetime.datetime(2026, 1, 1) + datetime.timedelta(seconds=2 * n)
            add([f'ch_{n}', at, 500.0, 'inr', 'Paid', f'buyer{n}@example.com', f'o{n}'])
    book.save(f'{count}.xlsx')
";

pub async fn measure(run: &mut Run) {
    let shop = Shop::open().await;
    for table in TABLES {
        shop.sql(&format!(
            "insert into shiponce.{}",
            table.replace("ROWS", ROWS)
        ))
        .await;
    }
    shop.sql("delete from shiponce.open_captures where substr(payment_id, 4)::int <= 999000")
        .await;
    shop.sql("vacuum analyze").await;
    let started = Instant::now();
    let report = shop.json("report money --month 2026-01").await;
    run.note(
        "month end: a million payments totalled, s",
        started.elapsed().as_secs_f64(),
    );
    assert_eq!(report["totals"][0]["shipped_minor"], 950_000 * 50_000_i64);

    let mut python = shop.program(shiponce_tests::from_runner("TEST_PYTHON").into());
    assert!(python.args(["-c", EXPORTS]).status().unwrap().success());
    for file in ["50000.csv", "500000.csv", "50000.xlsx", "500000.xlsx"] {
        let mut timed = shop.program("time".into());
        timed.args(["--format", "%e %M"]).arg(built("shiponce"));
        let ran = timed
            .args(["reconcile", "stripe", "--file", file])
            .stdout(Stdio::piped())
            .output()
            .unwrap();
        let rows = file.split('.').next().unwrap();
        let counts = String::from_utf8_lossy(&ran.stdout);
        assert!(
            counts
                .lines()
                .any(|line| line.split_whitespace().eq(["agrees", rows])),
            "{counts}"
        );
        let said = String::from_utf8_lossy(&ran.stderr);
        let (seconds, kib) = said.lines().last().unwrap().split_once(' ').unwrap();
        run.note(&format!("month end: {file}, s"), seconds.parse().unwrap());
        run.note(
            &format!("month end: {file}, MiB"),
            kib.parse::<f64>().unwrap() / 1024.0,
        );
    }
    close(shop).await;
}
