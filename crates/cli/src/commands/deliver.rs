//! `shiponce deliver`

use std::sync::Arc;

use anyhow::Result;
use shiponce_postgres::{Database, Limits};

use crate::{
    context::Context,
    serve::{Ops, Part, Service, needs_to_write},
};

pub(super) const CONNECTIONS: usize = 8;

#[derive(clap::Args)]
#[command(after_help = "\
It posts each [[queue]] that has `deliver_to`, and needs no broker and no secret of a gateway. One replica at a
time works on a queue, and the others stand by.

Example:
  shiponce deliver --config shiponce.toml --ops-listen 127.0.0.1:9094")]
pub struct Deliver {
    #[command(flatten)]
    ops: Ops,
}

impl Deliver {
    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database_of_service("shiponce deliver", CONNECTIONS)?;
        let mut service = Service::start(self.ops, context).await?;
        let part = part(context, &mut service, database)?;
        service.run(vec![part]).await
    }
}

pub(super) fn part(context: &Context, service: &mut Service, database: &Database) -> Result<Part> {
    let database = database.with_limits(Limits::BRIEF);
    let settings = context.reloading_settings(|settings| settings.deliveries().map(Arc::new))?;
    let deliveries = service.follow("deliver", settings);
    let stop = service.stop.clone();
    Ok(Part {
        name: "deliver",
        unready: needs_to_write(&database),
        work: Box::pin(async move {
            Box::pin(shiponce_deliver::run(&database, deliveries, &stop)).await
        }),
    })
}
