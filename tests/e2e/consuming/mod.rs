//! From published to done.

mod acknowledging;
mod dead_letters;
mod delivering;
mod examples;
mod reaching;

use crate::prelude::*;

/// A shop whose queue has these settings, and takes what `bind` matches.
async fn shop_with(bind: &str, settings: &str) -> Shop {
    let shop = Shop::open().await;
    shop.configure_queue(&Stripe.endpoint(""), &[bind], settings);
    shop
}

/// The value of one field in each item of a list.
async fn listed(shop: &Shop, line: &str, field: &str) -> Vec<String> {
    let list = shop.json(line).await;
    let items = list["items"].as_array().unwrap().iter();
    items
        .map(|item| item[field].as_str().unwrap_or("none").to_owned())
        .collect()
}

fn acknowledge(shop: &Shop, id: &str) -> String {
    format!(
        "select shiponce.acknowledge('{}', 'default:{id}')",
        shop.name
    )
}
