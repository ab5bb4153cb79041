//! The SQL functions: how `migrate` installs them, and the one rule that they share with the judge.

use crate::prelude::*;

const BODY: &str = "select prosrc from pg_proc where oid = 'shiponce.cancel_order'::regproc";

/// Gives `cancel_order` another body, as a release with this revision of the functions would.
async fn install_other_revision(shop: &Shop, revision: &str) {
    let revision = shop.sql(&format!("select {revision}")).await;
    shop.sql(&format!(
        "create or replace function shiponce.cancel_order(reference text, tenant text default 'default')
             returns text language sql as 'select ''other''';
         create or replace function shiponce.installed_revision() returns integer
             language sql as 'select {revision}'"
    ))
    .await;
}

#[tokio::test]
async fn migrate_replaces_older_functions_and_keeps_their_grants() {
    let shop = Shop::open().await;
    let current = shop.sql(BODY).await;
    install_other_revision(&shop, "shiponce.installed_revision() - 1").await;
    shop.sql("grant execute on function shiponce.cancel_order to pg_monitor")
        .await;
    let grants = "select proacl from pg_proc where oid = 'shiponce.cancel_order'::regproc";
    let before = shop.sql(grants).await;
    assert!(
        shop.cli("doctor")
            .await
            .out
            .contains("run `shiponce migrate`")
    );

    shop.cli("migrate").await.ok();
    assert_eq!(shop.sql(BODY).await, current);
    assert_eq!(shop.sql(grants).await, before);
}

#[tokio::test]
async fn migrate_leaves_newer_functions_alone() {
    let shop = Shop::open().await;
    install_other_revision(&shop, "shiponce.installed_revision() + 1").await;
    shop.cli("migrate")
        .await
        .fails_saying("the schema is newer");
    assert_eq!(shop.sql(BODY).await, "select 'other'");
}

#[tokio::test]
async fn the_judge_agrees_with_the_status_that_an_import_gives() {
    let (shop, _receiver) = shop_with_receiver().await;
    shop.sql(
        "select shiponce.import_order(n::text, amount, 'INR', 'stripe', 'pi_' || n, now(), refunded)
         from (values (1, 500, 0), (2, 500, 1), (3, 500, 499), (4, 500, 500), (5, 0, 0)) v(n, amount, refunded)",
    )
    .await;
    let orders = "select status, refunded_minor from shiponce.orders order by reference";
    let imported = shop.sql(orders).await;
    assert_eq!(
        imported,
        "paid|0\npartially_refunded|1\npartially_refunded|499\nrefunded|500\npaid|0"
    );
    shop.sql("insert into shiponce.orders_to_judge (tenant, reference) select tenant, reference from shiponce.orders")
        .await;
    shop.expect("select count(*) from shiponce.orders_to_judge", "0")
        .await;
    assert_eq!(shop.sql(orders).await, imported);
    shop.expect_outbox("").await;
}

#[tokio::test]
async fn an_import_silences_earlier_refunds_however_long_their_ids() {
    let (shop, receiver) = shop_with_receiver().await;
    let early = Event {
        case: "r".repeat(128),
        ..Stripe.event(RefundFailed, "old").of(100)
    };
    assert_eq!(receiver.deliver(&early.webhook()).await, "waiting");
    // As at an endpoint with an old handler, where a refund claims no payment.
    shop.sql(
        "update shiponce.payments set handled_by = null;
         select shiponce.import_order('old', 50000, 'INR', 'stripe', 'pi_old', now())",
    )
    .await;
    shop.expect("select outcome from shiponce.webhook_receipts", "applied")
        .await;
    receiver.send(Stripe, DisputeOpened, "old").await;
    shop.expect_order("old", "paid: dispute.opened").await;
}
