//! A process works only on the schema that it was built for.

use crate::prelude::*;

const NEWER: &str = "the schema is newer than this program";
const MIGRATE_AHEAD: &str =
    "insert into shiponce.migrations (version, description, success, checksum, execution_time)
                             values (999, 'a later release', true, '', 0)";

#[tokio::test]
async fn a_process_that_meets_a_newer_schema_takes_no_work_says_so_and_is_not_ready() {
    let shop = Shop::open().await;
    let old_handler = Mock::accepting().await;
    let shadow = Stripe.endpoint(&format!(
        "mode = 'shadow'\nforward_to = '{}'",
        old_handler.url
    ));
    shop.configure(&(Razorpay.endpoint("") + &shadow), &["#"]);
    let receiver = shop.receiver().await;
    let relay = shop.relay().await;
    let admin = shop.admin().await;
    shop.register("o").await;
    shop.register("free").await;

    shop.sql(MIGRATE_AHEAD).await;
    shop.enqueue(1, 1, "null").await;
    shop.sql("select shiponce.mark_paid('free', 'gift')").await;
    for gateway in [Razorpay, Stripe] {
        assert_eq!(receiver.send(gateway, Captured, "o").await, "503");
    }
    assert_eq!(admin.api("GET /v1/status", Value::Null).await.status, 503);
    for process in [&*receiver, &relay, &*admin] {
        let answer = process.ops("/readyz").await;
        assert_eq!(answer.status, 503);
        assert!(answer.text.contains(NEWER), "{}", answer.text);
    }
    receiver.says(NEWER).await;
    relay.says(NEWER).await;
    for line in ["migrate", "status", "orders cancel o"] {
        shop.cli(line).await.fails_saying(NEWER);
    }
    assert!(shop.cli("doctor").await.out.contains(NEWER));
    shop.expect_outbox("pending 1").await;
    assert_eq!(
        shop.sql("select count(*) from shiponce.webhook_receipts")
            .await,
        "0"
    );
    assert_eq!(old_handler.seen().len(), 0);

    shop.sql("delete from shiponce.migrations where version = 999")
        .await;
    assert_eq!(receiver.send(Razorpay, Captured, "o").await, "applied");
    shop.expect_outbox("published 3").await;
}

#[tokio::test]
async fn a_payment_that_waited_for_a_migration_is_not_committed_after_it() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    let mut migration = shop.session().await;
    migration
        .sql(&format!(
            "begin; lock table shiponce.webhook_receipts; {MIGRATE_AHEAD}"
        ))
        .await;
    let finishing = migration.sql(
        "set local statement_timeout = '30s';
         do $$ begin
             while not exists (select from pg_locks where not granted and mode = 'RowExclusiveLock'
                 and relation = 'shiponce.webhook_receipts'::regclass
                 and database = (select oid from pg_database where datname = current_database()))
             loop perform pg_sleep(0.002); end loop;
         end $$; commit",
    );
    let (outcome, _) = tokio::join!(receiver.send(Stripe, Captured, "o"), finishing);
    assert_eq!(outcome, "503");
    shop.expect_order("o", "payment_pending:").await;
}
