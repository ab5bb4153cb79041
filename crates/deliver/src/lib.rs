//! Posts a queue's messages to an HTTP endpoint.
//!
//! RabbitMQ cannot set one key aside, and takes back what a consumer holds for too long. So each
//! message is moved into Postgres and acked at once, and is posted from there. One process at a time
//! holds a queue's lease, which keeps the order of arrival. The others stand by.
//!
//! `courier` is the loop. `intake` is its end of the queue, `target` posts one message, and `patience`
//! decides what follows from the answer.

mod courier;
mod intake;
mod patience;
mod target;

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use shiponce_broker::{BrokerUrls, QueueSettings, Topology};
use shiponce_store::{Database, posts::Lease};
use tokio_util::sync::CancellationToken;

use crate::courier::Courier;
pub use crate::target::Target;

/// How soon another process takes over from one that has died.
const LEASE: Duration = Duration::from_secs(6);

/// One queue, and all that it takes to deliver it.
struct Line {
    database: Database,
    urls: BrokerUrls,
    topology: Arc<Topology>,
    queue: QueueSettings,
    target: Target,
    lease: Lease,
}

/// Runs until `stop`, and then lets the posts under way end.
pub async fn run(
    database: &Database,
    urls: &BrokerUrls,
    topology: Topology,
    targets: Vec<(QueueSettings, Target)>,
    stop: &CancellationToken,
) {
    let topology = Arc::new(topology);
    let holder = hex::encode(rand::random::<[u8; 16]>());
    let couriers = targets.into_iter().map(|(queue, target)| {
        let line = Line {
            database: database.clone(),
            urls: urls.clone(),
            topology: topology.clone(),
            lease: Lease {
                queue: queue.name.clone(),
                holder: holder.clone(),
                duration: LEASE,
            },
            queue,
            target,
        };
        Courier::new(Arc::new(line)).run(stop)
    });
    tokio::join!(join_all(couriers), stop.cancelled());
}
