//! How long the views of the problems take, with a million orders and a million problems of one kind.

use std::time::Instant;

use shiponce_tests::shop::Shop;

use crate::{
    baselines::close,
    figures::{Run, percentile},
};

const ROWS: &str = "(select n, now() - (2000000 - n) * interval '1 second' as at from generate_series(1, 1000000) n) rows";
const TABLES: [&str; 4] = [
    "orders (tenant, reference, status, amount_minor, currency, created_at) select 'default', 'o' || n, 'paid', 50000, 'INR', at",
    "payments (tenant, gateway, payment_id, reference, status, captured_minor, currency, updated_at)
     select 'default', 'stripe', 'pi_' || n, 'o' || n, 'captured', 50000, 'INR', at",
    "messages (tenant, dedupe_key, event_type, body, created_at) select 'default', 'default:order.paid:o' || n, 'order.paid', '{}', at",
    "settled_messages (id, state, attempts, queued_at, published_at) select n, 'published', 1, at, at",
];
/// Each kind, with the table and the rows that cause it.
const KINDS: [(&str, &str, &str); 3] = [
    (
        "review",
        "reviews",
        "(tenant, reference, gateway, payment_id, reason, raised_at)
      select 'default', 'o' || n, 'stripe', 'pi_' || n, 'amount_mismatch', at",
    ),
    (
        "unacknowledged",
        "watches",
        "(queue, outbox_id, message_id, tenant, due_at)
      select 'q', n, 'default:order.paid:o' || n, 'default', at",
    ),
    (
        "dead_letter",
        "dead_letters",
        "(queue, message_id, tenant, died_at, properties, body)
      select 'q', 'default:order.paid:o' || n, 'default', at, '', ''",
    ),
];

async fn median_ms(mut step: impl AsyncFnMut()) -> f64 {
    let mut times = Vec::new();
    for _ in 0..5 {
        let started = Instant::now();
        step().await;
        times.push(started.elapsed().as_secs_f64() * 1000.0);
    }
    percentile(&mut times, 50)
}

pub async fn measure(run: &mut Run) {
    let shop = Shop::open().await;
    for table in TABLES {
        shop.sql(&format!("insert into shiponce.{table} from {ROWS}"))
            .await;
    }
    shop.sql("insert into shiponce.queues (name) values ('q')")
        .await;
    for (kind, table, rows) in KINDS {
        shop.sql(&format!("insert into shiponce.{table} {rows} from {ROWS}"))
            .await;
        shop.sql("vacuum analyze").await;
        for command in ["status", "problems"] {
            let time = median_ms(async || _ = shop.cli(command).await.ok()).await;
            run.note(&format!("a million of {kind}: `{command}`, ms"), time);
        }
        // A process keeps its reading for a while, so each scrape is the first of a new one.
        let mut times = Vec::new();
        for _ in 0..3 {
            let admin = shop.admin().await;
            admin.says("connected to the database").await;
            let started = Instant::now();
            assert_eq!(admin.metric("shiponce_database_up").await, Some(1.0));
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
        run.note(
            &format!("a million of {kind}: a scrape, ms"),
            percentile(&mut times, 50),
        );
        shop.sql(&format!("truncate shiponce.{table}")).await;
    }
    close(shop).await;
}
