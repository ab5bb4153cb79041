//! A relay that has no broker, and so serves only the queues that have `deliver_to`.
//!
//! It is a destination like any other, but it gives way at once to a relay that has a broker, which serves those
//! queues too. It takes over again only when all such relays have fallen silent.

use std::{sync::Arc, time::Duration};

use shiponce_broker::Topology;
use shiponce_postgres::{Database, DatabaseError};
use shiponce_service::{
    Poller, Remaining, retry,
    troubles::{self, Trouble},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Relay, destination, drain, end_at_change,
    outlet::Outlet,
    queue_records::{self, Contents},
};

const ROUND_INTERVAL: Duration = Duration::from_secs(2);
/// The kind of problem.
const NO_BROKER: &str = "no_broker";

pub(crate) async fn run(relay: &Relay, stop: &CancellationToken) {
    let database = &relay.database;
    while !stop.is_cancelled() {
        let mut changes = relay.topology.clone();
        let topology = changes.borrow_and_update().clone();
        let joining = retry("become the destination", || async {
            let version = destination::join_without_broker(database).await?;
            // What a queue is owed must be on record before a message passes it by.
            round(database, &topology).await.map(|_| version)
        });
        let Some(version) = stop.run_until_cancelled(joining).await else {
            return;
        };
        tracing::info!("serving the queues that have `deliver_to`, with no broker");
        let outlet = Outlet {
            topology: Arc::clone(&topology),
            destination: version,
            broker: None,
        };
        let until_change = stop.child_token();
        let keeping = Poller::new("look after the queues", ROUND_INTERVAL).run(|| async {
            if destination::confirm_without_broker(database, version).await? {
                return round(database, &topology).await;
            }
            until_change.cancel();
            Ok(Remaining::Nothing)
        });
        tokio::select! {
            () = drain::run(relay, outlet, &until_change, stop) => {}
            () = end_at_change(changes, &topology, &until_change) => {}
            never = keeping => match never {},
        }
        troubles::clear_all(NO_BROKER);
    }
}

async fn round(database: &Database, topology: &Topology) -> Result<Remaining, DatabaseError> {
    let mut has_more = false;
    for record in queue_records::records(database, &topology.queues).await? {
        if topology
            .broker_queues()
            .any(|queue| queue.name == record.name)
        {
            Trouble::new(NO_BROKER, &record.name, "").raise();
            if !record.is_missing {
                queue_records::note_missing(database, &record).await?;
            }
        } else {
            queue_records::note_contents(database, &record, Contents::NONE).await?;
            has_more |= record.is_owed
                && queue_records::refill_step(database, &record)
                    .await?
                    .is_some();
        }
    }
    Ok(Remaining::more_if(has_more))
}
