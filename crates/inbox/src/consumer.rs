//! The consume loop.
//!
//! It subscribes to one broker, and to the next whenever that fails. Deliveries are taken one at a
//! time: each is applied through the inbox, retried as `retry` decides, and only then acknowledged
//! or dead-lettered. Beside it, a second loop prunes the inbox.

use std::{collections::HashMap, error::Error, time::Duration};

use futures_util::{FutureExt, StreamExt};
use lapin::{
    Connection, ConnectionProperties,
    message::Delivery,
    options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions, BasicRejectOptions},
    types::{FieldTable, ShortString},
    uri::AMQPUri,
};
use opentelemetry::global;
use sqlx::{PgConnection, PgPool};
use tokio::time::{sleep, timeout};
use tracing::{Instrument, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::{
    Failure, InvalidUrl, Message,
    inbox::{self, Inbox},
    retry::{self, Backoff, Next},
};

const BROKER_DEADLINE: Duration = Duration::from_secs(10);
const HEARTBEAT_SECONDS: u16 = 10;
const CLOSE_DEADLINE: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(60 * 60);

type BrokerError = Box<dyn Error + Send + Sync>;

/// Takes messages from one queue, and applies each once.
pub struct Consumer {
    inbox: Inbox,
    brokers: Vec<AMQPUri>,
    queue: String,
    max_attempts: u32,
    prefetch: u16,
    retention: Duration,
}

/// What became of a delivery.
enum Handled {
    Applied,
    GivenUp(Failure),
    /// Told to stop between two tries. The broker will deliver it again.
    Interrupted,
}

fn parse_brokers(amqp_url: &str) -> Result<Vec<AMQPUri>, InvalidUrl> {
    let mut brokers = Vec::new();
    // A comma may also be part of a password.
    for url in amqp_url.replace(",amqp", " amqp").split_whitespace() {
        let mut uri: AMQPUri = url.trim_end_matches(',').parse().map_err(|_| InvalidUrl)?;
        uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        if uri.vhost.is_empty() {
            uri.vhost = "/".to_owned();
        }
        brokers.push(uri);
    }
    if brokers.is_empty() {
        return Err(InvalidUrl);
    }
    Ok(brokers)
}

impl Consumer {
    /// Replicas share a `name`, and so an inbox. `amqp_url` may list several brokers, with commas between.
    pub fn new(name: &str, pool: PgPool, amqp_url: &str, queue: &str) -> Result<Self, InvalidUrl> {
        Ok(Self {
            inbox: Inbox {
                pool,
                consumer: name.to_owned(),
                handler_deadline: Duration::from_secs(30),
                acknowledges_for: None,
            },
            brokers: parse_brokers(amqp_url)?,
            queue: queue.to_owned(),
            max_attempts: 8,
            prefetch: 16,
            retention: Duration::from_secs(400 * 24 * 60 * 60),
        })
    }

    /// How often the handler may fail on one message before it is dead-lettered. The default is 8.
    pub fn max_attempts(self, max_attempts: u32) -> Self {
        Self {
            max_attempts,
            ..self
        }
    }

    /// How many messages the broker may send ahead. The default is 16.
    pub fn prefetch(self, prefetch: u16) -> Self {
        Self {
            prefetch: prefetch.max(1),
            ..self
        }
    }

    /// How long a message's id is remembered. The default is 400 days.
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention, ..self }
    }

    /// How long one call of the handler may take. The default is 30 seconds.
    pub fn handler_deadline(mut self, deadline: Duration) -> Self {
        self.inbox.handler_deadline = deadline;
        self
    }

    /// Also calls `shiponce.acknowledge` in each transaction, so that shiponce knows what is done. The pool
    /// must lead to shiponce's database.
    pub fn acknowledging(mut self) -> Self {
        self.inbox.acknowledges_for = Some(self.queue.clone());
        self
    }

    /// Runs until `stop` completes, and lets a call of the handler that has begun finish.
    pub async fn run(
        &self,
        stop: impl Future<Output = ()>,
        handler: impl AsyncFn(&mut PgConnection, &Message) -> Result<(), Failure>,
    ) {
        let stop = stop.shared();
        let consuming = Box::pin(async {
            let mut backoff = Backoff::new();
            for broker in self.brokers.iter().cycle() {
                let Err(error) = self.consume(broker, &handler, &mut backoff, &stop).await else {
                    return;
                };
                tracing::warn!(%error, queue = self.queue, "cannot consume; will keep trying");
                if unless(&stop, sleep(backoff.next_wait())).await.is_none() {
                    return;
                }
            }
        });
        tokio::select! {
            () = consuming => {}
            () = Box::pin(self.keep_pruning()) => {}
        }
    }

    async fn keep_pruning(&self) {
        loop {
            if let Err(error) = self.prune().await {
                tracing::warn!(%error, "cannot prune the inbox");
            }
            sleep(PRUNE_EVERY).await;
        }
    }

    async fn prune(&self) -> Result<(), Failure> {
        self.inbox.prepare().await?;
        self.inbox.prune(self.retention).await
    }

    async fn subscribe(
        &self,
        broker: &AMQPUri,
    ) -> Result<(Connection, lapin::Consumer), BrokerError> {
        self.inbox
            .prepare()
            .await
            .map_err(|failure| failure.to_string())?;
        let subscribing = async {
            let connection =
                Connection::connect_uri(broker.clone(), ConnectionProperties::default()).await?;
            let channel = connection.create_channel().await?;
            let queue = ShortString::try_new(self.queue.as_str())?;
            channel
                .basic_qos(self.prefetch, BasicQosOptions::default())
                .await?;
            let deliveries = channel.basic_consume(
                queue,
                "".into(),
                BasicConsumeOptions::default(),
                FieldTable::default(),
            );
            Ok((connection, deliveries.await?))
        };
        timeout(BROKER_DEADLINE, subscribing).await?
    }

    /// Returns `Ok` only when told to stop.
    async fn consume(
        &self,
        broker: &AMQPUri,
        handler: &impl AsyncFn(&mut PgConnection, &Message) -> Result<(), Failure>,
        backoff: &mut Backoff,
        stop: &(impl Future<Output = ()> + Clone),
    ) -> Result<(), BrokerError> {
        let Some((connection, mut deliveries)) =
            unless(stop, self.subscribe(broker)).await.transpose()?
        else {
            return Ok(());
        };
        tracing::info!(queue = self.queue, "consuming");
        while let Some(delivery) = unless(stop, deliveries.next()).await {
            let delivery = delivery.ok_or("the broker cancelled the subscription")??;
            backoff.reset();
            let applying = self.apply(&delivery, handler, stop);
            match applying.instrument(span(&delivery)).await {
                // After the commit: a crash here brings the message again, and the inbox knows it.
                Handled::Applied => {
                    let ack = delivery.ack(BasicAckOptions::default());
                    timeout(BROKER_DEADLINE, ack).await??;
                }
                Handled::GivenUp(error) => {
                    let id = delivery.properties.message_id();
                    tracing::error!(%error, ?id, "sending a message to the dead-letter queue");
                    let reject = delivery.reject(BasicRejectOptions { requeue: false });
                    timeout(BROKER_DEADLINE, reject).await??;
                }
                Handled::Interrupted => break,
            }
        }
        let _ = timeout(CLOSE_DEADLINE, connection.close(200, "stopping".into())).await;
        Ok(())
    }

    /// Retries in place, because a message that went back to the queue would lose its place in line.
    async fn apply(
        &self,
        delivery: &Delivery,
        handler: &impl AsyncFn(&mut PgConnection, &Message) -> Result<(), Failure>,
        stop: &(impl Future<Output = ()> + Clone),
    ) -> Handled {
        let message = match inbox::read(&delivery.data) {
            Ok(message) => message,
            Err(failure) => return Handled::GivenUp(failure),
        };
        let mut backoff = Backoff::new();
        let mut attempts = 0;
        while let Err(error) = self.inbox.apply(&message, handler).await {
            match retry::next(error.remedy, attempts, self.max_attempts) {
                Next::TryAgain { attempts: used } => attempts = used,
                Next::DeadLetter => return Handled::GivenUp(error),
            }
            tracing::warn!(%error, id = message.id, attempts, "not applied; will try again");
            if unless(stop, sleep(backoff.next_wait())).await.is_none() {
                return Handled::Interrupted;
            }
        }
        Handled::Applied
    }
}

/// The result of `work`, unless `stop` completes first.
async fn unless<T>(
    stop: &(impl Future<Output = ()> + Clone),
    work: impl Future<Output = T>,
) -> Option<T> {
    tokio::select! {
        biased;
        () = stop.clone() => None,
        done = work => Some(done),
    }
}

/// Continues the webhook's trace, where the program has set up OpenTelemetry.
fn span(delivery: &Delivery) -> Span {
    let header = delivery
        .properties
        .headers()
        .as_ref()
        .and_then(|headers| headers.inner().get("traceparent"));
    let traceparent = header
        .and_then(|value| value.as_long_string())
        .map(ToString::to_string);
    let span = tracing::info_span!("consume", traceparent);
    if let Some(traceparent) = traceparent {
        let carrier = HashMap::from([("traceparent".to_owned(), traceparent)]);
        let _ = span.set_parent(global::get_text_map_propagator(|propagator| {
            propagator.extract(&carrier)
        }));
    }
    span
}
