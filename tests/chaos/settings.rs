//! Settings that change under the running processes. No webhook may be refused because of it.

use serde_json::{Value, json};
use shiponce_tests::{
    gateway::{Gateway, SECRET},
    shop::Shop,
    wait,
};

use crate::world::World;

/// Its endpoint is kept in the database, and the others are in the file.
pub const STORED: Gateway = Gateway::Vyapar;

/// The gateway's own secret, beside one that changes.
fn keys(luck: u64) -> Value {
    json!({ "gateway": STORED.name(), "secrets": [format!("spare-{luck}"), SECRET] })
}

pub async fn store_endpoint(shop: &Shop) {
    shop.write("stored.json", keys(0).to_string());
    shop.cli(&format!(
        "endpoints put default/{} --file stored.json",
        STORED.name()
    ))
    .await
    .ok();
}

/// Through the admin's API. The admin is killed at about the moment of the first try.
pub async fn rotate_secret(world: &mut World, luck: u64) {
    let line = format!("PUT /v1/endpoints/default/{}", STORED.name());
    let cut_short = std::time::Duration::from_millis(luck % 30);
    let _ = tokio::time::timeout(cut_short, world.admin.api(&line, keys(luck))).await;
    assert!(world.admin.process.is_running(), "the admin died by itself");
    world.admin.process.restart();
    wait::until_eq("the new secret is stored", 200, async || {
        world.admin.api(&line, keys(luck)).await.status
    })
    .await;
}

/// Adds an endpoint to the file, which every process then reads again.
pub fn change_file(shop: &Shop, luck: u64) {
    let more = Gateway::Standard.endpoint(&format!("tenant = 'spare-{luck}'"));
    shop.write("next.toml", more + &shop.read("shiponce.toml"));
    std::fs::rename(shop.path("next.toml"), shop.path("shiponce.toml")).unwrap();
}
