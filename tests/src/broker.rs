//! Looking at the queues, and meddling with them.

use futures_util::StreamExt;
use lapin::{
    BasicProperties, Channel, Connection, ConnectionProperties, ExchangeKind,
    options::*,
    types::{AMQPValue, FieldTable},
};
use serde_json::Value;

use crate::wait;

const ACKED_AT_ONCE: usize = 500;

pub struct Broker {
    connection: Connection,
}

#[derive(Debug)]
pub struct Message {
    pub id: String,
    pub routing_key: String,
    pub properties: BasicProperties,
    pub bytes: Vec<u8>,
}

impl Message {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap()
    }
}

pub fn table(pairs: &[(&str, AMQPValue)]) -> FieldTable {
    let mut table = FieldTable::default();
    for (name, value) in pairs {
        table.insert((*name).into(), value.clone());
    }
    table
}

pub fn text(value: &str) -> AMQPValue {
    AMQPValue::LongString(value.into())
}

impl Broker {
    pub async fn connect(url: &str) -> Self {
        Self {
            connection: Connection::connect(url, ConnectionProperties::default())
                .await
                .unwrap(),
        }
    }

    pub async fn channel(&self) -> Channel {
        self.connection.create_channel().await.unwrap()
    }

    pub async fn declare(&self, exchange: &str, queue: &str, pattern: &str, arguments: FieldTable) {
        let channel = self.channel().await;
        let durable = ExchangeDeclareOptions {
            durable: true,
            ..Default::default()
        };
        channel
            .exchange_declare(exchange.into(), ExchangeKind::Topic, durable, table(&[]))
            .await
            .unwrap();
        channel
            .queue_declare(
                queue.into(),
                QueueDeclareOptions {
                    durable: true,
                    ..Default::default()
                },
                arguments,
            )
            .await
            .unwrap();
        channel
            .queue_bind(
                queue.into(),
                exchange.into(),
                pattern.into(),
                Default::default(),
                table(&[]),
            )
            .await
            .unwrap();
    }

    pub async fn delete_queue(&self, queue: &str) {
        self.channel()
            .await
            .queue_delete(queue.into(), Default::default())
            .await
            .unwrap();
    }

    pub async fn publish(&self, queue: &str, body: &[u8]) {
        let channel = self.channel().await;
        channel.confirm_select(Default::default()).await.unwrap();
        let confirm = channel.basic_publish(
            "".into(),
            queue.into(),
            Default::default(),
            body,
            Default::default(),
        );
        assert!(confirm.await.unwrap().await.unwrap().is_ack());
    }

    /// Messages that are ready. Absent if there is no such queue, or it has no leader.
    pub async fn depth(&self, queue: &str) -> Option<u32> {
        let channel = self.channel().await;
        let passive = QueueDeclareOptions {
            passive: true,
            ..Default::default()
        };
        let declared = channel.queue_declare(queue.into(), passive, table(&[]));
        Some(declared.await.ok()?.message_count())
    }

    /// As a consumer does that gives up on each.
    pub async fn reject(&self, queue: &str, count: usize) {
        let channel = self.channel().await;
        for _ in 0..count {
            let mut got = None;
            wait::until("a message comes", async || {
                got = channel
                    .basic_get(queue.into(), Default::default())
                    .await
                    .unwrap();
                got.is_some()
            })
            .await;
            got.unwrap()
                .reject(BasicRejectOptions { requeue: false })
                .await
                .unwrap();
        }
        channel.close(200, "done".into()).await.unwrap();
    }

    /// Takes everything that is in the queue now. A marker sent behind it shows where that ends.
    pub async fn take_all(&self, queue: &str) -> Vec<Message> {
        let marker = rand::random::<u128>().to_le_bytes();
        self.publish(queue, &marker).await;
        let channel = self.channel().await;
        let mut messages = Vec::new();
        channel.basic_qos(2000, Default::default()).await.unwrap();
        let mut deliveries = channel
            .basic_consume(queue.into(), "".into(), Default::default(), table(&[]))
            .await
            .unwrap();
        loop {
            let delivery = tokio::time::timeout(wait::DEADLINE, deliveries.next())
                .await
                .expect("no message came")
                .unwrap()
                .unwrap();
            let is_marker = delivery.data == marker;
            if is_marker || (messages.len() + 1).is_multiple_of(ACKED_AT_ONCE) {
                delivery
                    .acker
                    .ack(BasicAckOptions { multiple: true })
                    .await
                    .unwrap();
            }
            if is_marker {
                channel.close(200, "done".into()).await.unwrap();
                return messages;
            }
            let id = delivery
                .properties
                .message_id()
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default();
            messages.push(Message {
                id,
                routing_key: delivery.routing_key.to_string(),
                properties: delivery.properties,
                bytes: delivery.data,
            });
        }
    }
}
