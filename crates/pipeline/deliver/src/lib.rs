//! Posts a queue's messages to an HTTP endpoint.
//!
//! Such a queue is the table `posts`, which relays write. RabbitMQ could not set one key aside, and would take back
//! what is held for too long. One process at a time holds a queue's lease, and the others stand by.
//!
//! `worker` is the loop, `target` posts one message, and `failures` decides what follows from the answer.

mod failures;
mod lease;
pub mod posts;
mod route;
mod target;
mod worker;

use std::sync::Arc;

use futures_util::future::join_all;
use shiponce_broker::{QueueSettings, Topology};
use shiponce_postgres::Database;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use crate::target::Target;
use crate::{lease::Lease, route::Route, worker::Worker};

/// What the settings ask for.
pub struct Deliveries {
    pub topology: Arc<Topology>,
    pub targets: Vec<(QueueSettings, Arc<Target>)>,
}

/// Runs until `stop`, and then lets the posts under way end. A change of the settings starts it afresh.
pub async fn run(
    database: &Database,
    mut settings: watch::Receiver<Arc<Deliveries>>,
    stop: &CancellationToken,
) {
    while !stop.is_cancelled() {
        let deliveries = settings.borrow_and_update().clone();
        if deliveries.targets.is_empty() {
            tracing::info!("nothing is posted, because no [[queue]] has `deliver_to`");
        }
        let until_change = stop.child_token();
        let end_at_change = async {
            if let Some(Ok(())) = stop.run_until_cancelled(settings.changed()).await {
                until_change.cancel();
            }
        };
        tokio::join!(deliver(database, &deliveries, &until_change), end_at_change);
    }
}

async fn deliver(database: &Database, deliveries: &Deliveries, stop: &CancellationToken) {
    let holder = hex::encode(rand::random::<[u8; 16]>());
    let workers = deliveries.targets.iter().cloned().map(|(queue, target)| {
        let route = Route {
            database: database.clone(),

            topology: deliveries.topology.clone(),
            lease: Lease {
                queue: queue.name.clone(),
                holder: holder.clone(),
            },
            queue,
            target,
        };
        Worker::new(Arc::new(route)).run(stop)
    });
    tokio::join!(join_all(workers), stop.cancelled());
}
