//! `shiponce doctor`. It gathers the settings, and prints the findings.

use std::{io, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, stream};
use shiponce_domain::Tenant;
use shiponce_endpoints::{Secrets, file::EndpointTables};
use shiponce_gateways::{Endpoint, api::Access};
use shiponce_operations::doctor::{self, Finding, Installation, Level, Messaging};
use shiponce_reconciler::Account;

use crate::{
    context::Context,
    output::{self, in_words},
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
            .and_then(|settings| settings.daily_pruning().and_then(|_| settings.topology()))
            .map_err(in_words);
        let messaging = topology.as_ref().ok().map(|topology| Messaging {
            topology,
            urls: context.optional_broker_urls().map_err(in_words),
        });
        // A database that is down is a finding of its own.
        let tables = context.all_endpoints().await;
        let tables = tables
            .or_else(|_| context.settings().map(|settings| settings.endpoints))
            .map_err(in_words);
        let mut endpoints = tables
            .clone()
            .and_then(|tables| names(&tables).map_err(in_words));
        if endpoints.is_ok()
            && let Err(problem) = &topology
        {
            endpoints = Err(problem.clone());
        }
        let installation = Installation {
            endpoints,
            tenants: tenants(context),
            database: context.database().map_err(in_words),
            messaging,
        };
        let (mut findings, keys) = tokio::join!(
            Box::pin(doctor::examine(installation, self.long_transaction)),
            try_keys(tables.unwrap_or_default())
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

/// Settings that cannot be read are a finding of their own.
async fn try_keys(tables: EndpointTables) -> Vec<Finding> {
    let mut endpoints = tables.build(Secrets::None).unwrap_or_default();
    endpoints.retain(|endpoint| endpoint.settings.api.is_some());
    let try_key = async |endpoint: &Endpoint| -> Result<()> {
        let endpoint = tables.with_api_keys(endpoint)?;
        if let Some(access) = Access::of(&endpoint)? {
            Box::pin(Account::try_key(&endpoint, &access)).await?;
        }
        Ok(())
    };
    let finding = async |endpoint: &Arc<Endpoint>| match try_key(endpoint).await {
        Ok(()) => Finding::ok("api key", format!("{endpoint}: the gateway takes it")),
        Err(error) => Finding::fail(
            "api key",
            format!("{endpoint}: {error:#}"),
            "mend that endpoint's `api`; until then its lost webhooks are not found",
        ),
    };
    stream::iter(&endpoints)
        .map(finding)
        .buffered(KEYS_AT_ONCE)
        .collect()
        .await
}

fn names(tables: &EndpointTables) -> Result<Vec<String>> {
    let endpoints = tables.build(Secrets::Webhooks)?;
    Ok(endpoints.iter().map(ToString::to_string).collect())
}

/// These need no secret, so they are known even where an endpoint's secret is missing.
fn tenants(context: &Context) -> Vec<Tenant> {
    let Ok(settings) = context.settings() else {
        return Vec::new();
    };
    settings
        .endpoints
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
