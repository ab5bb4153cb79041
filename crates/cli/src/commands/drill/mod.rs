//! `shiponce drill`

mod scenario;
mod script;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context as _, Result, ensure};
use serde::Serialize;
use shiponce_store::{
    Database,
    operator::drill::{Checks, Expected},
};
use tokio::time::{Instant, sleep};
use url::Url;

use self::{
    scenario::{Scenario, Sender},
    script::Script,
};
use crate::{arguments::word, client, context::Context, output, settings::read_toml};

/// A handler may go on working after it has answered, so even a clean state is given this long to spoil.
const LEAST_SETTLING: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(after_help = "\
Use it on staging only: it creates orders and pays them. It signs with the secrets in --config, and
runs its checks on DATABASE_URL. Each scenario gets fresh ids, so a drill can be run again.

Examples:
  shiponce drill week.jsonl --config staging.toml --target http://127.0.0.1:8080
  shiponce drill week.jsonl --config staging.toml --target http://127.0.0.1:3000/hook --checks shop.toml")]
pub struct Drill {
    /// What `capture export` wrote
    file: PathBuf,
    /// The handler. With no path, each endpoint's is added
    #[arg(long, value_parser = client::url, value_name = "URL")]
    target: Url,
    /// SQL that judges a handler of your own [default: the checks for shiponce]
    #[arg(long, value_name = "FILE")]
    checks: Option<PathBuf>,
    /// Only this scenario; may be repeated
    #[arg(long, value_parser = word(Scenario::ALL, Scenario::as_str))]
    scenario: Vec<Scenario>,
    /// How long the first attempt hangs in `stalled`
    #[arg(long, default_value = "30s", value_parser = humantime::parse_duration, value_name = "DURATION")]
    stall: Duration,
    /// How long a check may take to come right
    #[arg(long, default_value = "10s", value_parser = humantime::parse_duration, value_name = "DURATION")]
    settle: Duration,
    /// Send the ids as they are, to a handler that already has those orders
    #[arg(long)]
    keep_ids: bool,
    /// Repeat an earlier run's shuffle
    #[arg(long)]
    seed: Option<u64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Mark {
    scenario: Scenario,
    check: String,
    result: &'static str,
    failures: Vec<String>,
}

impl Mark {
    fn new(scenario: Scenario, check: &str, failures: Vec<String>) -> Self {
        Self {
            scenario,
            check: check.to_owned(),
            result: if failures.is_empty() { "pass" } else { "FAIL" },
            failures,
        }
    }
}

impl Drill {
    pub async fn run(self, context: &Context) -> Result<()> {
        let endpoints = context.settings()?.endpoints()?;
        let captured = Script::read(&self.file, &endpoints)?;
        let checks = self
            .checks
            .as_deref()
            .map_or_else(|| Ok(Checks::for_shiponce()), read_toml)?;
        ensure!(
            !checks.checks.is_empty(),
            "the checks file has no [[check]]"
        );
        let (database, seed) = (
            context.database()?,
            self.seed.unwrap_or_else(|| rand::random::<u32>().into()),
        );
        let sender = Sender::new(self.target.clone(), self.stall, seed)?;
        eprintln!("{} events, seed {seed}", captured.events.len());

        let mut marks = Vec::new();
        for &scenario in if self.scenario.is_empty() {
            Scenario::ALL
        } else {
            &self.scenario
        } {
            eprintln!("{scenario}: {}", scenario.meaning());
            let script = if self.keep_ids {
                captured.clone()
            } else {
                captured.with_fresh_ids(rand::random_range(100_000..1_000_000))
            };
            let (orders, expected) = script.orders();
            ensure!(
                !orders.is_empty(),
                "no event reads as a payment for an order, so nothing could be judged; \
                 check `livemode` and `reference_key` in the settings"
            );
            checks.reset(database).await.context("`reset` failed")?;
            for order in &orders {
                checks
                    .create(database, order)
                    .await
                    .with_context(|| format!("cannot create order {}", order.reference))?;
            }
            marks.push(Mark::new(
                scenario,
                "every event is accepted in the end",
                sender.play(scenario, &script).await?,
            ));
            marks.extend(self.judge(database, scenario, &checks, &expected).await?);
        }

        if self.json {
            output::json(&marks)
        } else {
            output::records(&["scenario", "check", "result", "failures"], &marks)
        }?;
        let failed = marks
            .iter()
            .filter(|mark| !mark.failures.is_empty())
            .count();
        ensure!(failed == 0, "{failed} of {} checks failed", marks.len());
        Ok(())
    }

    async fn judge(
        &self,
        database: &Database,
        scenario: Scenario,
        checks: &Checks,
        expected: &Expected,
    ) -> Result<Vec<Mark>> {
        let started = Instant::now();
        loop {
            sleep(LEAST_SETTLING).await;
            let mut marks = Vec::new();
            for check in &checks.checks {
                let failures = check
                    .failures(database, expected)
                    .await
                    .with_context(|| format!("the check {:?}", check.name))?;
                marks.push(Mark::new(scenario, &check.name, failures));
            }
            if marks.iter().all(|mark| mark.failures.is_empty()) || started.elapsed() >= self.settle
            {
                return Ok(marks);
            }
        }
    }
}
