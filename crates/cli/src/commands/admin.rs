//! `shiponce admin`: serves the API and the console until it is told to stop.

use anyhow::{Result, ensure};
use secrecy::SecretString;
use shiponce_service::http_server;

use crate::{
    context::{Context, required_variable},
    serve::{Ops, Service, needs_nothing_else},
};

/// For probes and gauges. Each kind of call has connections of its own.
const CONNECTIONS: usize = 2;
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
        let settings = context.reloading_settings(|_| Ok(()))?;
        let endpoints = context.endpoints(settings.names())?;
        let token = admin_token()?;
        let database = context.database_for("shiponce admin", CONNECTIONS)?;
        let service = Service::start(self.ops, context).await?;
        service.follow("admin", settings);
        let listener = http_server::listen("admin", &self.listen).await?;
        let stop = service.stop.clone();
        let router = shiponce_admin::router(database, &token, endpoints);
        service
            .run(
                needs_nothing_else(),
                http_server::serve(listener, router, http_server::PRIVATE_HEADER_BYTES, &stop),
            )
            .await
    }
}

fn admin_token() -> Result<SecretString> {
    let example = "a long random text, such as `openssl rand -hex 24` prints";
    let token = required_variable("SHIPONCE_ADMIN_TOKEN", example)?;
    ensure!(
        token.chars().count() >= MIN_TOKEN_CHARS,
        "SHIPONCE_ADMIN_TOKEN must have at least {MIN_TOKEN_CHARS} characters; set it to {example}"
    );
    Ok(token.into())
}
