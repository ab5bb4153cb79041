//! `shiponce mode`

use anyhow::Result;
use shiponce_domain::{Class, Mode as EndpointMode};
use shiponce_operations::endpoints::{
    EndpointKey,
    modes::{self, ModeChange},
};

use crate::{
    arguments::{Scope, Who, word},
    context::Context,
    output,
};

#[derive(clap::Args)]
#[command(after_help = "\
A change reaches every receiver within two seconds.

Examples:
  shiponce mode set default/razorpay dedupe --class refund
  shiponce mode set default/razorpay enforce")]
pub struct Mode {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show the mode of each endpoint and class
    List,
    /// Override the mode in the settings file
    Set {
        /// TENANT/NAME
        endpoint: String,
        #[arg(value_parser = word::<EndpointMode>())]
        mode: EndpointMode,
        /// Only this class of events, between shadow and dedupe
        #[arg(long, value_parser = word::<Class>())]
        class: Option<Class>,
        #[command(flatten)]
        who: Who,
    },
    /// Go back to the mode in the settings file
    Unset {
        /// TENANT/NAME
        endpoint: String,
        #[command(flatten)]
        who: Who,
    },
}

const FIELDS: [&str; 9] = [
    "tenant",
    "endpoint",
    "payment",
    "refund",
    "dispute",
    "other",
    "file",
    "has_old_handler",
    "has_refused_override",
];

impl Mode {
    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database()?;
        let in_file = context.settings()?.endpoints.listings();
        let scope = &self.scope;
        let after = match self.command {
            Command::List => {
                let mut all = modes::list(database, &in_file).await?;
                if let Some(tenant) = &scope.tenant {
                    all.retain(|endpoint| endpoint.tenant == *tenant);
                }
                return scope.print(&all, |all| output::records(&FIELDS, all));
            }
            Command::Set {
                endpoint,
                mode,
                class,
                who,
            } => {
                let key = scope.endpoint_key(&endpoint)?;
                let change = ModeChange {
                    mode: Some(mode),
                    class,
                    ..unset(&key)
                };
                modes::set(database, &in_file, change, &who.actor()).await?
            }
            Command::Unset { endpoint, who } => {
                let key = scope.endpoint_key(&endpoint)?;
                modes::set(database, &in_file, unset(&key), &who.actor()).await?
            }
        };
        if after.payment == EndpointMode::Shadow && !after.has_old_handler {
            eprintln!(
                "This endpoint has no `forward_to`, so it now only records: shiponce ships none of its new payments."
            );
        }
        scope.print(&after, |after| output::records(&FIELDS, &[after]))
    }
}

/// The change that takes an endpoint back to the file's mode.
fn unset(key: &EndpointKey) -> ModeChange<'_> {
    ModeChange {
        tenant: key.tenant.as_str(),
        endpoint: key.name.as_str(),
        mode: None,
        class: None,
    }
}
