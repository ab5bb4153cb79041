//! Many merchants: endpoints that change while it runs, tokens, and erasure.

mod erasing;
mod reloading;
mod routes;
mod stored;
mod tokens;

use shiponce_tests::visitor::Visitor;

use crate::prelude::*;

/// `flags` are those of `tokens create`, after the name.
async fn token(shop: &Shop, name: &str, flags: &str) -> String {
    let printed = shop
        .cli(&format!("tokens create {name} {flags}"))
        .await
        .ok();
    assert_eq!(printed.lines().count(), 1);
    printed.trim().to_owned()
}

async fn register_for(shop: &Shop, tenant: &str, reference: &str) {
    shop.sql(&format!(
        "select shiponce.register_order('{reference}', 50000, 'INR', tenant => '{tenant}')"
    ))
    .await;
}

/// Waits until the webhook is answered so.
async fn until_answered(
    receiver: &Server,
    webhook: &shiponce_tests::gateway::Webhook,
    secret: &str,
    status: u16,
) {
    wait::until_eq("the answer", status, async || {
        receiver.post(&webhook.signed_with(secret, 0)).await.status
    })
    .await;
}
