//! How long the console's pages take with a million rows in each list.

use std::time::Instant;

use shiponce_tests::{
    shop::{ADMIN_TOKEN, Shop},
    visitor::Visitor,
};

use crate::{baselines::close, figures::Run};

/// The tenant `rare` has only the oldest row of each table.
const TABLES: [&str; 8] = [
    "orders (tenant, reference, status, amount_minor, currency, created_at)
     select tenant, 'o' || n, 'paid', 50000, 'INR', at",
    "payments (tenant, gateway, payment_id, reference, status, captured_minor, currency)
     select tenant, 'stripe', 'pi_' || n, 'o' || n, 'captured', 50000, 'INR'",
    "reviews (tenant, reference, gateway, payment_id, reason, resolution, raised_at)
     select tenant, 'o' || n, 'stripe', 'pi_' || n, 'amount_mismatch', case when n % 100 > 1 then 'accepted' end, at",
    "webhook_receipts (tenant, gateway, event_id, event_type, reference, payment_id, outcome, endpoint, mode, body, body_sha256, received_at)
     select tenant, 'stripe', 'evt_' || n, 'paid', 'o' || n, 'pi_' || n, 'applied', 'stripe', 'enforce', repeat('x', 600)::bytea, '', at",
    "webhook_deliveries (receipt_id, tenant, gateway, event_id, endpoint, mode, outcome, received_at)
     select n, tenant, 'stripe', 'evt_' || n, 'stripe', 'enforce', 'applied', at",
    "messages (tenant, dedupe_key, event_type, body, created_at)
     select tenant, tenant || ':order.paid:o' || n, 'order.paid', repeat('x', 600), at",
    "settled_messages (id, state, attempts, queued_at, published_at) select n, 'published', 1, at, at",
    "operator_actions (tenant, action, target, actor, login, at) select tenant, 'orders.register', 'o' || n, 'web', 'shop', at",
];
const ROWS: &str = "(select n, case n when 1 then 'rare' else 'default' end as tenant,
    now() - (1000000 - n) * interval '5 seconds' as at from generate_series(1, 1000000) n) rows";

const GROUPS: [(&str, &[&str]); 4] = [
    ("overview", &["/", "/attention"]),
    (
        "lists and their deep pages",
        &[
            "/orders",
            "/reviews",
            "/reviews?after=15000",
            "/receipts",
            "/receipts?after=500",
            "/messages",
            "/messages?after=500",
            "/actions",
        ],
    ),
    (
        "search",
        &[
            "/search?q=pi_77",
            "/search?q=nothing",
            "/order?tenant=default&reference=o77",
        ],
    ),
    (
        "filters that match next to nothing",
        &[
            "/orders?tenant=rare",
            "/orders?status=refunded",
            "/reviews?tenant=rare&state=any",
            "/receipts?tenant=rare",
            "/receipts?type=none",
            "/messages?tenant=rare",
            "/messages?state=discarded",
            "/actions?actor=nobody",
        ],
    ),
];

pub async fn measure(run: &mut Run) {
    let shop = Shop::open().await;
    for table in TABLES {
        shop.sql(&format!("insert into shiponce.{table} from {ROWS}"))
            .await;
    }
    shop.sql("vacuum analyze").await;
    let admin = shop.admin().await;
    let visitor = Visitor::sign_in(&admin, ADMIN_TOKEN).await.unwrap();
    for (name, paths) in GROUPS {
        let mut slowest = 0_f64;
        for path in paths {
            let started = Instant::now();
            assert!(visitor.get(path).await.status < 400, "{path}");
            let milliseconds = started.elapsed().as_secs_f64() * 1000.0;
            eprintln!("  {path}: {milliseconds:.0} ms");
            slowest = slowest.max(milliseconds);
        }
        run.note(&format!("console: slowest of {name}, ms"), slowest);
    }
    drop(admin);
    close(shop).await;
}
