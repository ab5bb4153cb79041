//! `shiponce drill`: plays a round for each scenario, and prints the results.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use shiponce_drill::{CheckResult, CheckStatus, Checks, Options, Scenario, Script};
use shiponce_endpoints::{Secrets, file::read_toml};
use strum::VariantArray;
use url::Url;

use crate::{arguments::word, client, context::Context, output};

#[derive(clap::Args)]
#[command(after_help = "\
Use it on staging only: it creates orders and pays them. It signs with the secrets in --config, and
runs its checks on DATABASE_URL. Each scenario gets fresh ids, so a drill can be run again.

Scenarios:
  sequence    each event twice, one copy after the other
  concurrent  two copies at once, which catches a handler that checks and then inserts
  changed     each event, and then the same id with other amounts
  shuffled    two copies of every event, in a random order
  stalled     half of a body, a whole retry, and then the rest of the first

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
    #[arg(long, value_parser = word::<Scenario>())]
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

impl Drill {
    pub async fn run(self, context: &Context) -> Result<()> {
        let endpoints = context.settings()?.endpoints.build(Secrets::Webhooks)?;
        let script = Script::read(&self.file, &endpoints)?;
        let checks = self.checks()?;
        let database = context.database()?;
        let options = Options {
            target: self.target.clone(),
            stall: self.stall,
            settle: self.settle,
            keeps_ids: self.keep_ids,
            seed: self.seed.unwrap_or_else(|| rand::random::<u32>().into()),
        };
        eprintln!("{} events, seed {}", script.event_count(), options.seed);

        let drill = shiponce_drill::Drill::new(database, script, checks, options);
        let mut results = Vec::new();
        for &scenario in self.scenarios() {
            eprintln!("{scenario}: {}", scenario.meaning());
            let round = drill.prepare(scenario).await?;
            let bar = output::progress(&format!("events of {}", round.event_count()));
            results.push(round.play(|| bar.inc(1)).await);
            bar.finish_and_clear();
            results.extend(round.judge().await?);
        }
        self.report(&results)
    }

    fn checks(&self) -> Result<Checks> {
        let Some(path) = &self.checks else {
            return Ok(Checks::for_shiponce());
        };
        let checks: Checks = read_toml(path)?;
        ensure!(
            !checks.checks.is_empty(),
            "the checks file has no [[check]]"
        );
        Ok(checks)
    }

    fn scenarios(&self) -> &[Scenario] {
        if self.scenario.is_empty() {
            Scenario::VARIANTS
        } else {
            &self.scenario
        }
    }

    fn report(&self, results: &[CheckResult]) -> Result<()> {
        if self.json {
            output::json(&results)?;
        } else {
            output::records(&["scenario", "check", "result", "failures"], results)?;
        }
        let failed = results
            .iter()
            .filter(|result| result.status == CheckStatus::Fail)
            .count();
        ensure!(failed == 0, "{failed} of {} checks failed", results.len());
        Ok(())
    }
}
