//! `shiponce deliver`

use std::sync::Arc;

use anyhow::Result;

use crate::{
    context::Context,
    serve::{Ops, Service, needs_to_write},
};

const CONNECTIONS: usize = 8;

#[derive(clap::Args)]
#[command(after_help = "\
It posts each [[queue]] that has `deliver_to`, and needs no secret of a gateway. One replica at a
time works on a queue, and the others stand by.

Example:
  shiponce deliver --config shiponce.toml --ops-listen 127.0.0.1:9094")]
pub struct Deliver {
    #[command(flatten)]
    ops: Ops,
}

impl Deliver {
    pub async fn run(self, context: &Context) -> Result<()> {
        let settings =
            context.reloading_settings(|settings| settings.deliveries().map(Arc::new))?;
        let urls = context.broker_urls()?;
        let database = context.database_for("shiponce deliver", CONNECTIONS)?;
        let service = Service::start(self.ops, context).await?;
        let deliveries = service.follow("deliver", settings);
        let stop = service.stop.clone();
        let work = shiponce_deliver::run(database, &urls, deliveries, &stop);
        service.run(needs_to_write(database), Box::pin(work)).await
    }
}
