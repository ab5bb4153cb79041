//! `shiponce relay`: runs a relay, which is ready while its broker takes messages.

use std::sync::Arc;

use anyhow::Result;
use shiponce_relay::BrokerState;

use crate::{
    context::Context,
    serve::{Ops, Service, Unready, needs_to_write},
};

const CONNECTIONS: usize = 9;

#[derive(clap::Args)]
#[command(after_help = "\
It reads only [[queue]], [broker] and [alerts] from the settings, and needs no secret of a gateway.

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
        let service = Service::start(self.ops, context).await?;
        let relay =
            shiponce_relay::Relay::new(database.clone(), urls, service.follow("relay", settings));
        let stop = service.stop.clone();
        let state = relay.broker_state();
        let cannot_write = needs_to_write(database);
        let unready: Unready = Box::new(move || {
            let reason = match *state.borrow() {
                BrokerState::Connected => return cannot_write(),
                BrokerState::Disconnected => "not connected to a broker",
                BrokerState::Blocked => "blocked by the broker's alarm",
                BrokerState::WrongDestination => {
                    "the last relay published to another broker, vhost or exchange"
                }
            };
            Box::pin(async move { Some(reason.to_owned()) })
        });
        service.run(unready, Box::pin(relay.run(&stop))).await
    }
}
