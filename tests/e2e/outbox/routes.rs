//! Many routes: none is starved, and a row costs about what it does on one.

use shiponce_tests::broker::table;

use crate::prelude::*;

const ROUTES: u32 = 10_010;

async fn write_to_routes(shop: &Shop, rows: u32, routes: u32) {
    shop.sql(&format!(
        "select shiponce.enqueue_many(jsonb_agg(jsonb_build_object(
             'event_type', 'mail.' || n % {routes}, 'dedupe_key', n::text, 'payload', n)))
         from generate_series(1, {rows}) n"
    ))
    .await;
}

#[tokio::test]
async fn parked_routes_stop_no_payment_log_little_and_flow_once_the_settings_bind_them() {
    let shop = Shop::open().await;
    shop.configure(&Stripe.endpoint(""), &["*.order.paid"]);
    write_to_routes(&shop, ROUTES, ROUTES).await;
    let (receiver, relay) = (shop.receiver().await, shop.relay().await);
    shop.expect(
        "select count(*) from shiponce.unsent_messages where place < 0",
        &ROUTES.to_string(),
    )
    .await;
    shop.register("o").await;
    receiver.send(Stripe, Captured, "o").await;
    shop.expect_outbox(&format!("pending {ROUTES}, published 1"))
        .await;
    let lines = relay.log().matches("will try again").count();
    assert!((1..100).contains(&lines), "{lines} lines");

    drop(relay);
    shop.broker()
        .await
        .declare(
            &shop.name,
            &format!("{}.mail", shop.name),
            "*.mail.*",
            table(&[]),
        )
        .await;
    let _relay = shop.relay().await;
    shop.expect_outbox(&format!("published {}", ROUTES + 1))
        .await;
}

#[tokio::test]
async fn a_row_costs_about_as_many_buffers_on_a_route_of_its_own() {
    let buffers = [1, 3000].map(async |routes| {
        let shop = Shop::open().await;
        write_to_routes(&shop, 3000, routes).await;
        shop.sql("select pg_stat_force_next_flush()").await;
        shop.sql("select pg_stat_reset()").await;
        let mut relay = shop.relay().await;
        let broker = shop.broker().await;
        wait::until_eq("the queue", Some(3000), async || broker.depth(&shop.name).await).await;
        relay.terminate().await;
        shop.expect("select n_tup_ins from pg_stat_user_tables where relname = 'settled_messages'", "3000").await;
        let read = "select sum(heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read) from pg_statio_user_tables
                    where relname like '%messages'";
        shop.sql(read).await.parse::<u64>().unwrap()
    });
    let buffers = join_all(buffers).await;
    assert!(buffers[1] < 3 * buffers[0], "{buffers:?}");
}
