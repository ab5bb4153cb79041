//! What `doctor` finds after a move or in the middle of an upgrade.

use crate::prelude::*;

async fn findings(shop: &Shop, check: &str) -> Vec<Value> {
    let mut all: Vec<Value> = serde_json::from_str(&shop.cli("doctor --json").await.out).unwrap();
    all.retain(|found| found["check"] == check);
    all
}

#[tokio::test]
async fn a_sequence_that_is_behind_is_named_with_the_statement_that_mends_it() {
    let (mut shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    receiver.send(Stripe, Captured, "o").await;
    use_role(&mut shop, "service").await;
    assert_eq!(findings(&shop, "sequences").await[0]["level"], "ok");

    shop.sql(
        "alter table shiponce.messages alter id restart;
         alter table shiponce.webhook_deliveries alter id restart",
    )
    .await;
    let behind = findings(&shop, "sequences").await;
    assert_eq!(behind.len(), 2, "{behind:#?}");
    for (found, table) in behind.iter().zip(["messages", "webhook_deliveries"]) {
        assert_eq!(found["level"], "fail");
        assert!(found["finding"].as_str().unwrap().contains(table));
        let remedy = found["remedy"].as_str().unwrap();
        shop.sql(remedy.split_once(": ").unwrap().1).await;
    }
    assert_eq!(findings(&shop, "sequences").await[0]["level"], "ok");
}

#[tokio::test]
async fn an_index_that_migrate_has_not_built_is_named() {
    let shop = Shop::open().await;
    shop.sql("drop index shiponce.refunds_unfolded").await;
    let found = findings(&shop, "schema").await;
    assert_eq!(
        found[1]["finding"],
        "the index refunds_unfolded is not built"
    );
}
