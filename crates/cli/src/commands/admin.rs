//! `shiponce admin`: serves the API and the console until it is told to stop.

use std::sync::Arc;

use anyhow::Result;
use shiponce_operations::queues::Broker;

use crate::{
    context::{Context, required_variable},
    output::in_words,
    serve::{Ops, Service, http, needs_nothing_else},
    settings::Live,
};

/// For probes and gauges. Each kind of call has connections of its own.
const CONNECTIONS: usize = 2;
const SAFE_TOKEN_BYTES: usize = 16;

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
        let settings = Live::read(context, |settings| {
            Ok(settings.topology().map(Arc::new).map_err(in_words))
        })?;
        let endpoints = context.endpoints(settings.names())?;
        let token = required_variable(
            "SHIPONCE_ADMIN_TOKEN",
            "a long random text, such as `openssl rand -hex 24` prints",
        )?;
        if token.len() < SAFE_TOKEN_BYTES {
            tracing::warn!("SHIPONCE_ADMIN_TOKEN is short enough to guess");
        }
        let database = context.database_for("shiponce admin", CONNECTIONS)?;
        let service = Service::start(self.ops, database).await?;
        // Only dead letters need the broker, so the rest is served without it.
        let broker = Broker {
            urls: context.broker_urls().map(Arc::new).map_err(in_words),
            topology: service.follow("admin", settings),
        };
        let listener = http::listen("admin", &self.listen).await?;
        let stop = service.stop.clone();
        let router = shiponce_admin::router(database, &token.into(), endpoints, broker);
        service
            .run(
                needs_nothing_else(),
                http::serve(listener, router, http::PRIVATE_HEADER_BYTES, &stop),
            )
            .await
    }
}
