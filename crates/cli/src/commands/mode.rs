//! `shiponce mode`

use anyhow::Result;
use shiponce_admin::operations::modes::{self, ModeChange};
use shiponce_domain::{Class, Mode as EndpointMode};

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
        #[arg(value_parser = word(EndpointMode::ALL, EndpointMode::as_str))]
        mode: EndpointMode,
        /// Only this class of events, between shadow and dedupe
        #[arg(long, value_parser = word(Class::ALL, Class::as_str))]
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

const FIELDS: [&str; 8] = [
    "tenant",
    "endpoint",
    "payment",
    "refund",
    "dispute",
    "other",
    "file",
    "has_old_handler",
];

impl Mode {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (database, scope, in_file) = (
            context.database()?,
            &self.scope,
            context.settings()?.listings(),
        );
        let (endpoint, mode, class, who) = match self.command {
            Command::List => {
                let mut all = modes::list(database, &in_file).await?;
                all.retain(|endpoint| {
                    scope
                        .tenant()
                        .is_none_or(|tenant| tenant == endpoint.tenant)
                });
                return scope.print(&all, |all| output::records(&FIELDS, all));
            }
            Command::Set {
                endpoint,
                mode,
                class,
                who,
            } => (endpoint, Some(mode), class, who),
            Command::Unset { endpoint, who } => (endpoint, None, None, who),
        };
        let (tenant, endpoint) = endpoint
            .split_once('/')
            .unwrap_or((scope.tenant().unwrap_or("default"), &endpoint));
        let after = modes::set(
            database,
            &in_file,
            ModeChange {
                tenant,
                endpoint,
                mode,
                class,
            },
            &who.actor(),
        )
        .await?;
        if after.payment == EndpointMode::Shadow && !after.has_old_handler {
            eprintln!(
                "This endpoint has no `forward_to`, so it now only records: shiponce ships none of its new payments."
            );
        }
        scope.print(&after, |after| output::records(&FIELDS, &[after]))
    }
}
