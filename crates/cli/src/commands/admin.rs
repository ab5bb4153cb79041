//! `shiponce admin`: serves the API and the console until it is told to stop.

use anyhow::{Result, ensure};
use secrecy::SecretString;
use shiponce_operations::retention::prune::daily;
use shiponce_postgres::Database;
use shiponce_service::http_server;

use crate::{
    context::{Context, required_variable},
    serve::{Ops, Part, Service, needs_nothing_else},
};

/// For probes and gauges. Each kind of call has connections of its own.
const CONNECTIONS: usize = 2;
pub(super) const TOKEN_VARIABLE: &str = "SHIPONCE_ADMIN_TOKEN";
const MIN_TOKEN_CHARS: usize = 16;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  SHIPONCE_ADMIN_TOKEN=$(openssl rand -hex 24) shiponce admin --listen 127.0.0.1:8081"
)]
pub struct Admin {
    /// Where to serve. Keep it off the internet
    #[arg(long, default_value = "127.0.0.1:8081", value_name = "ADDR")]
    listen: String,
    #[command(flatten)]
    ops: Ops,
}

impl Admin {
    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database_for("shiponce admin", CONNECTIONS)?;
        let mut service = Service::start(self.ops, context).await?;
        let part = part(context, &mut service, database, &self.listen).await?;
        prune_daily(context, &mut service, database)?;
        service.run(vec![part]).await
    }
}

pub(super) async fn part(
    context: &Context,
    service: &mut Service,
    database: &Database,
    address: &str,
) -> Result<Part> {
    let settings = context.reloading_settings(|_| Ok(()))?;
    let router = shiponce_admin::router(
        database,
        &admin_token()?,
        context.endpoints(settings.names())?,
    );
    service.follow("admin", settings);
    let listener = http_server::listen("admin", address).await?;
    let stop = service.stop.clone();
    let work = async move {
        http_server::serve(listener, router, http_server::PRIVATE_HEADER_BYTES, &stop).await
    };
    Ok(Part {
        name: "admin",
        unready: needs_nothing_else(),
        work: Box::pin(work),
    })
}

/// It does nothing while the settings have no `[prune]`.
pub(super) fn prune_daily(
    context: &Context,
    service: &mut Service,
    database: &Database,
) -> Result<()> {
    let settings = context.reloading_settings(|settings| settings.daily_pruning())?;
    service.spawn(daily::run(database.clone(), settings.follow()));
    Ok(())
}

fn admin_token() -> Result<SecretString> {
    let example = "a long random text, such as `openssl rand -hex 24` prints";
    let token = required_variable(TOKEN_VARIABLE, example)?;
    ensure!(
        token.chars().count() >= MIN_TOKEN_CHARS,
        "SHIPONCE_ADMIN_TOKEN must have at least {MIN_TOKEN_CHARS} characters; set it to {example}"
    );
    Ok(token.into())
}
