//! Moves outbox rows to RabbitMQ. Any number of relays may run at once, with no leader.
//!
//! `drain` is the loop. The `scheduler` decides what goes next, and `claim` locks it. `batch`
//! sends that in waves and commits the result, `wave` and `publish` send one wave, and `tally` says
//! what each reply means. `settle_retry` writes down what a commit could not, and `queues` keeps the
//! queues declared.

mod batch;
mod broker;
mod claim;
mod drain;
mod outbox;
mod publish;
mod queue_records;
mod queues;
pub mod scheduler;
mod settle_retry;
mod tally;
mod wave;

use std::{sync::Arc, time::Duration};

use metrics::gauge;
use shiponce_broker::{BrokerError, BrokerUrls, Topology};
use shiponce_postgres::{Database, DatabaseError};
use shiponce_service::{Backoff, Poller, Remaining};
use tokio::{
    sync::{Mutex, watch},
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use crate::{broker::Broker, claim::Claimer, outbox::watches};

/// A connection that lasted this long counts as recovered, and the next outage starts afresh.
const SETTLED_CONNECTION: Duration = Duration::from_secs(5);
const RELEASE_POLL: Duration = Duration::from_secs(2);
const LONGEST_RELEASE_REST: Duration = Duration::from_secs(18);
const RELEASED_AT_ONCE: i64 = 20_000;
const WATCH_POLL: Duration = Duration::from_secs(2);
const WATCHES_AT_ONCE: i64 = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BrokerState {
    Disconnected,
    Connected,
    /// By a memory or disk alarm.
    Blocked,
}

pub struct Relay {
    claimer: Mutex<Claimer>,
    database: Database,
    urls: BrokerUrls,
    topology: watch::Receiver<Arc<Topology>>,
    state: watch::Sender<BrokerState>,
}

impl Relay {
    pub fn new(
        database: Database,
        urls: BrokerUrls,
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

    pub fn broker_state(&self) -> watch::Receiver<BrokerState> {
        self.state.subscribe()
    }

    /// Runs until `stop`, and then commits what the broker has confirmed.
    pub async fn run(&self, stop: &CancellationToken) {
        let releasing = Poller::new("look for held rows", RELEASE_POLL).run(|| self.release_held());
        let tidying = Poller::new("review the watches", WATCH_POLL).run(|| self.end_watches());
        tokio::join!(
            self.stay_connected(stop),
            stop.run_until_cancelled(releasing),
            stop.run_until_cancelled(tidying)
        );
        self.claimer.lock().await.finish_markings().await;
    }

    async fn stay_connected(&self, stop: &CancellationToken) {
        let mut backoff = Backoff::for_outage();
        for url in self.urls.in_turn() {
            if stop.is_cancelled() {
                return;
            }
            self.report(BrokerState::Disconnected);
            let mut changes = self.topology.clone();
            let topology = changes.borrow_and_update().clone();
            let connecting = async {
                let broker = Broker::connect(url, topology.clone()).await?;
                queues::prepare(&self.database, &broker).await?;
                Ok::<_, BrokerError>(Arc::new(broker))
            };
            match stop.run_until_cancelled(connecting).await {
                Some(Ok(broker)) => {
                    tracing::info!(%url, "connected to the broker");
                    let connected_at = Instant::now();
                    let until_change = stop.child_token();
                    tokio::select! {
                        () = drain::run(self, broker.clone(), &until_change, stop) => {}
                        () = end_at_change(changes, &topology, &until_change) => {}
                        () = queues::keep(&self.database, &broker) => {}
                    }
                    if connected_at.elapsed() > SETTLED_CONNECTION {
                        backoff.reset();
                    }
                }
                Some(Err(error)) => {
                    tracing::warn!(%url, %error, "cannot use the broker; will keep trying")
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

    /// Only tidies up: a message counts as acknowledged whether or not its watch is still there.
    async fn end_watches(&self) -> Result<Remaining, DatabaseError> {
        if !self.topology.borrow().has_watches() {
            return Ok(Remaining::Nothing);
        }
        let reviewed = watches::review(&self.database, WATCHES_AT_ONCE).await?;
        Ok(Remaining::more_if(reviewed == WATCHES_AT_ONCE))
    }

    fn report(&self, state: BrokerState) {
        match (self.state.send_replace(state), state) {
            (BrokerState::Connected, BrokerState::Blocked) => {
                tracing::warn!("the broker has blocked publishing: clear its memory or disk alarm");
            }
            (BrokerState::Blocked, BrokerState::Connected) => {
                tracing::info!("the broker takes messages again")
            }
            _ => {}
        }
        gauge!("shiponce_broker_connected").set(u8::from(state != BrokerState::Disconnected));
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
        let relay = Relay::new(
            database,
            format!("amqp://{address}").parse().unwrap(),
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
            () = relay.stay_connected(&stop) => panic!("gave up after {:?}", started.elapsed()),
            () = hang_up => assert!(started.elapsed() > Duration::from_secs(3600)),
        }
    }
}
