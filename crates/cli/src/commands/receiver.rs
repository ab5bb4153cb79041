//! `shiponce receiver`

use anyhow::Result;
use shiponce_endpoints::{Catalog, Secrets};
use shiponce_postgres::{Database, Limits};
use shiponce_service::http_server;

use crate::{
    context::Context,
    serve::{Ops, Part, Service, Unready},
};

/// Tenants in trouble can hold two thirds of these for long. When all is well, a few are open.
pub(super) const CONNECTIONS: usize = 24;
const MAX_LOGGED_ENDPOINTS: usize = 50;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  shiponce receiver --config shiponce.toml --listen 0.0.0.0:8080 --ops-listen 127.0.0.1:9090"
)]
pub struct Receiver {
    /// Where gateways post to
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDR")]
    listen: String,
    #[command(flatten)]
    ops: Ops,
}

impl Receiver {
    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database_of_service("shiponce receiver", CONNECTIONS)?;
        let mut service = Service::start(self.ops, context).await?;
        let part = part(context, &mut service, database, &self.listen).await?;
        service.run(vec![part]).await
    }
}

pub(super) async fn part(
    context: &Context,
    service: &mut Service,
    database: &Database,
    address: &str,
) -> Result<Part> {
    let database = database.with_limits(Limits::BRIEF);
    let settings =
        context.reloading_settings(|settings| settings.endpoints.build(Secrets::Webhooks))?;
    let vault = context.vault()?;
    let in_file = service.follow("receiver", settings);
    for endpoint in in_file.borrow().iter().take(MAX_LOGGED_ENDPOINTS) {
        tracing::info!(gateway = endpoint.format(), mode_in_file = %endpoint.settings.mode_or_default(), "POST {}", endpoint.path());
    }
    let expects_stored = vault.has_key();
    let catalogs = Catalog::follow(database.clone(), in_file, vault, Secrets::Webhooks);
    let listener = http_server::listen("receiver", address).await?;
    let receiver = shiponce_receiver::Receiver::new(
        database,
        catalogs,
        expects_stored,
        service.refusals.clone(),
    );

    let probed = receiver.clone();
    let unready: Unready = Box::new(move || {
        let receiver = probed.clone();
        Box::pin(async move {
            let error = receiver.check_readiness().await.err()?;
            Some(format!("cannot commit a receipt: {error}"))
        })
    });
    let stop = service.stop.clone();
    let work = async move {
        tokio::join!(
            http_server::serve(
                listener,
                receiver.router(),
                http_server::PUBLIC_HEADER_BYTES,
                &stop
            ),
            receiver.run(&stop)
        );
        receiver.finish().await;
    };
    Ok(Part {
        name: "receiver",
        unready,
        work: Box::pin(work),
    })
}
