//! Moves outbox rows to RabbitMQ, and to the queues that `deliver` posts. Any number of relays may run at once, with no leader.
//!
//! `drain` is the loop. The `scheduler` decides what goes next, and `claim` locks it. `batch`
//! sends that to the `outlet` in waves and commits the result, `wave` and `publish` send one wave, and `tally` says
//! what each reply means. `settle_retry` writes down what a commit could not, `queues` keeps the
//! queues declared, and `destination` sees that all relays publish to one place.

mod batch;
mod broker;
mod claim;
pub mod dead_letters;
mod destination;
mod drain;
mod error;
mod leftovers;
mod outbox;
mod outlet;
mod properties;
mod publish;
mod queue_records;
mod queues;
pub mod scheduler;
mod settle_retry;
mod tally;
mod wave;
mod without_broker;

use std::{convert::Infallible, sync::Arc, time::Duration};

use metrics::gauge;
use shiponce_broker::{BrokerUrl, BrokerUrls, Topology};
use shiponce_postgres::{Database, DatabaseError};
use shiponce_service::{
    Backoff, Poller, Remaining,
    troubles::{self, Trouble},
};
use tokio::{
    sync::{Mutex, watch},
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

pub use crate::error::RelayError;
use crate::{broker::Broker, claim::Claimer, outlet::Outlet};

/// A connection that lasted this long counts as recovered, and the next outage starts afresh.
const SETTLED_CONNECTION: Duration = Duration::from_secs(5);
const RELEASE_POLL: Duration = Duration::from_secs(2);
const LONGEST_RELEASE_REST: Duration = Duration::from_secs(18);
const RELEASED_AT_ONCE: i64 = 20_000;
const WATCH_POLL: Duration = Duration::from_secs(2);
/// The kind of problem.
const UNREACHABLE: &str = "broker_unreachable";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BrokerState {
    Disconnected,
    Connected,
    /// By a memory or disk alarm.
    Blocked,
    /// Its broker is not where the other relays publish.
    WrongDestination,
}

pub struct Relay {
    claimer: Mutex<Claimer>,
    database: Database,
    urls: Option<BrokerUrls>,
    topology: watch::Receiver<Arc<Topology>>,
    state: watch::Sender<BrokerState>,
}

impl Relay {
    pub fn new(
        database: Database,
        urls: Option<BrokerUrls>,
        topology: watch::Receiver<Arc<Topology>>,
    ) -> Self {
        tally::register_metrics();
        Self {
            claimer: Mutex::new(Claimer::new(database.clone())),
            database,
            urls,
            topology,
            state: watch::Sender::new(BrokerState::Disconnected),
        }
    }

    /// It stays `Disconnected` with no broker.
    pub fn broker_state(&self) -> watch::Receiver<BrokerState> {
        self.state.subscribe()
    }

    /// Runs until `stop`, and then commits what the broker has confirmed.
    pub async fn run(&self, stop: &CancellationToken) {
        let releasing = Poller::new("look for held rows", RELEASE_POLL).run(|| self.release_held());
        let watching = Poller::new("look for unacknowledged messages", WATCH_POLL)
            .run(|| queue_records::find_unacknowledged(&self.database));
        let publishing = async {
            match &self.urls {
                Some(urls) => {
                    _ = tokio::join!(
                        self.stay_connected(urls, stop),
                        stop.run_until_cancelled(self.keep_claiming(urls))
                    )
                }
                None => without_broker::run(self, stop).await,
            }
        };
        tokio::join!(
            Box::pin(publishing),
            stop.run_until_cancelled(releasing),
            stop.run_until_cancelled(watching)
        );
        self.claimer.lock().await.finish_markings().await;
    }

    async fn keep_claiming(&self, urls: &BrokerUrls) -> Infallible {
        let claiming =
            Poller::new("claim the destination", destination::CLAIM_EVERY).without_backoff();
        claiming
            .run(|| async {
                let topology = self.topology.borrow().clone();
                destination::claim(&self.database, urls, &topology).await
            })
            .await
    }

    async fn stay_connected(&self, urls: &BrokerUrls, stop: &CancellationToken) {
        let mut backoff = Backoff::for_outage();
        for url in urls.in_turn() {
            if stop.is_cancelled() {
                return;
            }
            self.report(BrokerState::Disconnected);
            let mut changes = self.topology.clone();
            let topology = changes.borrow_and_update().clone();
            let connecting = Box::pin(self.connect(url, urls, topology.clone()));
            match stop.run_until_cancelled(connecting).await {
                Some(Ok(broker)) => {
                    tracing::info!(%url, "connected to the broker");
                    let connected_at = Instant::now();
                    let outlet = Outlet {
                        topology: topology.clone(),
                        destination: broker.destination,
                        broker: Some(broker.clone()),
                    };
                    let until_change = stop.child_token();
                    tokio::select! {
                        () = drain::run(self, outlet, &until_change, stop) => {}
                        () = end_at_change(changes, &topology, &until_change) => {}
                        () = queues::keep(&self.database, &broker) => {}
                    }
                    if connected_at.elapsed() > SETTLED_CONNECTION {
                        backoff.reset();
                    }
                }
                Some(Err(RelayError::Database(error))) => {
                    tracing::warn!(%error, "cannot check the destination; will keep trying");
                    troubles::clear_all(UNREACHABLE);
                }
                Some(Err(error)) => {
                    tracing::warn!(%url, %error, "cannot use the broker; will keep trying");
                    Trouble::new(UNREACHABLE, "broker", format!("{url}: {error}")).raise();
                }
                None => return,
            }
            self.report(BrokerState::Disconnected);
            stop.run_until_cancelled(sleep(backoff.next_wait())).await;
        }
    }

    /// Returns held rows to `pending` once the dead row before them has been retried or discarded.
    /// It polls, because a relay that read that row as dead may hold more just after the retry.
    async fn release_held(&self) -> Result<Remaining, DatabaseError> {
        let started = Instant::now();
        let rows = outbox::release_held(&self.database, RELEASED_AT_ONCE).await?;
        if rows > 0 {
            tracing::info!(rows, "released rows that no longer wait behind a dead one");
        } else {
            // A slow look is repeated less often, to keep to about a twentieth of the time.
            sleep(LONGEST_RELEASE_REST.min(started.elapsed() * 20)).await;
        }
        Ok(Remaining::more_if(rows > 0))
    }

    async fn connect(
        &self,
        url: &BrokerUrl,
        urls: &BrokerUrls,
        topology: Arc<Topology>,
    ) -> Result<Arc<Broker>, RelayError> {
        let mut broker = Broker::connect(url, topology).await?;
        let on_waiting = || self.report(BrokerState::WrongDestination);
        broker.destination = destination::join(&self.database, &broker, urls, on_waiting).await?;
        queues::prepare(&self.database, &broker).await?;
        Ok(Arc::new(broker))
    }

    fn report(&self, state: BrokerState) {
        if self.urls.is_none() {
            return;
        }
        let before = self.state.send_replace(state);
        match state {
            _ if state == before => {}
            BrokerState::Blocked => {
                tracing::warn!("the broker has blocked publishing: clear its memory or disk alarm");
                Trouble::new(UNREACHABLE, "broker", "a memory or disk alarm blocks it").raise();
            }
            BrokerState::Connected => {
                if before == BrokerState::Blocked {
                    tracing::info!("the broker takes messages again");
                }
                troubles::clear_all(UNREACHABLE);
            }
            BrokerState::Disconnected => {
                Trouble::new(UNREACHABLE, "broker", "the connection was lost").raise()
            }
            BrokerState::WrongDestination => {
                tracing::warn!(
                    "the last relay published elsewhere; this one publishes nothing while such a relay is running"
                );
                troubles::clear_all(UNREACHABLE);
            }
        }
        let is_connected = matches!(state, BrokerState::Connected | BrokerState::Blocked);
        gauge!("shiponce_broker_connected").set(u8::from(is_connected));
        gauge!("shiponce_broker_blocked").set(u8::from(state == BrokerState::Blocked));
    }
}

/// Has the drain end as it does at a stop, so that the next connection takes the new settings. Never returns.
async fn end_at_change(
    mut changes: watch::Receiver<Arc<Topology>>,
    current: &Topology,
    drain: &CancellationToken,
) {
    if changes
        .wait_for(|new| !new.publishes_like(current))
        .await
        .is_ok()
    {
        tracing::info!("the queues in the settings have changed; connecting again");
        drain.cancel();
    }
    std::future::pending().await
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use shiponce_broker::BrokerSettings;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_still_tries_to_connect_after_an_hour() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let database = Database::new(&format!("postgres://{address}/none"), "test", 1).unwrap();
        let topology = Topology::new(BrokerSettings::default(), Vec::new()).unwrap();
        let urls: BrokerUrls = format!("amqp://{address}").parse().unwrap();
        let relay = Relay::new(
            database,
            Some(urls.clone()),
            watch::channel(Arc::new(topology)).1,
        );
        let stop = CancellationToken::new();
        let started = Instant::now();
        let late_tries = AtomicU32::new(0);
        let hang_up = async {
            while late_tries.load(Ordering::Relaxed) < 3 {
                drop(listener.accept().await.unwrap());
                late_tries.fetch_add(
                    u32::from(started.elapsed() > Duration::from_secs(3600)),
                    Ordering::Relaxed,
                );
            }
        };
        tokio::select! {
            () = relay.stay_connected(&urls, &stop) => panic!("gave up after {:?}", started.elapsed()),
            () = hang_up => assert!(started.elapsed() > Duration::from_secs(3600)),
        }
    }
}
