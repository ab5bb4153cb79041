//! The courier's end of its queue: one subscription, which is made again whenever it fails.

use std::{sync::Arc, time::Duration};

use futures_util::StreamExt;
use lapin::{
    Acker, Connection, Consumer,
    options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions, BasicRejectOptions},
    types::FieldTable,
};
use shiponce_broker::{BrokerError, Declarer, Envelope, Letter, Socket, open_any, within};
use shiponce_service::Backoff;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};

use crate::{Line, posts::NewPost};

const PREFETCH: u16 = 64;
/// The broker takes up to three heartbeats to drop a consumer that is frozen or cut off.
const WAIT_FOR_PREDECESSOR: Duration = Duration::from_secs(40);
const PREDECESSOR_POLL: Duration = Duration::from_millis(250);
const MAX_TRACEPARENT_BYTES: usize = 255;

pub(crate) struct Intake {
    line: Arc<Line>,
    subscription: Option<Subscription>,
    /// At most one.
    subscribing: JoinSet<Subscription>,
}

struct Subscription {
    consumer: Consumer,
    _connection: Connection,
    _socket: Socket,
}

/// A message that the broker still holds too.
pub(crate) struct Arrival {
    /// Absent if it is not a message of shiponce's.
    envelope: Option<Envelope>,
    traceparent: Option<String>,
    body: Vec<u8>,
    acker: Acker,
}

impl Intake {
    pub fn new(line: Arc<Line>) -> Self {
        Self {
            line,
            subscription: None,
            subscribing: JoinSet::new(),
        }
    }

    /// Call it only while messages can be stored. Each subscription that ends with some in hand brings
    /// them nearer to the broker's delivery limit.
    pub fn open(&mut self) {
        if self.subscription.is_none() && self.subscribing.is_empty() {
            self.subscribing.spawn(keep_subscribing(self.line.clone()));
        }
    }

    /// The broker takes back whatever has not been settled.
    pub fn close(&mut self) {
        self.subscription = None;
        self.subscribing = JoinSet::new();
    }

    /// Never ends while it is closed. It may be dropped at any point.
    pub async fn next(&mut self) -> Arrival {
        loop {
            let Some(subscription) = &mut self.subscription else {
                match self.subscribing.join_next().await {
                    Some(subscribed) => self.subscription = subscribed.ok(),
                    None => std::future::pending().await,
                }
                continue;
            };
            if let Some(Ok(delivery)) = subscription.consumer.next().await {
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
                queue = self.line.queue.name,
                "lost the subscription; will make it again"
            );
            self.subscription = None;
        }
    }
}

async fn keep_subscribing(line: Arc<Line>) -> Subscription {
    let queue = &line.queue.name;
    let mut backoff = Backoff::for_outage();
    loop {
        match subscribe(&line).await {
            Ok(subscription) => {
                tracing::info!(queue, "delivering");
                return subscription;
            }
            Err(error) => tracing::warn!(queue, %error, "cannot consume; will keep trying"),
        }
        sleep(backoff.next_wait()).await;
    }
}

async fn subscribe(line: &Line) -> Result<Subscription, BrokerError> {
    let (connection, socket) = open_any(&line.urls).await?;
    await_predecessor(line, &connection).await?;
    let channel = within(connection.create_channel()).await?;
    within(channel.basic_qos(PREFETCH, BasicQosOptions::default())).await?;
    let queue = line.queue.name.as_str().into();
    let consuming = channel.basic_consume(
        queue,
        "".into(),
        BasicConsumeOptions::default(),
        FieldTable::default(),
    );
    Ok(Subscription {
        consumer: within(consuming).await?,
        _connection: connection,
        _socket: socket,
    })
}

/// What an earlier subscription has in hand comes back only when the broker drops it. Taking later
/// messages before then would let them overtake.
async fn await_predecessor(line: &Line, connection: &Connection) -> Result<(), BrokerError> {
    let queue = &line.queue.name;
    let mut declarer = Declarer::new(connection, &line.topology);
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

    /// After its post has been committed. If this fails, the message comes again.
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
