//! What `migrate` does beside live traffic: giving way, building indexes, and filling old rows.

use crate::prelude::*;

const VALID: &str = "select indisvalid from pg_index
    where indexrelid = to_regclass('shiponce.payments_with_money')";
const LONG_TRANSACTION: &str = "set application_name = 'nightly report';
    begin isolation level repeatable read; select count(*) from pg_class";

/// A shop whose `payments` is too large for a plain build, and lacks two indexes.
async fn large_shop() -> Shop {
    let shop = Shop::open().await;
    shop.sql(
        "drop index shiponce.payments_with_money, shiponce.payments_by_invoice;
         insert into shiponce.payments (tenant, gateway, payment_id, updated_at)
         select 'default', 'stripe', repeat('x', 200) || n, now() from generate_series(1, 20000) n",
    )
    .await;
    shop
}

/// Orders as the migration leaves those of 0.1.0: covered, with no `paid_minor`.
async fn add_unfilled_orders(shop: &Shop, count: u32) {
    shop.sql(&format!(
        "select count(shiponce.import_order(lpad(n::text, 4, '0'), 700, 'INR', 'stripe', 'pi_' || n, now()))
         from generate_series(1, {count}) n;
         update shiponce.orders set paid_minor = 0;
         update shiponce.backfills set is_done = false, last_key = ''"
    ))
    .await;
}

#[tokio::test]
async fn a_new_install_waits_for_no_open_transaction() {
    let shop = Shop::unmigrated(&from_runner("DATABASE_URL"), "").await;
    let mut report = shop.session().await;
    report.sql(LONG_TRANSACTION).await;
    shop.cli("migrate").await.ok();
    assert_eq!(shop.sql(VALID).await, "t");
}

#[tokio::test]
async fn a_build_lets_payments_through_names_what_it_waits_for_and_is_finished_later() {
    let shop = large_shop().await;
    let receiver = shop.receiver().await;
    let mut report = shop.session().await;
    report.sql(LONG_TRANSACTION).await;

    let gave_up = shop.cli("migrate --wait 2s").await;
    gave_up.fails_saying("again to build the index payments_by_invoice");
    gave_up.fails_saying("nightly report");
    let invalid = "select count(*) from pg_index where not indisvalid";
    assert_eq!(shop.sql(invalid).await, "1");

    let mut migrate = Process::spawn(shop.command(&["migrate", "--wait", "5m"]));
    migrate.says("nightly report").await;
    shop.register("o").await;
    assert_eq!(receiver.send(Stripe, Captured, "o").await, "applied");
    report.sql("commit").await;
    assert_eq!(migrate.exit_code().await, Some(0));
    assert_eq!(shop.sql(invalid).await, "0");
    assert_eq!(shop.sql(VALID).await, "t");
}

#[tokio::test]
async fn three_at_once_through_pgbouncer_build_each_index_without_a_deadlock() {
    let mut shop = large_shop().await;
    add_unfilled_orders(&shop, 1200).await;
    let _pgbouncer = use_pgbouncer(&mut shop, 4).await;

    for ran in join_all((0..3).map(|_| shop.cli("migrate --wait 1m"))).await {
        assert!(!ran.err.contains("deadlock"), "{}", ran.err);
        ran.ok();
    }
    assert_eq!(shop.sql(VALID).await, "t");
    let paid = "select distinct paid_minor from shiponce.orders";
    assert_eq!(shop.sql(paid).await, "700");
}

#[tokio::test]
async fn migrate_gives_way_to_a_shop_that_takes_its_locks_in_another_order() {
    let shop = Shop::open().await;
    shop.sql("drop index shiponce.payments_by_invoice, shiponce.orders_with_unshipped_parts")
        .await;
    let mut checkout = shop.session().await;
    checkout
        .sql("begin; select shiponce.register_order('new', 500, 'INR')")
        .await;
    let mut migrate = Process::spawn(shop.command(&["migrate", "--wait", "5m"]));
    // Returns while `migrate` holds `payments` and waits for `orders`.
    checkout
        .sql(
            "set local statement_timeout = '90s';
             do $$ begin
                 while not exists (select from pg_locks where relation = 'shiponce.orders'::regclass and not granted
                     and database = (select oid from pg_database where datname = current_database()))
                 loop perform pg_sleep(0.01); end loop;
             end $$;
             select shiponce.import_order('old', 500, 'INR', 'stripe', 'pi_old', now()); commit",
        )
        .await;
    assert_eq!(migrate.exit_code().await, Some(0));
    assert!(migrate.log().contains("lock timeout"), "{}", migrate.log());
    assert!(!migrate.log().contains("deadlock"), "{}", migrate.log());
}

#[tokio::test]
async fn the_backfill_resumes_spares_newer_values_and_triggers_and_runs_once() {
    let shop = Shop::open().await;
    add_unfilled_orders(&shop, 1200).await;
    shop.sql("update shiponce.orders set paid_minor = 9 where reference = '1100'")
        .await;
    let enqueue = "perform shiponce.enqueue('note', new.reference, '{}')";
    add_trigger(&shop, "after update on shiponce.orders", enqueue).await;
    let paid = "select paid_minor, count(*) from shiponce.orders group by 1 order by 1";

    let mut clerk = shop.session().await;
    clerk
        .sql("begin; select from shiponce.orders where reference = '0600' for update")
        .await;
    let stopped = shop.cli("migrate --wait 2s").await;
    stopped.fails_saying("again to fill in paid_minor");
    assert_eq!(shop.sql(paid).await, "0|699\n9|1\n700|500");
    clerk.sql("commit").await;

    shop.cli("migrate").await.ok();
    assert_eq!(shop.sql(paid).await, "9|1\n700|1199");
    shop.expect_outbox("").await;

    shop.sql("update shiponce.orders set paid_minor = 0 where reference = '1200'")
        .await;
    shop.expect_outbox("pending 1").await;
    shop.cli("migrate").await.ok();
    assert_eq!(shop.sql(paid).await, "0|1\n9|1\n700|1198");
}
