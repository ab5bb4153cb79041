//! PhonePe's header is a constant, and its API lists nothing.

use shiponce_tests::{
    gateway::{Kind, Webhook},
    read_api::ReadApi,
};

use super::assert_kept_nowhere;
use crate::prelude::*;

/// As with no `reference_key`, the reference is the order's id at PhonePe.
fn webhook(kind: Kind, reference: &str) -> Webhook {
    Event {
        payment: reference.to_owned(),
        ..Phonepe.event(kind, reference)
    }
    .webhook()
}

async fn shop_with_api(pace: &str) -> (Shop, ReadApi) {
    let (shop, api) = (Shop::open().await, ReadApi::start(Phonepe).await);
    shop.configure(
        &Phonepe
            .endpoint(&api.setting(pace))
            .replace("reference_key", "#"),
        &["#"],
    );
    (shop, api)
}

#[tokio::test]
async fn its_header_is_kept_nowhere_and_only_the_state_pays() {
    let (mut shop, _api) = shop_with_api("").await;
    shop.env.push(("RUST_LOG", "debug".to_owned()));
    let receiver = shop.receiver().await;
    shop.register("o").await;
    let [pending, paid] = [Pending, Captured].map(|kind| webhook(kind, "o").signed());
    assert!(String::from_utf8_lossy(&pending.body).contains("order.completed"));
    receiver.post(&pending).await;
    shop.expect_order("o", "payment_pending:").await;
    assert_eq!(receiver.post(&paid).await.outcome(), "applied");
    shop.expect_order("o", "paid: order.paid").await;
    assert_kept_nowhere(&shop, &receiver, &[&paid.headers[0].1, SECRET]).await;
}

#[tokio::test]
async fn the_reconciler_asks_about_open_orders_and_pending_refunds() {
    let (shop, api) = shop_with_api("every = '300ms', max_per_minute = 6000").await;
    let (receiver, _reconciler) = (shop.receiver().await, shop.reconciler().await);
    shop.register("o").await;
    api.happen(&webhook(Captured, "o"));
    shop.expect_order("o", "paid: order.paid").await;
    assert_eq!(receiver.deliver(&webhook(Captured, "o")).await, "no_change");

    receiver.deliver(&webhook(RefundPending, "o")).await;
    api.happen(&webhook(Refund, "o"));
    shop.expect_order("o", "refunded: order.paid refund.succeeded order.refunded")
        .await;
    assert!(api.count("/token") < api.count("/status"));
}

#[tokio::test]
async fn reconciling_a_window_asks_about_each_order_that_was_open() {
    let (shop, api) = shop_with_api("max_per_minute = 6000").await;
    for order in ["lost", "waiting", "abandoned", "a/b"] {
        shop.register(order).await;
    }
    api.happen(&webhook(Captured, "lost"));
    api.happen(&webhook(Pending, "waiting"));
    assert_eq!(
        shop.json("reconcile --since 1h").await["endpoints"][0]["found_count"],
        1
    );
    assert_eq!(
        shop.sql("select reference from shiponce.orders where is_shipped")
            .await,
        "lost"
    );
}

#[tokio::test]
async fn an_order_that_it_knows_by_another_id_is_not_called_unpaid() {
    let (shop, api) = (Shop::open().await, ReadApi::start(Phonepe).await);
    shop.configure(
        &Phonepe.endpoint(&api.setting("max_per_minute = 6000")),
        &["#"],
    );
    shop.register("o").await;
    let paid = Phonepe.event(Captured, "o");
    api.happen(&paid.webhook());
    let _processes = (shop.receiver().await, shop.reconciler().await);
    let admin = shop.admin().await;
    wait::until("the check says what is missing", async || {
        let checked = admin
            .api("POST /v1/orders/default/o/check?wait=1", Value::Null)
            .await;
        checked.text.contains("link that id")
    })
    .await;
    let said = shop.cli("reconcile --order o").await;
    assert!(
        said.out.contains("link that id"),
        "{}{}",
        said.out,
        said.err
    );
    assert_eq!(
        shop.json("reconcile --since 1h").await["endpoints"][0]["warning"],
        "PhonePe can be asked only by its own ids; open orders with no link to one: 1"
    );

    shop.sql(&format!(
        "select shiponce.link_order('o', 'phonepe', '{}')",
        paid.payment
    ))
    .await;
    shop.cli("reconcile --order o").await;
    shop.expect_order("o", "paid: order.paid").await;
}
