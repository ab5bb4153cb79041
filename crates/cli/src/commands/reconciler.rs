//! `shiponce reconciler`

use anyhow::Result;
use shiponce_ingest::{Ingest, Source};
use shiponce_reconciler::Account;

use crate::{
    context::Context,
    serve::{Ops, Service, needs_nothing_else},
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
        let readers = context.settings()?.readers()?;
        let database = context.database_for("shiponce reconciler", CONNECTIONS)?;
        let mut accounts = Vec::new();
        for reader in &readers {
            if let Some(access) = reader.access()? {
                accounts.push(Account::new(reader.endpoint.clone(), &access, database));
            }
        }
        let service = Service::start(self.ops, database).await?;
        if accounts.is_empty() {
            tracing::warn!("no [[endpoint]] has `api`, so there is no gateway to ask");
        }
        let sources = readers.iter().map(|reader| Source::of(&reader.endpoint));
        let ingest = Ingest::start(database.clone(), sources.collect());
        let stop = service.stop.clone();
        // It runs the duties too, so that what it finds is finished while no receiver is up.
        let work = async {
            tokio::select! {
                () = stop.cancelled() => {}
                () = ingest.run_duties() => {}
                never = Box::pin(shiponce_reconciler::run(&ingest, &accounts)) => match never {},
            }
        };
        service.run(needs_nothing_else(), Box::pin(work)).await
    }
}
