//! The worker's end of its queue: one subscription, which is made again whenever it fails.

use std::{sync::Arc, time::Duration};

use futures_util::StreamExt;
use lapin::{
    Acker, Connection, Consumer,
    options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions, BasicRejectOptions},
    types::FieldTable,
};
use shiponce_broker::{BrokerError, Declarer, Envelope, Letter, Socket, open_any, within};
use shiponce_service::retry;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};

use crate::{posts::NewPost, route::Route};

const PREFETCH: u16 = 64;
/// The broker takes up to three heartbeats to drop a consumer that is frozen or cut off.
const WAIT_FOR_PREDECESSOR: Duration = Duration::from_secs(40);
const PREDECESSOR_POLL: Duration = Duration::from_millis(250);
const MAX_TRACEPARENT_BYTES: usize = 255;

pub(crate) struct Subscription {
    route: Arc<Route>,
    consuming: Option<Consuming>,
    /// The task that is subscribing, if any.
    subscribing: JoinSet<Consuming>,
}

struct Consuming {
    consumer: Consumer,
    _connection: Connection,
    _socket: Socket,
}

/// A message that the broker still holds too.
pub(crate) struct Arrival {
    /// `None` if it is not a message of shiponce's.
    envelope: Option<Envelope>,
    traceparent: Option<String>,
    body: Vec<u8>,
    acker: Acker,
}

impl Subscription {
    pub fn new(route: Arc<Route>) -> Self {
        Self {
            route,
            consuming: None,
            subscribing: JoinSet::new(),
        }
    }

    /// Subscribes. Call it only while messages can be stored. Each subscription that ends with some
    /// in hand brings them nearer to the broker's delivery limit.
    pub fn open(&mut self) {
        if self.consuming.is_none() && self.subscribing.is_empty() {
            self.subscribing.spawn(keep_subscribing(self.route.clone()));
        }
    }

    /// The broker takes back whatever has not been settled.
    pub fn close(&mut self) {
        self.consuming = None;
        self.subscribing = JoinSet::new();
    }

    /// The next message, which never comes while the subscription is closed. It is safe to cancel.
    pub async fn next(&mut self) -> Arrival {
        loop {
            let Some(consuming) = &mut self.consuming else {
                match self.subscribing.join_next().await {
                    Some(subscribed) => self.consuming = subscribed.ok(),
                    None => std::future::pending().await,
                }
                continue;
            };
            if let Some(Ok(delivery)) = consuming.consumer.next().await {
                let letter = Letter::new(delivery.data, delivery.properties);
                let is_plain = |text: &String| {
                    text.len() <= MAX_TRACEPARENT_BYTES
                        && text.bytes().all(|byte| byte.is_ascii_graphic())
                };
                return Arrival {
                    envelope: letter.envelope(),
                    traceparent: letter.traceparent().filter(is_plain),
                    body: letter.body,
                    acker: delivery.acker,
                };
            }
            tracing::warn!(
                queue = self.route.queue.name,
                "lost the subscription; will make it again"
            );
            self.consuming = None;
        }
    }
}

async fn keep_subscribing(route: Arc<Route>) -> Consuming {
    let queue = &route.queue.name;
    let consuming = retry(&format!("consume {queue}"), || subscribe(&route)).await;
    tracing::info!(queue, "delivering");
    consuming
}

async fn subscribe(route: &Route) -> Result<Consuming, BrokerError> {
    let (connection, socket) = open_any(&route.urls).await?;
    await_predecessor(route, &connection).await?;
    let channel = within(connection.create_channel()).await?;
    within(channel.basic_qos(PREFETCH, BasicQosOptions::default())).await?;
    let queue = route.queue.name.as_str().into();
    let consumer = channel.basic_consume(
        queue,
        "".into(),
        BasicConsumeOptions::default(),
        FieldTable::default(),
    );
    Ok(Consuming {
        consumer: within(consumer).await?,
        _connection: connection,
        _socket: socket,
    })
}

/// What an earlier subscription has in hand comes back only when the broker drops it. Taking later
/// messages before then would let them overtake.
async fn await_predecessor(route: &Route, connection: &Connection) -> Result<(), BrokerError> {
    let queue = &route.queue.name;
    let mut declarer = Declarer::new(connection, &route.topology);
    let give_up_at = Instant::now() + WAIT_FOR_PREDECESSOR;
    while Instant::now() < give_up_at {
        let Some(counts) = declarer.counts(queue).await? else {
            return Err(BrokerError::NoQueue(queue.clone()));
        };
        if counts.consumers == 0 {
            return Ok(());
        }
        sleep(PREDECESSOR_POLL).await;
    }
    tracing::warn!(
        queue,
        "the queue has another consumer, which takes messages that are then not posted"
    );
    Ok(())
}

impl Arrival {
    pub fn post(&self) -> Option<NewPost<'_>> {
        let envelope = self.envelope.as_ref()?;
        Some(NewPost {
            message_id: &envelope.id,
            tenant: envelope.tenant(),
            ordering_key: envelope.ordering_key.as_deref(),
            sequence: envelope.sequence(),
            traceparent: self.traceparent.as_deref(),
            body: &self.body,
        })
    }

    /// Acks the message once its post has been committed. If this fails, the message comes again.
    pub async fn settle(self) -> Result<(), BrokerError> {
        if self.envelope.is_some() {
            within(self.acker.ack(BasicAckOptions::default())).await?;
        } else {
            tracing::error!(
                "sending to the dead-letter queue a message that is not a CloudEvent of shiponce's"
            );
            within(self.acker.reject(BasicRejectOptions { requeue: false })).await?;
        }
        Ok(())
    }
}
