//! One connection to one broker. It is never mended: when it fails, the relay makes another.
//!
//! Channels are in confirm mode, and each is lent to one sender at a time.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fmt::Display,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use lapin::{Channel, Connection, options::ConfirmSelectOptions};
use shiponce_broker::{Binding, BrokerError, BrokerUrl, Declarer, Socket, Topology, open, within};
use tokio::{sync::Notify, time::timeout};

const CLOSE_DEADLINE: Duration = Duration::from_millis(500);

pub(crate) struct Broker {
    pub url: BrokerUrl,
    pub topology: Arc<Topology>,
    /// The version of the database's destination that this broker was found to be.
    pub destination: i64,
    /// The largest body that this broker has taken.
    pub largest_taken: AtomicUsize,
    connection: Connection,
    idle_channels: Mutex<Vec<Channel>>,
    /// Wakes the keeper of the queues.
    doubt: Notify,
    is_abandoned: AtomicBool,
    _socket: Socket,
}

impl Broker {
    pub async fn connect(url: &BrokerUrl, topology: Arc<Topology>) -> Result<Self, BrokerError> {
        let (connection, _socket) = open(url).await?;
        Ok(Self {
            url: url.clone(),
            topology,
            destination: 0,
            largest_taken: AtomicUsize::new(0),
            connection,
            idle_channels: Mutex::default(),
            doubt: Notify::new(),
            is_abandoned: AtomicBool::new(false),
            _socket,
        })
    }

    pub fn is_blocked(&self) -> bool {
        self.connection.status().blocked()
    }

    pub fn is_lost(&self) -> bool {
        self.is_abandoned.load(Ordering::Relaxed) || !self.connection.status().connected()
    }

    pub fn abandon(&self, error: &impl Display) {
        if !self.is_abandoned.swap(true, Ordering::Relaxed) {
            tracing::warn!(%error, "giving up this connection; what it has not confirmed will be sent again");
        }
    }

    /// A channel with nothing in flight, so that every return on it belongs to the caller's wave.
    pub async fn channel(&self) -> lapin::Result<Channel> {
        let idle = self
            .idle_channels
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop();
        if let Some(channel) = idle {
            return Ok(channel);
        }
        let channel = self.connection.create_channel().await?;
        channel
            .confirm_select(ConfirmSelectOptions::default())
            .await?;
        Ok(channel)
    }

    pub fn give_back(&self, channel: Channel) {
        self.idle_channels
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(channel);
    }

    pub fn declarer(&self) -> Declarer<'_> {
        Declarer::new(&self.connection, &self.topology)
    }

    /// Has the keeper look for a deleted queue or binding now. It does not wait for the result.
    pub fn redeclare(&self) {
        self.doubt.notify_one();
    }

    /// Waits until someone has reason to think that a queue or binding is missing.
    pub async fn doubted(&self) {
        self.doubt.notified().await;
    }

    /// Binds again each configured queue that takes one of these keys, since the broker confirms a message
    /// that only some other queue took. Returns the keys with which nothing should be sent, as for a
    /// missing queue, and why.
    pub async fn assert_bindings(&self, routing_keys: Vec<String>) -> BTreeMap<String, String> {
        let mut unbound = BTreeMap::new();
        if !self.topology.declares {
            return unbound;
        }
        let mut results = BTreeMap::new();
        for key in routing_keys {
            for queue in &self.topology.queues {
                let Some(pattern) = queue.pattern_for(&key) else {
                    continue;
                };
                let binding = (queue.name.as_str(), pattern);
                let result = match results.entry(binding) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(self.bind(&queue.name, pattern).await),
                };
                if let Err(error) = result {
                    self.redeclare();
                    unbound.insert(key.clone(), error.to_string());
                }
            }
        }
        unbound
    }

    async fn bind(&self, queue: &str, pattern: &str) -> Result<(), BrokerError> {
        let channel = within(self.channel()).await?;
        let binding = Binding {
            queue,
            exchange: &self.topology.exchange,
            pattern,
        };
        within(binding.assert(channel.clone()))
            .await
            .map_err(|error| binding.explain(error))?;
        self.give_back(channel);
        Ok(())
    }

    /// Says goodbye, if the broker is listening.
    pub async fn close(&self) {
        let _ = timeout(
            CLOSE_DEADLINE,
            self.connection.close(200, "stopping".into()),
        )
        .await;
    }
}
