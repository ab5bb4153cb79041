//! `shiponce reconcile --since` and `--order`. A gateway that fails stops no other.

use std::{io, sync::Arc};

use anyhow::{Result, ensure};
use chrono::{TimeDelta, Utc};
use serde::Serialize;
use shiponce_domain::{OrderKey, Owner, Reference};
use shiponce_endpoints::{Catalog, file::EndpointTables};
use shiponce_gateways::{Endpoint, api::Access};
use shiponce_ingest::Ingest;
use shiponce_operations::{Actor, OperationError, orders};
use shiponce_postgres::{Database, Limits, audit};
use shiponce_reconciler::{Account, Findings, Inquiry, Options, Window};

use super::Reconcile;
use crate::{context::Context, output};

/// With this margin, `--since 30d` draws no warning from a gateway that keeps 30 days.
const WARNING_MARGIN: TimeDelta = TimeDelta::hours(1);
const FIELDS: [&str; 6] = [
    "payment_id",
    "reference",
    "facts",
    "amount_minor",
    "currency",
    "made_at",
];

#[derive(Serialize)]
pub(in crate::commands) struct Report {
    dry_run: bool,
    endpoints: Vec<EndpointReport>,
    /// The endpoints that have no `api`.
    not_asked: Vec<String>,
}

#[derive(Default, Serialize)]
struct EndpointReport {
    endpoint: String,
    #[serde(flatten)]
    findings: Findings,
    warning: Option<String>,
    /// Why it could not be read to the end. What was found until then is recorded.
    error: Option<String>,
}

pub(in crate::commands) enum Job {
    Window(Window),
    Order(Reference),
}

pub(super) async fn run(
    command: Reconcile,
    context: &Context,
    tables: &EndpointTables,
    mut endpoints: Vec<Arc<Endpoint>>,
) -> Result<()> {
    let database = context.database()?;
    let job = match (command.order, command.range.since) {
        (Some(reference), _) => {
            endpoints = of_tenants_with(database, endpoints, &reference).await?;
            Job::Order(reference)
        }
        (None, since) => {
            let until = command
                .range
                .until
                .unwrap_or_else(|| Utc::now() + TimeDelta::seconds(1));
            let since = since.unwrap_or(until);
            ensure!(
                since < until,
                "--since must be before --until, and in the past"
            );
            Job::Window(Window {
                since,
                until,
                is_thorough: true,
            })
        }
    };
    let without_api = endpoints.extract_if(.., |endpoint| endpoint.settings.api.is_none());
    let not_asked = without_api.map(|endpoint| endpoint.to_string()).collect();
    ensure!(
        !endpoints.is_empty(),
        "no such [[endpoint]] has `api`, so there is no gateway to ask"
    );

    let options = Options {
        is_dry_run: command.dry_run,
        includes_history: command.include_history,
    };
    let actor = command.who.actor();
    let mut report = ask_each(database, tables, &endpoints, &job, options, &actor).await;
    report.not_asked = not_asked;

    command.scope.print(&report, print)?;
    report.ensure_complete()
}

pub(in crate::commands) async fn ask_each(
    database: &Database,
    tables: &EndpointTables,
    endpoints: &[Arc<Endpoint>],
    job: &Job,
    options: Options,
    actor: &Actor,
) -> Report {
    let ingest = Ingest::start(database.clone(), Catalog::fixed(endpoints));
    let mut report = Report {
        dry_run: options.is_dry_run,
        endpoints: Vec::new(),
        not_asked: Vec::new(),
    };
    for endpoint in endpoints {
        let mut one = EndpointReport {
            endpoint: endpoint.to_string(),
            ..EndpointReport::default()
        };
        let asking = Box::pin(ask(
            &ingest,
            tables,
            endpoint,
            job,
            options,
            actor,
            &mut one.findings,
        ));
        let error = asking.await.err().map(output::in_words);
        one.error = error.or(one.findings.shortfall());
        one.warning = warning(endpoint, job, &one.findings);
        report.endpoints.push(one);
    }
    report
}

impl Report {
    /// Fails if a gateway could not be read to the end.
    pub fn ensure_complete(&self) -> Result<()> {
        let failure =
            |one: &EndpointReport| Some(format!("{}: {}", one.endpoint, one.error.as_ref()?));
        let failures: Vec<String> = self.endpoints.iter().filter_map(failure).collect();
        ensure!(failures.is_empty(), "{}", failures.join("; "));
        Ok(())
    }
}

async fn of_tenants_with(
    database: &Database,
    endpoints: Vec<Arc<Endpoint>>,
    reference: &Reference,
) -> Result<Vec<Arc<Endpoint>>> {
    let mut kept = Vec::new();
    for endpoint in endpoints {
        let key = OrderKey {
            tenant: endpoint.tenant.clone(),
            reference: reference.clone(),
        };
        match orders::get(database, &key).await {
            Ok(_) => kept.push(endpoint),
            Err(OperationError::NotFound(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    ensure!(
        !kept.is_empty(),
        "there is no order {:?}; register it first",
        reference.as_str()
    );
    Ok(kept)
}

/// What the gateway could not be asked.
fn warning(endpoint: &Endpoint, job: &Job, findings: &Findings) -> Option<String> {
    let Job::Window(window) = job else {
        return None;
    };
    let gateway = endpoint.kind.gateway();
    if findings.unlinked_count > 0 {
        return Some(format!(
            "{} can be asked only by its own ids; open orders with no link to one: {}",
            gateway.title, findings.unlinked_count
        ));
    }
    let retention = gateway.api?.retention?;
    let is_too_old = window.since < Utc::now() - retention - WARNING_MARGIN;
    is_too_old.then(|| {
        format!(
            "{} keeps only {} days of events; for older payments use --file",
            gateway.title,
            retention.num_days()
        )
    })
}

async fn ask(
    ingest: &Ingest,
    tables: &EndpointTables,
    endpoint: &Endpoint,
    job: &Job,
    options: Options,
    actor: &Actor,
    findings: &mut Findings,
) -> Result<()> {
    let endpoint = tables.with_api_keys(endpoint)?;
    let Some(access) = Access::of(&endpoint)? else {
        return Ok(());
    };
    let account = Account::new(endpoint.clone(), &access, ingest.database());
    if !options.is_dry_run {
        record_action(ingest.database(), &account, job, options, actor).await?;
    }
    let bar = output::progress(&format!("{account}: looked at"));
    let progress = |so_far: &Findings| bar.set_position(so_far.looked_at);
    let mut inquiry = Inquiry::new(ingest, &account, options).await?;
    let result = match job {
        Job::Window(window) => {
            async {
                inquiry.read(*window, progress).await?;
                inquiry.ask_about_open_orders(*window, progress).await?;
                inquiry.retry_set_aside().await?;
                inquiry.read_unclear_subscriptions().await
            }
            .await
        }
        Job::Order(reference) => inquiry.search_for(reference, progress).await,
    };
    *findings = inquiry.findings;
    Ok(result?)
}

/// Notes in the record of operators' actions who is asking.
async fn record_action(
    database: &Database,
    account: &Account,
    job: &Job,
    options: Options,
    actor: &Actor,
) -> Result<()> {
    let action = if options.includes_history {
        "reconcile.with_history"
    } else {
        "reconcile"
    };
    let target = match job {
        Job::Window(_) => account.to_string(),
        Job::Order(reference) => reference.to_string(),
    };
    let mut tx = database.begin(Limits::PATIENT).await?;
    audit::record(
        &mut tx,
        actor,
        action,
        Some(&account.endpoint.tenant),
        &target,
    )
    .await?;
    Ok(tx.commit().await?)
}

pub(in crate::commands) fn print(report: &Report) -> io::Result<()> {
    let verb = if report.dry_run {
        "would record (dry run)"
    } else {
        "recorded"
    };
    for endpoint in &report.not_asked {
        output::line(format!("{endpoint}: not asked, because it has no `api`"))?;
    }
    for one in &report.endpoints {
        let findings = &one.findings;
        output::line(format!(
            "{}: looked at {}, {verb} {}, held back {}",
            one.endpoint, findings.looked_at, findings.found_count, findings.held_back_count
        ))?;
        if let Some(error) = &one.error {
            output::line(format!("{}: not read to the end: {error}", one.endpoint))?;
        }
        if let Some(warning) = &one.warning {
            output::line(format!("warning: {warning}"))?;
        }
        if !findings.found.is_empty() {
            output::section(
                "Found",
                &[FIELDS.as_slice(), &["outcome", "handled_by"]].concat(),
                &findings.found,
            )?;
        }
        if findings
            .found
            .iter()
            .any(|found| found.handled_by == Some(Owner::Legacy))
        {
            output::line(
                "Those of `legacy` are the old handler's, and ship nothing; see `shiponce orders unaccepted`.",
            )?;
        }
        if !findings.held_back.is_empty() {
            let title =
                "Held back, as made before shiponce was installed; --include-history ships them";
            output::section(title, &FIELDS, &findings.held_back)?;
        }
    }
    Ok(())
}
