//! `shiponce endpoints`

use std::{
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};
use shiponce_endpoints::file::{read_text, read_text_from};
use shiponce_operations::{Rights, endpoints::EndpointView};
use tokio::sync::watch;

use crate::{
    arguments::{Scope, Who},
    context::Context,
    output,
};

/// Four times what an endpoint may hold, which leaves room for white space.
const MAX_INPUT_BYTES: u64 = 64 << 10;
const SECRET_FIELDS: [&str; 3] = ["fingerprint", "expires_at", "last_matched_at"];

#[derive(clap::Args)]
#[command(after_help = "\
Secrets are stored encrypted under SHIPONCE_SECRETS_KEY, and are never shown.

Examples:
  echo '{\"gateway\": \"stripe\", \"secrets\": [\"whsec_…\"]}' | shiponce endpoints put acme/stripe
  shiponce endpoints show acme/stripe")]
pub struct Endpoints {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List those that are stored, and those in the file of a running process
    List,
    /// Show one, and when each of its secrets last matched
    Show(Named),
    /// Create or replace a stored one, from an [[endpoint]]'s keys as JSON
    Put {
        #[command(flatten)]
        named: Named,
        /// Where the JSON is [default: standard input]
        #[arg(long, value_name = "FILE")]
        file: Option<PathBuf>,
        #[command(flatten)]
        who: Who,
    },
    /// Remove a stored one. Its unfinished receipts are still finished
    Delete {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        who: Who,
    },
    /// Encrypt all secrets again under the first key in SHIPONCE_SECRETS_KEY
    Rekey(Who),
}

#[derive(clap::Args)]
struct Named {
    /// NAME or TENANT/NAME
    endpoint: String,
}

impl Endpoints {
    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database()?;
        let endpoints =
            context.endpoints(watch::channel(context.settings()?.endpoints.names()).1)?;
        let scope = &self.scope;
        match self.command {
            Command::List => {
                let all = endpoints.list(database, scope.tenant()).await?;
                scope.print(&all, |all| print_list(all))
            }
            Command::Show(named) => scope.print(
                &endpoints
                    .show(database, &scope.endpoint_key(&named.endpoint)?)
                    .await?,
                print,
            ),
            Command::Put { named, file, who } => {
                let key = scope.endpoint_key(&named.endpoint)?;
                let keys = read_keys(file.as_deref())?;
                scope.print(
                    &endpoints
                        .put(database, &key, keys, &Rights::ALL, &who.actor())
                        .await?,
                    print,
                )
            }
            Command::Delete { named, who } => {
                let key = scope.endpoint_key(&named.endpoint)?;
                let removed = endpoints.delete(database, &key, &who.actor()).await?;
                scope.print(&removed, |_| output::line(format!("deleted: {key}")))
            }
            Command::Rekey(who) => {
                let done = endpoints.rekey(database, &who.actor()).await?;
                scope.print(&done, |done| {
                    output::line(format!("rekeyed: {}", done.rekeyed))
                })?;
                ensure!(
                    done.unusable.is_empty(),
                    "no key in SHIPONCE_SECRETS_KEY opens {}",
                    done.unusable.join(", ")
                );
                Ok(())
            }
        }
    }
}

fn read_keys(file: Option<&Path>) -> Result<Value> {
    let text = match file {
        Some(path) => read_text(path, MAX_INPUT_BYTES)?,
        None => read_text_from(io::stdin(), "standard input", MAX_INPUT_BYTES)?,
    };
    serde_json::from_str(&text).context("the endpoint is not JSON")
}

fn print_list(all: &[EndpointView]) -> io::Result<()> {
    let row = |endpoint: &EndpointView| {
        json!({
            "tenant": endpoint.tenant,
            "name": endpoint.name,
            "gateway": endpoint.settings.get("gateway"),
            "source": endpoint.source,
            "secrets": endpoint.secrets.len(),
            "last_matched_at": endpoint.secrets.iter().filter_map(|secret| secret.last_matched_at).max(),
        })
    };
    let fields = [
        "tenant",
        "name",
        "gateway",
        "source",
        "secrets",
        "last_matched_at",
    ];
    output::records(&fields, &Vec::from_iter(all.iter().map(row)))
}

fn print(endpoint: &EndpointView) -> io::Result<()> {
    output::line(format!(
        "POST /webhooks/{}/{}",
        endpoint.tenant, endpoint.name
    ))?;
    let fields = ["source"]
        .into_iter()
        .chain(endpoint.settings.keys().map(String::as_str));
    output::record(&Vec::from_iter(fields), endpoint)?;
    output::section("Secrets", &SECRET_FIELDS, &endpoint.secrets)
}
