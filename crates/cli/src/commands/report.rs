//! `shiponce report`

use std::{io, time::Duration};

use anyhow::{Context as _, Result};
use chrono::Utc;
use http::Method;
use serde::{Serialize, de::DeserializeOwned};
use shiponce_operations::reports::{
    Period,
    compressed::CompressedList,
    duplicates::{self, DuplicatesReport},
    money::{self, MoneyReport},
    shadow::{self, ShadowReport},
    signature_failures::{self, METRIC, SignatureFailures},
    spreadsheet,
};
use shiponce_service::http_client::{self, Body};
use url::Url;

use super::orders::UNACCEPTED_FIELDS;
use crate::{
    arguments::{Range, Scope},
    client,
    context::Context,
    output,
};

const TRAFFIC: [&str; 6] = [
    "tenant",
    "endpoint",
    "deliveries",
    "duplicates",
    "duplicate_rate",
    "conflicts",
];
const EVENTS: [&str; 6] = [
    "tenant",
    "endpoint",
    "event_id",
    "event_type",
    "reference",
    "count",
];
/// How much of each of the shadow report's lists a person is shown.
const SHOWN: usize = 20;
/// A table is laid out in memory, so a long list is printed as several.
const ROWS_IN_A_TABLE: usize = 1000;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shiponce report money --month 2026-01
  shiponce report duplicates --month 2026-01 --csv > january.csv
  shiponce report shadow --since 7d --metrics receiver-1:9090 --metrics receiver-2:9090")]
pub struct Report {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Subcommand)]
enum Command {
    /// A month's captures, refunds and chargebacks by gateway and currency, and how the captures stand
    Money {
        /// In UTC [default: this month]
        #[arg(long, value_name = "YYYY-MM")]
        month: Option<String>,
        /// Print CSV
        #[arg(long, conflicts_with = "json")]
        csv: bool,
    },
    /// Duplicates by endpoint, and every event delivered more than five times
    Duplicates {
        /// In UTC [default: this month]
        #[arg(long, value_name = "YYYY-MM")]
        month: Option<String>,
        /// Print CSV
        #[arg(long, conflicts_with = "json")]
        csv: bool,
    },
    /// What shadow mode has seen, by default in the last week, and whether the next step looks safe
    Shadow {
        #[command(flatten)]
        range: Range,
        /// A receiver's --ops-listen address, for its signature failures. Repeat it for each replica
        #[arg(long, value_parser = client::url, value_name = "URL")]
        metrics: Vec<Url>,
    },
}

impl Report {
    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database()?;
        let scope = &self.scope;
        let bar = output::progress("counting");
        match self.command {
            Command::Money { month, csv } => {
                let report =
                    money::report(database, scope.owned_tenant(), month.as_deref()).await?;
                drop(bar);
                if csv {
                    Ok(report.write_csv(output::plain, io::stdout().lock())?)
                } else {
                    scope.print(&report, print_money)
                }
            }
            Command::Duplicates { month, csv } => {
                let report =
                    duplicates::report(database, scope.owned_tenant(), month.as_deref()).await?;
                drop(bar);
                if csv {
                    write_csv(&report)
                } else {
                    scope.print(&report, print_duplicates)
                }
            }
            Command::Shadow { range, metrics } => {
                let until = range.until.unwrap_or_else(Utc::now);
                let period = Period::ending(until, range.since, scope.owned_tenant());
                let failures = if metrics.is_empty() {
                    None
                } else {
                    Some(signature_failures(metrics, scope).await?)
                };
                let report = shadow::report(database, period, failures).await?;
                drop(bar);
                scope.print(&report, print_shadow)
            }
        }
    }
}

fn print_money(report: &MoneyReport) -> io::Result<()> {
    let month = report.period.since.format("%Y-%m");
    let (names, amounts) = money::HEADINGS.split_at(3);
    let (moved, fates) = amounts.split_at(5);
    output::line(format!("Money in {month}, by UTC and in minor units"))?;
    output::records(&[names, moved].concat(), &report.totals)?;
    output::section(
        "How those captures stand now",
        &[names, fates].concat(),
        &report.totals,
    )
}

fn print_duplicates(report: &DuplicatesReport) -> io::Result<()> {
    output::line(format!(
        "Deliveries in {}",
        report.period.since.format("%Y-%m")
    ))?;
    output::records(&TRAFFIC, &report.endpoints)?;
    output::lines("\nEvents delivered more than five times")?;
    let mut events = report.delivered_over_five_times.rows().peekable();
    loop {
        output::records(
            &EVENTS,
            &Vec::from_iter(events.by_ref().take(ROWS_IN_A_TABLE)),
        )?;
        if events.peek().is_none() {
            return Ok(());
        }
    }
}

fn write_csv(report: &DuplicatesReport) -> Result<()> {
    Ok(spreadsheet::write_csv(
        report,
        output::plain,
        io::stdout().lock(),
    )?)
}

/// They are never stored, so each receiver knows only its own since it started.
async fn signature_failures(receivers: Vec<Url>, scope: &Scope) -> Result<Vec<SignatureFailures>> {
    let http = client::new(Duration::from_secs(10));
    let mut all = Vec::new();
    for mut url in receivers {
        if url.path() == "/" {
            url.set_path("/metrics");
        }
        let answer = http
            .text(http_client::request(Method::GET, &url).body(Body::default()))
            .await
            .with_context(|| format!("cannot read {url}"))?;
        let counters = signature_failures::from_metrics(answer.body(), scope.tenant.as_ref())
            .with_context(|| format!("{url} has no {METRIC}; is it a receiver's --ops-listen?"))?;
        all.extend(counters);
    }
    Ok(all)
}

fn list<T: Clone + Serialize + DeserializeOwned>(
    title: &str,
    fields: &[&str],
    rows: &CompressedList<T>,
) -> io::Result<()> {
    let count = if rows.count() > SHOWN {
        format!(" ({SHOWN} of {}; --json has all)", rows.count())
    } else {
        String::new()
    };
    output::section(
        &format!("{title}{count}"),
        fields,
        &Vec::from_iter(rows.rows().take(SHOWN)),
    )
}

fn print_shadow(report: &ShadowReport) -> io::Result<()> {
    let since = report.period.since.format("%Y-%m-%d %H:%M");
    let until = report.period.until.format("%Y-%m-%d %H:%M");
    output::line(format!("Deliveries from {since} to {until} UTC"))?;
    output::records(&TRAFFIC, &report.endpoints)?;
    list(
        "Duplicates that the old handler accepted twice, which dedupe stops",
        &EVENTS,
        &report.accepted_twice,
    )?;
    let facts = [
        "tenant",
        "payment_id",
        "reference",
        "fact",
        "event_types",
        "event_ids",
    ];
    list(
        "Different events about one fact, which only enforce stops",
        &facts,
        &report.repeated_facts,
    )?;
    list(
        "Conflicts: one event id with different content",
        &EVENTS,
        &report.conflicts,
    )?;
    list("Events in error", &EVENTS, &report.errors)?;
    match &report.signature_failures {
        Some(failures) => output::section(
            "Signature failures since each receiver started",
            &["tenant", "endpoint", "cause", "count"],
            failures,
        )?,
        None => output::lines(
            "\nSignature failures\nunknown: name each receiver's --ops-listen address with --metrics",
        )?,
    }
    let payments = [
        "tenant",
        "gateway",
        "payment_id",
        "captured_minor",
        "currency",
    ];
    list(
        "Payments with no registered order, which enforce would leave waiting",
        &payments,
        &report.payments_without_order,
    )?;
    list(
        "Paid orders that the old handler has not accepted; see `orders take-over`",
        &UNACCEPTED_FIELDS,
        &report.unaccepted_orders,
    )?;
    let verdict = &report.verdict;
    let looks = if verdict.looks_safe {
        "looks safe"
    } else {
        "does not look safe yet"
    };
    output::lines(&format!("\nThe next step, {}, {looks}:", verdict.next_step))?;
    for reason in &verdict.reasons {
        output::line(format!("- {reason}"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use shiponce_operations::reports::CountedEvent;

    use super::*;

    #[test]
    fn an_id_cannot_drive_the_terminal_that_shows_the_csv() {
        let event = CountedEvent {
            tenant: "shop".parse().unwrap(),
            endpoint: "stripe".parse().unwrap(),
            event_id: "a\u{1b}[2J\n".parse().unwrap(),
            event_type: "\u{202e}é".parse().unwrap(),
            reference: None,
            count: 6,
        };
        let report = DuplicatesReport {
            period: Period::ending(Utc::now(), None, None),
            endpoints: Vec::new(),
            delivered_over_five_times: [event].into_iter().collect(),
        };
        let mut csv = Vec::new();
        spreadsheet::write_csv(&report, output::plain, &mut csv).unwrap();
        let csv = String::from_utf8(csv).unwrap();
        assert_eq!(
            csv.lines().nth(1),
            Some(r"event,shop,stripe,a\u{1b}[2J\n,\u{202e}é,,6,,,")
        );
    }
}
