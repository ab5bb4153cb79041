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
    Checks, Scenario, Script,
    checks::Expected,
    expectation::Expectation,
    script::Event,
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
pub enum Grade {
    Pass,
    #[serde(rename = "FAIL")]
    #[strum(serialize = "FAIL")]
    Fail,
}

/// How one check came out in one scenario.
#[derive(Debug, Serialize)]
pub struct Mark {
    pub scenario: Scenario,
    pub check: String,
    pub result: Grade,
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
        let observations: Vec<_> = events.iter().filter_map(Event::observation).collect();
        let expectation = Expectation::of(&observations);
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
            events: sender::line_up(scenario, events, self.options.seed),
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

    pub async fn play(&self, on_event: impl Fn()) -> Mark {
        let sender = &self.drill.sender;
        let refusals = sender.play(self.scenario, &self.events, on_event).await;
        self.mark("every event is accepted in the end", refusals)
    }

    /// Runs the checks until all pass at once, or the time to settle is up.
    pub async fn judge(&self) -> Result<Vec<Mark>> {
        let started = Instant::now();
        loop {
            sleep(LEAST_SETTLING).await;
            let marks = self.run_checks().await?;
            let all_pass = marks.iter().all(|mark| mark.result == Grade::Pass);
            if all_pass || started.elapsed() >= self.drill.options.settle {
                return Ok(marks);
            }
        }
    }

    async fn run_checks(&self) -> Result<Vec<Mark>> {
        let mut marks = Vec::new();
        for check in &self.drill.checks.checks {
            let failures = check
                .failures(self.drill.database, &self.expected)
                .await
                .with_context(|| format!("the check {:?}", check.name))?;
            marks.push(self.mark(&check.name, failures));
        }
        Ok(marks)
    }

    fn mark(&self, check: &str, failures: Vec<String>) -> Mark {
        let result = if failures.is_empty() {
            Grade::Pass
        } else {
            Grade::Fail
        };
        Mark {
            scenario: self.scenario,
            check: check.to_owned(),
            result,
            failures,
        }
    }
}
