//! One scenario from start to finish: prepare the orders, play the events, and judge the result.
//!
//! Each round rewrites the script's ids, so that neither rounds nor drills meet each other's orders.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use shiponce_postgres::Database;
use tokio::time::{Instant, sleep};
use url::Url;

use crate::{
    checks::{Checks, Expected},
    expectation::Expectation,
    scenario::Scenario,
    script::{Event, Script},
    sender::{self, Sender},
};

/// A handler may go on working after it has answered, so even a clean state is given this long to spoil.
const LEAST_SETTLING: Duration = Duration::from_secs(1);

pub struct Options {
    /// The handler. With no path, each endpoint's is added.
    pub target: Url,
    /// How long the first attempt hangs in [`Scenario::Stalled`].
    pub stall: Duration,
    /// How long a check may take to come right.
    pub settle: Duration,
    /// Send the ids as they are, to a handler that already has those orders.
    pub keeps_ids: bool,
    /// Decides the order of [`Scenario::Shuffled`].
    pub seed: u64,
}

pub struct Drill<'a> {
    database: &'a Database,
    script: Script<'a>,
    checks: Checks,
    sender: Sender,
    options: Options,
}

/// A scenario whose orders have been created.
pub struct Round<'a> {
    drill: &'a Drill<'a>,
    scenario: Scenario,
    events: Vec<Event<'a>>,
    expected: Expected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[derive(strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckStatus {
    Pass,
    #[serde(rename = "FAIL")]
    #[strum(serialize = "FAIL")]
    Fail,
}

/// How one check came out in one scenario.
#[derive(Debug, Serialize)]
pub struct CheckResult {
    pub scenario: Scenario,
    pub check: String,
    #[serde(rename = "result")]
    pub status: CheckStatus,
    pub failures: Vec<String>,
}

impl<'a> Drill<'a> {
    pub fn new(
        database: &'a Database,
        script: Script<'a>,
        checks: Checks,
        options: Options,
    ) -> Self {
        Self {
            database,
            script,
            checks,
            sender: Sender::new(options.target.clone(), options.stall),
            options,
        }
    }

    /// Resets the handler's state and creates the scenario's orders.
    pub async fn prepare(&self, scenario: Scenario) -> Result<Round<'_>> {
        let events = self.events()?;
        let lines: Vec<_> = events.iter().filter_map(Event::payment_line).collect();
        let expectation = Expectation::of(&lines);
        ensure!(
            !expectation.orders.is_empty(),
            "no event reads as a payment for an order, so nothing could be judged; \
             check `livemode` and `reference_key` in the settings"
        );
        self.checks
            .reset(self.database)
            .await
            .context("`reset` failed")?;
        for order in &expectation.orders {
            self.checks
                .create(self.database, order)
                .await
                .with_context(|| format!("cannot create order {}", order.reference))?;
        }
        Ok(Round {
            drill: self,
            scenario,
            events: sender::delivery_order(scenario, events, self.options.seed),
            expected: expectation.expected,
        })
    }

    fn events(&self) -> Result<Vec<Event<'a>>> {
        let captured = &self.script.events;
        if self.options.keeps_ids {
            return Ok(captured.clone());
        }
        let tag = rand::random_range(100_000..1_000_000);
        captured
            .iter()
            .map(|event| event.with_fresh_ids(tag))
            .collect()
    }
}

impl Round<'_> {
    /// How often [`Round::play`] calls `on_event`, unless the handler's refusals end it early.
    pub fn event_count(&self) -> usize {
        self.events.len()
    }

    pub async fn play(&self, on_event: impl Fn()) -> CheckResult {
        let sender = &self.drill.sender;
        let refusals = sender.play(self.scenario, &self.events, on_event).await;
        self.result_of("every event is accepted in the end", refusals)
    }

    /// Runs the checks until all pass at once, or the time to settle is up.
    pub async fn judge(&self) -> Result<Vec<CheckResult>> {
        let started = Instant::now();
        loop {
            sleep(LEAST_SETTLING).await;
            let results = self.run_checks().await?;
            let all_pass = results
                .iter()
                .all(|result| result.status == CheckStatus::Pass);
            if all_pass || started.elapsed() >= self.drill.options.settle {
                return Ok(results);
            }
        }
    }

    async fn run_checks(&self) -> Result<Vec<CheckResult>> {
        let mut results = Vec::new();
        for check in &self.drill.checks.checks {
            let failures = check
                .failures(self.drill.database, &self.expected)
                .await
                .with_context(|| format!("the check {:?}", check.name))?;
            results.push(self.result_of(&check.name, failures));
        }
        Ok(results)
    }

    fn result_of(&self, check: &str, failures: Vec<String>) -> CheckResult {
        let status = if failures.is_empty() {
            CheckStatus::Pass
        } else {
            CheckStatus::Fail
        };
        CheckResult {
            scenario: self.scenario,
            check: check.to_owned(),
            status,
            failures,
        }
    }
}
