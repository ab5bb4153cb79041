//! Standing in front of an old handler.

mod forwarding;
mod switching;

use crate::prelude::*;

async fn shop_in(mode: &str, old: &Mock) -> Shop {
    let shop = Shop::open().await;
    let more = format!(
        "mode = '{mode}'\nforward_to = '{}'\nrelay_events = ['subscription.*']",
        old.url
    );
    shop.configure(
        &Gateway::ALL.map(|gateway| gateway.endpoint(&more)).concat(),
        &["#"],
    );
    shop
}
