//! `shiponce reconciler`

use anyhow::Result;
use shiponce_endpoints::{Catalog, Secrets};
use shiponce_ingest::Ingest;

use crate::{
    context::Context,
    serve::{Ops, Service, needs_to_write},
};

const CONNECTIONS: usize = 16;

#[derive(clap::Args)]
#[command(after_help = "\
It asks the gateway of each [[endpoint]] that has `api`. Of the webhooks' secrets it needs only
PayU's salt.

Example:
  shiponce reconciler --config shiponce.toml --ops-listen 127.0.0.1:9092")]
pub struct Reconciler {
    #[command(flatten)]
    ops: Ops,
}

impl Reconciler {
    pub async fn run(self, context: &Context) -> Result<()> {
        let settings =
            context.reloading_settings(|settings| settings.endpoints.build(Secrets::Api))?;
        let vault = context.vault()?;
        let database = context.database_for("shiponce reconciler", CONNECTIONS)?;
        let service = Service::start(self.ops, context).await?;
        let in_file = service.follow("reconciler", settings);
        let catalogs = Catalog::follow(database.clone(), in_file, vault, Secrets::Api);
        let ingest = Ingest::start(database.clone(), catalogs.clone());
        let stop = service.stop.clone();
        // It runs the duties too, so that what it finds is finished while no receiver is up.
        let work = async {
            tokio::select! {
                biased;
                () = stop.cancelled() => {}
                () = ingest.run_duties() => {}
                never = Box::pin(shiponce_reconciler::run(&ingest, catalogs)) => match never {},
            }
        };
        service.run(needs_to_write(database), Box::pin(work)).await
    }
}
