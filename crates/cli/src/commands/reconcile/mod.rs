//! `shiponce reconcile`

pub(super) mod ask;
mod file;
mod printer;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::ArgGroup;
use shiponce_domain::Reference;
use shiponce_endpoints::Secrets;
use shiponce_gateways::Endpoint;
use shiponce_operations::endpoints::{self, EndpointKey};
use shiponce_postgres::{Limits, audit};

use self::file::FileFlags;
use crate::{
    arguments::{Range, Scope, Who},
    context::Context,
    output,
};

#[derive(clap::Args)]
#[command(
    group(ArgGroup::new("job").required(true).multiple(true).args(["since", "order", "file", "forget"])),
    after_help = "\
It exits non-zero if a gateway or the file cannot be read. What it finds is no failure.

Examples:
  shiponce reconcile --since 2d --dry-run
  shiponce reconcile razorpay --order ord_1
  shiponce reconcile acme/stripe --file january.csv --csv > checked.csv"
)]
pub struct Reconcile {
    /// As `name` or `tenant/name` [default: every one that has `api`]
    endpoint: Option<String>,
    #[command(flatten)]
    range: Range,
    /// Ask about this one order
    #[arg(long, value_name = "REFERENCE", conflicts_with_all = ["since", "until", "file"])]
    order: Option<Reference>,
    /// Compare a dashboard's export, CSV or XLSX, with what is stored
    #[arg(long, requires = "endpoint")]
    file: Option<PathBuf>,
    /// Say what would be recorded, and record nothing
    #[arg(long, conflicts_with = "apply")]
    dry_run: bool,
    /// Also record, and so ship, what was paid before shiponce was installed
    #[arg(long)]
    include_history: bool,
    /// Drop the cursor of an endpoint that is no longer asked, so that it does not count as behind
    #[arg(long, requires = "endpoint", conflicts_with_all = ["since", "order", "file", "dry_run"])]
    forget: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    who: Who,
    #[command(flatten)]
    file_flags: FileFlags,
}

impl Reconcile {
    pub async fn run(self, context: &Context) -> Result<()> {
        if self.forget {
            return self.forget(context).await;
        }
        let tables = context.all_endpoints().await?;
        let mut endpoints = tables.build(Secrets::None)?;
        let known: Vec<String> = endpoints
            .iter()
            .map(|endpoint| endpoint.to_string())
            .collect();
        endpoints.retain(|endpoint| self.is_wanted(endpoint));
        match (&self.endpoint, endpoints.len()) {
            (Some(name), 0) => bail!(
                "no endpoint is called {name:?}; the settings have {}",
                known.join(", ")
            ),
            (Some(name), 2..) => {
                bail!("several tenants have an endpoint {name:?}; write tenant/{name}")
            }
            (Some(_) | None, _) => {}
        }
        match self.file.clone() {
            Some(path) => file::run(self, context, &endpoints[0], &path).await,
            None => ask::run(self, context, &tables, endpoints).await,
        }
    }

    fn is_wanted(&self, endpoint: &Endpoint) -> bool {
        let is_named =
            |name: &String| *name == endpoint.to_string() || name == endpoint.name.as_str();
        self.scope
            .tenant
            .as_ref()
            .is_none_or(|tenant| *tenant == endpoint.tenant)
            && self.endpoint.as_ref().is_none_or(is_named)
    }

    /// It reads no settings, because the endpoint may have been taken out of them.
    async fn forget(self, context: &Context) -> Result<()> {
        let EndpointKey { tenant, name } = self
            .scope
            .endpoint_key(&self.endpoint.unwrap_or_default())?;
        let target = format!("{tenant}/{name}");
        let mut tx = context.database()?.begin(Limits::PATIENT).await?;
        let was_enrolled =
            endpoints::forget_reconciling(&mut tx, tenant.as_str(), name.as_str()).await?;
        ensure!(was_enrolled, "no reconciler has asked {target}");
        audit::record(
            &mut tx,
            &self.who.actor(),
            "reconcile.forget",
            Some(&tenant),
            &target,
        )
        .await?;
        tx.commit().await?;
        Ok(output::line(format!("forgotten: {target}"))?)
    }
}
