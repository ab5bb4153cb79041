//! `shiponce relay`: runs a relay, which is ready while its broker takes messages.

use std::sync::Arc;

use anyhow::Result;
use shiponce_postgres::{Database, Limits};
use shiponce_relay::BrokerState;

use crate::{
    context::Context,
    serve::{Ops, Part, Service, Unready, needs_to_write},
};

pub(super) const CONNECTIONS: usize = 9;

#[derive(clap::Args)]
#[command(after_help = "\
It reads only [[queue]], [broker] and [alerts] from the settings, and needs no secret of a gateway.
If every queue has `deliver_to`, it needs no AMQP_URL.

Example:
  AMQP_URL=amqps://user:password@one,amqps://user:password@two shiponce relay")]
pub struct Relay {
    #[command(flatten)]
    ops: Ops,
}

impl Relay {
    pub async fn run(self, context: &Context) -> Result<()> {
        let topology = context.settings()?.topology()?;
        if topology.broker_queues().next().is_some() {
            context.broker_urls()?;
        }
        let database = context.database_of_service("shiponce relay", CONNECTIONS)?;
        let mut service = Service::start(self.ops, context).await?;
        let part = part(context, &mut service, database)?;
        service.run(vec![part]).await
    }
}

pub(super) fn part(context: &Context, service: &mut Service, database: &Database) -> Result<Part> {
    let database = database.with_limits(Limits::BRIEF);
    let settings = context.reloading_settings(|settings| settings.topology().map(Arc::new))?;
    let urls = context.optional_broker_urls()?;
    let has_broker = urls.is_some();
    let cannot_write = needs_to_write(&database);
    let relay = shiponce_relay::Relay::new(database, urls, service.follow("relay", settings));
    let state = relay.broker_state();
    let unready: Unready = Box::new(move || {
        let reason = match *state.borrow() {
            BrokerState::Disconnected if has_broker => "not connected to a broker",
            BrokerState::Connected | BrokerState::Disconnected => return cannot_write(),
            BrokerState::Blocked => "blocked by the broker's alarm",
            BrokerState::WrongDestination => {
                "the last relay published to another broker, vhost or exchange"
            }
        };
        Box::pin(async move { Some(reason.to_owned()) })
    });
    let stop = service.stop.clone();
    Ok(Part {
        name: "relay",
        unready,
        work: Box::pin(async move { Box::pin(relay.run(&stop)).await }),
    })
}
