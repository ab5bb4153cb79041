//! `shiponce reconciler`

use anyhow::Result;
use shiponce_endpoints::{Catalog, Secrets};
use shiponce_ingest::Ingest;
use shiponce_postgres::{Database, Limits};

use crate::{
    context::Context,
    serve::{Ops, Part, Service, needs_to_write},
};

pub(super) const CONNECTIONS: usize = 16;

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
        let database = context.database_of_service("shiponce reconciler", CONNECTIONS)?;
        let mut service = Service::start(self.ops, context).await?;
        // It runs the duties too, so that what it finds is finished while no receiver is up.
        let part = part(context, &mut service, database, Duties::Own)?;
        service.run(vec![part]).await
    }
}

/// Who comes back to the receipts that could not be finished at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Duties {
    Own,
    LeftToReceiver,
}

pub(super) fn part(
    context: &Context,
    service: &mut Service,
    database: &Database,
    duties: Duties,
) -> Result<Part> {
    let database = database.with_limits(Limits::BRIEF);
    let settings = context.reloading_settings(|settings| settings.endpoints.build(Secrets::Api))?;
    let in_file = service.follow("reconciler", settings);
    let catalogs = Catalog::follow(database.clone(), in_file, context.vault()?, Secrets::Api);
    let ingest = Ingest::start(database.clone(), catalogs.clone());
    let stop = service.stop.clone();
    let work = async move {
        tokio::select! {
            biased;
            () = stop.cancelled() => {}
            () = ingest.run_duties(), if duties == Duties::Own => {}
            never = Box::pin(shiponce_reconciler::run(&ingest, catalogs)) => match never {},
        }
    };
    Ok(Part {
        name: "reconciler",
        unready: needs_to_write(&database),
        work: Box::pin(work),
    })
}
