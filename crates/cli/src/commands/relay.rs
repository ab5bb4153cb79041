//! `shiponce relay`: runs a relay, which is ready while its broker takes messages.

use std::sync::Arc;

use anyhow::Result;
use shiponce_relay::BrokerState;

use crate::{
    context::Context,
    serve::{Ops, Service, Unready},
};

const CONNECTIONS: usize = 9;

#[derive(clap::Args)]
#[command(after_help = "\
It reads only [[queue]] and [broker] from the settings, and needs no secret of a gateway.

Example:
  AMQP_URL=amqps://user:password@one,amqps://user:password@two shiponce relay")]
pub struct Relay {
    #[command(flatten)]
    ops: Ops,
}

impl Relay {
    pub async fn run(self, context: &Context) -> Result<()> {
        let settings = context.reloading_settings(|settings| settings.topology().map(Arc::new))?;
        let urls = context.broker_urls()?;
        let database = context.database_for("shiponce relay", CONNECTIONS)?;
        let service = Service::start(self.ops, database).await?;
        let relay =
            shiponce_relay::Relay::new(database.clone(), urls, service.follow("relay", settings));
        let stop = service.stop.clone();
        let state = relay.broker_state();
        let unready: Unready = Box::new(move || {
            let reason = match *state.borrow() {
                BrokerState::Connected => None,
                BrokerState::Disconnected => Some("not connected to a broker"),
                BrokerState::Blocked => Some("blocked by the broker's alarm"),
            };
            Box::pin(async move { reason.map(str::to_owned) })
        });
        service.run(unready, Box::pin(relay.run(&stop))).await
    }
}
