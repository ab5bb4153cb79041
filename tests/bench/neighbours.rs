//! What one tenant's slow trigger costs another.

use std::time::Instant;

use shiponce_tests::{
    gateway::{Gateway::Stripe, Kind::Captured},
    shop::Shop,
};

use crate::{
    baselines::close,
    figures::{Run, percentile},
    load, receiver,
};

const PAYMENTS: usize = 400;
const RATE: f64 = 20.0;

fn payments(tenant: &str, prefix: &str, count: usize) -> Vec<Vec<u8>> {
    let endpoint = format!("{tenant}/stripe");
    let request = |number| {
        let webhook = Stripe.webhook(Captured, &format!("{prefix}{number}"));
        webhook.at(&endpoint).signed().to_http()
    };
    (0..count).map(request).collect()
}

async fn register(shop: &Shop, tenant: &str, prefix: &str, count: usize) {
    shop.sql(&format!(
        "select count(shiponce.register_order('{prefix}' || n, 50000, 'INR', tenant => '{tenant}'))
         from generate_series(0, {count} - 1) n"
    ))
    .await;
}

pub async fn measure(run: &mut Run) {
    let shop = Shop::open().await;
    shop.configure(
        &(Stripe.endpoint("tenant = 'a'") + &Stripe.endpoint("tenant = 'b'")),
        &["#"],
    );
    shop.sql(
        "create function linger() returns trigger language plpgsql as
             $$ begin perform pg_sleep(0.5); return new; end $$;
         create trigger linger after update on shiponce.orders
             for each row when (new.tenant = 'a') execute function linger()",
    )
    .await;
    let (receiver, address) = receiver::start(&shop).await;
    register(&shop, "a", "o", PAYMENTS).await;
    register(&shop, "b", "o", PAYMENTS).await;
    let pay =
        async |tenant| load::send(&address, &payments(tenant, "o", PAYMENTS), 64, Some(RATE)).await;
    let (_, mut answers) = tokio::join!(pay("a"), pay("b"));
    let applied = "select count(*) from shiponce.webhook_deliveries where tenant = 'b' and outcome = 'applied'";
    assert_eq!(shop.sql(applied).await, PAYMENTS.to_string());
    run.note(
        "neighbours: p99 beside a 500 ms trigger, ms",
        percentile(&mut answers.accepted, 99),
    );

    load::send(&address, &payments("a", "late", 5000), 32, Some(2000.0)).await;
    load::send(&address, &payments("b", "late", 1), 1, None).await;
    register(&shop, "a", "late", 5000).await;
    let started = Instant::now();
    register(&shop, "b", "late", 1).await;
    let status = "select status from shiponce.orders where tenant = 'b' and reference = 'late0'";
    shop.expect(status, "paid").await;
    run.note(
        "neighbours: a late order behind 5,000 slow ones, s",
        started.elapsed().as_secs_f64(),
    );
    drop(receiver);
    close(shop).await;
}
