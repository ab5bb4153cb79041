//! The gateways' read APIs in a run. They know of every payment, whether or not its webhooks come.

use std::time::Duration;

use chrono::Utc;
use futures_util::future::join_all;
use shiponce_tests::{
    gateway::{Gateway, Webhook},
    read_api::{ReadApi, Trouble},
    shop::Shop,
    sql::try_sql,
    wait,
};
use tokio::time::{Instant, sleep};

use crate::settings::STORED;

/// A pass reads every payment of the run so far.
const LAST_PASS_DEADLINE: Duration = Duration::from_secs(1800);

pub struct Gateways(Vec<ReadApi>);

impl Gateways {
    pub async fn start() -> Self {
        Self(join_all(Gateway::WITH_API.map(ReadApi::start)).await)
    }

    /// The `[[endpoint]]` of every gateway but the stored one.
    pub fn settings(&self, every: &str) -> String {
        let pace = format!("every = '{every}', max_per_minute = 6000");
        let api = |gateway| self.0.iter().find(|api| api.gateway == gateway);
        let endpoint = |gateway: Gateway| {
            gateway.endpoint(
                &api(gateway)
                    .map(|api| api.setting(&pace))
                    .unwrap_or_default(),
            )
        };
        Gateway::ALL
            .into_iter()
            .filter(|gateway| *gateway != STORED)
            .map(endpoint)
            .collect()
    }

    /// All of one order's events at once, so that no reader sees only some.
    pub fn happen(&self, events: &[Webhook]) {
        for api in &self.0 {
            let mut state = api.state();
            for event in events.iter().filter(|event| event.gateway == api.gateway) {
                state.note(event, Utc::now().timestamp());
            }
            state.requests.clear();
        }
    }

    pub fn set(&self, trouble: &Trouble) {
        for api in &self.0 {
            let mut state = api.state();
            state.trouble = trouble.clone();
            state.stalled = 0;
        }
    }

    /// Returns once a reconciler is waiting for a page.
    pub async fn stall_a_page(&self) {
        self.set(&Trouble::Stalled);
        wait::until("a reconciler asks for a page", async || {
            self.0
                .iter()
                .any(|api| api.gateway != Gateway::Phonepe && api.state().stalled > 0)
        })
        .await;
    }

    /// Waits for a whole pass that begins now.
    pub async fn await_pass(&self, shop: &Shop) {
        self.set(&Trouble::None);
        let query = format!(
            "select count(*) from shiponce.reconciliations where read_until > '{}'::timestamptz + '1 s'",
            Utc::now().to_rfc3339()
        );
        let started = Instant::now();
        while try_sql(&shop.database_url, &query).await.ok() != Some(self.0.len().to_string()) {
            assert!(
                started.elapsed() < LAST_PASS_DEADLINE,
                "the reconcilers finish no pass"
            );
            sleep(Duration::from_millis(500)).await;
        }
        // PhonePe lists nothing, and reconcilers no longer ask about orders as old as these.
        let mut ask = tokio::process::Command::from(shop.command(&[
            "reconcile",
            "phonepe",
            "--since",
            "61d",
        ]));
        let asked = tokio::time::timeout(LAST_PASS_DEADLINE, ask.kill_on_drop(true).output())
            .await
            .unwrap()
            .unwrap();
        assert!(asked.status.success(), "{asked:?}");
    }
}
