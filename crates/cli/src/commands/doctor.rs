//! `shiponce doctor`. It gathers the settings , and prints the findings.

use std::{io, time::Duration};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, stream};
use shiponce_domain::Tenant;
use shiponce_operations::doctor::{self, Finding, Installation, Level, Messaging};
use shiponce_reconciler::Account;

use crate::{
    context::Context,
    output::{self, in_words},
    settings::{Reader, Settings},
};

const KEYS_AT_ONCE: usize = 8;

#[derive(clap::Args)]
#[command(after_help = "It exits non-zero if a check fails. A warning does not.")]
pub struct Doctor {
    /// Warn of a transaction that has been open this long
    #[arg(long, default_value = "60s", value_parser = humantime::parse_duration, value_name = "DURATION")]
    long_transaction: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub async fn run(self, context: &Context) -> Result<()> {
        let topology = context
            .settings()
            .and_then(|settings| settings.topology())
            .map_err(in_words);
        let messaging = topology.as_ref().ok().map(|topology| Messaging {
            topology,
            urls: context.broker_urls().map_err(in_words),
        });
        // A database that is down is a finding of its own.
        let settings = context
            .settings_with_stored()
            .await
            .or_else(|_| context.settings())
            .map_err(in_words);
        let mut endpoints = settings
            .clone()
            .and_then(|settings| endpoints(settings).map_err(in_words));
        if endpoints.is_ok()
            && let Err(problem) = &topology
        {
            endpoints = Err(problem.clone());
        }
        let readers = settings.ok().and_then(|settings| settings.readers().ok());
        let installation = Installation {
            endpoints,
            tenants: tenants(context),
            database: context.database().map_err(in_words),
            messaging,
        };
        let (mut findings, keys) = tokio::join!(
            Box::pin(doctor::examine(installation, self.long_transaction)),
            try_keys(readers.unwrap_or_default())
        );
        findings.extend(keys);

        if self.json {
            output::json(&findings)?;
        } else {
            print(&findings)?;
        }
        let failed = findings
            .iter()
            .filter(|finding| finding.level == Level::Fail)
            .count();
        ensure!(failed == 0, "checks that failed: {failed}");
        Ok(())
    }
}

async fn try_keys(mut readers: Vec<Reader>) -> Vec<Finding> {
    readers.retain(|reader| reader.table.api.is_some());
    let try_key = async |reader: &Reader| -> Result<()> {
        if let Some(access) = reader.access()? {
            Box::pin(Account::try_key(&reader.endpoint, &access)).await?;
        }
        Ok(())
    };
    let finding = async |reader: &Reader| match try_key(reader).await {
        Ok(()) => Finding::ok(
            "api key",
            format!("{}: the gateway takes it", reader.endpoint),
        ),
        Err(error) => Finding::fail(
            "api key",
            format!("{}: {error:#}", reader.endpoint),
            "mend that endpoint's `api`; until then its lost webhooks are not found",
        ),
    };
    stream::iter(&readers)
        .map(finding)
        .buffered(KEYS_AT_ONCE)
        .collect()
        .await
}

fn endpoints(settings: Settings) -> Result<Vec<String>> {
    let endpoints = settings.endpoints()?;
    Ok(endpoints.iter().map(ToString::to_string).collect())
}

/// These need no secret, so they are known even where an endpoint's secret is missing.
fn tenants(context: &Context) -> Vec<Tenant> {
    let Ok(settings) = context.settings() else {
        return Vec::new();
    };
    settings
        .listings()
        .iter()
        .filter_map(|listing| listing.tenant.parse().ok())
        .collect()
}

fn print(findings: &[Finding]) -> io::Result<()> {
    for found in findings {
        output::line(format!(
            "{:5}{:14}{}",
            found.level, found.check, found.finding
        ))?;
        if let Some(remedy) = &found.remedy {
            output::line(format!("{:19}remedy: {remedy}", ""))?;
        }
    }
    Ok(())
}
