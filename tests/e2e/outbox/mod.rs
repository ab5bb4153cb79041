//! The outbox for the shop's own messages: `enqueue`, `enqueue_many` and `publish`, and how it is stored.

mod enqueue;
mod publish;
mod routes;
mod upgrade;

use crate::prelude::*;

/// A shop with no endpoint, whose relays may publish to these exchanges.
async fn shop_publishing_to(exchanges: impl FnOnce(&Shop) -> Vec<String>) -> Shop {
    let shop = Shop::open().await;
    shop.configure("", &["#"]);
    let settings = format!(
        "{}publish_to = {:?}",
        shop.read("shiponce.toml"),
        exchanges(&shop)
    );
    shop.write("shiponce.toml", settings);
    shop
}

/// A message's headers, as `name=Type(value)`.
fn headers(message: &Message) -> Vec<String> {
    let table = message
        .properties
        .headers()
        .iter()
        .flat_map(|table| table.inner());
    let own = table.filter(|(name, _)| !name.as_str().starts_with("x-delivery"));
    own.map(|(name, value)| match value.as_long_string() {
        Some(text) => format!("{name}={text}"),
        None => format!("{name}={value:?}"),
    })
    .collect()
}

/// Checks that each call is refused with these words, and that nothing is written.
async fn assert_refused(shop: &Shop, calls: &[(&str, &str)]) {
    for (call, words) in calls {
        let error = shop.sql_error(&format!("select shiponce.{call}")).await;
        assert!(
            error.contains("shiponce: ") && error.contains(words),
            "{call}: {error}"
        );
    }
    let written = "select (select count(*) from shiponce.messages) + (select count(*) from shiponce.ordering_keys)";
    assert_eq!(shop.sql(written).await, "0");
}
