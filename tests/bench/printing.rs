//! The memory of the commands that go through much data.

use std::process::Stdio;

use shiponce_tests::{built, shop::Shop};

use crate::{baselines::close, figures::Run};

/// 500,000 events that were each accepted twice, and 100,000 more deliveries of the first.
const HISTORY: &str = "
    insert into shiponce.webhook_receipts (tenant, gateway, event_id, event_type, payment_id, fact, outcome, endpoint,
        mode, body, body_sha256)
    select 'default', 'stripe', 'evt_' || n, 'paid', 'pi_' || n / 2, 'captured', 'applied', 'stripe', 'shadow', '{}', ''
    from generate_series(1, 500000) n;
    insert into shiponce.webhook_deliveries (receipt_id, event_id, tenant, gateway, endpoint, mode, outcome, forward_status)
    select id, 'evt_' || id, 'default', 'stripe', 'stripe', 'shadow', 'duplicate', 200
    from (select case when n > 1000000 then 1 else 1 + n % 500000 end as id from generate_series(1, 1100000) n) ids;
    update shiponce.webhook_receipts set received_at = now() - interval '100 days' where id = 1;
    analyze";

pub async fn measure(run: &mut Run) {
    let shop = Shop::open().await;
    shop.sql(HISTORY).await;
    for line in [
        "report shadow --json",
        "prune --archive old",
        "archive search evt_1 --archive old --json",
    ] {
        let mut timed = shop.program("time".into());
        timed
            .args(["--format", "%M"])
            .arg(built("shiponce"))
            .args(line.split(' '));
        let ran = timed.stdout(Stdio::null()).output().unwrap();
        let kib: f64 = String::from_utf8_lossy(&ran.stderr)
            .lines()
            .last()
            .unwrap()
            .parse()
            .unwrap();
        run.note(&format!("printing: {line}, MiB"), kib / 1024.0);
    }
    close(shop).await;
}
