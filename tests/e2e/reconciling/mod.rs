//! Payments whose webhook never came: found by asking the gateway, or in its export.

mod answers;
mod checks;
mod dashboards;
mod exports;
mod limits;
mod month_end;
mod old_handler;
mod passes;
mod plans;
mod set_aside;
mod trouble;

use shiponce_tests::read_api::ReadApi;

use crate::prelude::*;

const DAY: i64 = 24 * 3600;
/// The tests' own pace, and limits that they do not reach.
const EAGER: &str = "every = '300ms', max_per_minute = 6000";
/// One pass at the start, and no other.
const IDLE: &str = "every = '1h', max_per_minute = 6000";

/// A shop that was installed 20 days ago.
async fn old_shop() -> Shop {
    let shop = Shop::open().await;
    shop.sql("update shiponce.migrations set installed_on = now() - interval '20 days'")
        .await;
    shop
}

/// Starts a simulator of each gateway, and has the shop's settings name them.
async fn simulate(shop: &Shop, gateways: &[Gateway], pace: &str) -> Vec<ReadApi> {
    let apis = join_all(gateways.iter().map(|gateway| ReadApi::start(*gateway))).await;
    let endpoints: String = apis
        .iter()
        .map(|api| api.gateway.endpoint(&api.setting(pace)))
        .collect();
    shop.configure(&endpoints, &["#"]);
    apis
}

/// Waits until every endpoint has had a whole pass that began after this call.
async fn await_pass(shop: &Shop, endpoints: usize) {
    let now = shop.sql("select now() + interval '1 second'").await;
    let query = format!("select count(*) from shiponce.reconciliations where read_until > '{now}'");
    shop.expect(&query, &endpoints.to_string()).await;
}

async fn sources(shop: &Shop) -> String {
    let all = shop
        .sql("select source from shiponce.webhook_receipts")
        .await;
    tally(all.lines().map(str::to_owned))
}
