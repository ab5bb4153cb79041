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

use lapin::{
    Channel, Connection, ExchangeKind,
    options::{ConfirmSelectOptions, ExchangeDeclareOptions},
    protocol::AMQPSoftError,
};
use shiponce_broker::{
    Binding, BrokerError, BrokerUrl, Declarer, QueueSettings, Socket, Topology, open, soft_error,
    within,
};
use tokio::{sync::Notify, time::timeout};

use crate::{outbox::Row, scheduler::Route};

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

/// What is asked of the broker before a batch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Check<'a> {
    /// It is made afresh, since the broker confirms a message that only some other queue took.
    Binding { queue: &'a str, pattern: &'a str },
    /// A message to one that is missing would close its channel, and leave the others there in doubt.
    Exchange(&'a str),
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

    /// The routes of these rows with which nothing should be sent, and why.
    pub async fn closed_routes<'a>(
        &self,
        rows: impl Iterator<Item = &'a Row>,
    ) -> BTreeMap<Route, String> {
        let samples: BTreeMap<Route, &Row> = rows.map(|row| (row.route, row)).collect();
        let mut failures: BTreeMap<Check, Option<String>> = BTreeMap::new();
        let mut closed = BTreeMap::new();
        for (route, row) in samples {
            let checks = self.checks_for(row).unwrap_or_else(|reason| {
                closed.insert(route, reason);
                Vec::new()
            });
            for check in checks {
                let failure = match failures.entry(check) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(self.run(check).await.err()),
                };
                closed.extend(failure.clone().map(|reason| (route, reason)));
            }
        }
        closed
    }

    /// The error says why the settings forbid the row.
    fn checks_for<'a>(&'a self, row: &'a Row) -> Result<Vec<Check<'a>>, String> {
        let key = row.routing_key();
        let binding = |queue: &'a QueueSettings| {
            Some(Check::Binding {
                queue: &queue.name,
                pattern: queue.pattern_for(key)?,
            })
        };
        match row.foreign_exchange() {
            None if self.topology.declares => {
                Ok(self.topology.broker_queues().filter_map(binding).collect())
            }
            None => Ok(Vec::new()),
            Some(exchange) => {
                self.topology.allow_publish(exchange, key)?;
                Ok(Vec::from_iter(
                    (!exchange.is_empty()).then_some(Check::Exchange(exchange)),
                ))
            }
        }
    }

    async fn run(&self, check: Check<'_>) -> Result<(), String> {
        match check {
            Check::Binding { queue, pattern } => self.bind(queue, pattern).await.map_err(|error| {
                self.redeclare();
                error.to_string()
            }),
            Check::Exchange(name) => {
                self.require_exchange(name)
                    .await
                    .map_err(|error| match &error {
                        BrokerError::Amqp(error)
                            if soft_error(error) == Some(AMQPSoftError::NOTFOUND) =>
                        {
                            format!("the broker has no exchange {name:?}")
                        }
                        _ => error.to_string(),
                    })
            }
        }
    }

    async fn require_exchange(&self, name: &str) -> Result<(), BrokerError> {
        let channel = within(self.channel()).await?;
        let passive = ExchangeDeclareOptions {
            passive: true,
            ..Default::default()
        };
        within(channel.exchange_declare(
            name.into(),
            ExchangeKind::Direct,
            passive,
            Default::default(),
        ))
        .await?;
        self.give_back(channel);
        Ok(())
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
