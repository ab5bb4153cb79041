//! The exchange, queues and bindings that the settings ask for.
//!
//! There is one topic exchange. Each queue is a quorum queue, with a second one, `NAME.dead`, for
//! what its consumers reject. Declaring changes nothing that exists, so every connection does it.

use lapin::{
    Channel, Connection, ExchangeKind,
    options::{ExchangeDeclareOptions, QueueBindOptions, QueueDeclareOptions},
    protocol::AMQPSoftError,
    types::{AMQPValue, FieldTable},
};
use serde::Deserialize;

use crate::broker::soft_error;

/// Leaves room for `.dead` in AMQP's 255 bytes.
const MAX_NAME_BYTES: usize = 250;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct BrokerSettings {
    pub exchange: String,
    pub declare: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueueSettings {
    pub name: String,
    pub bind: Vec<String>,
    #[serde(default)]
    pub single_active_consumer: bool,
}

#[derive(Debug)]
pub struct Topology {
    pub exchange: String,
    pub declares: bool,
    pub queues: Vec<QueueSettings>,
}

impl Default for BrokerSettings {
    fn default() -> Self {
        Self {
            exchange: "shiponce".to_owned(),
            declare: true,
        }
    }
}

impl Topology {
    /// The error names the setting.
    pub fn new(broker: BrokerSettings, mut queues: Vec<QueueSettings>) -> Result<Self, String> {
        if queues.is_empty() {
            let queue = |name: &str, bind: &str| QueueSettings {
                name: name.to_owned(),
                bind: vec![bind.to_owned()],
                single_active_consumer: false,
            };
            queues = vec![
                queue("shiponce.fulfilment", "*.order.paid"),
                queue("shiponce.review", "*.payment.needs_review"),
            ];
        }
        for queue in &queues {
            check_name("[[queue]] `name`", &queue.name)?;
        }
        for pattern in queues.iter().flat_map(|queue| &queue.bind) {
            check_name("[[queue]] `bind`", pattern)?;
        }
        check_name("[broker] `exchange`", &broker.exchange)?;
        Ok(Self {
            exchange: broker.exchange,
            declares: broker.declare,
            queues,
        })
    }

    /// The queues in the settings that this routing key reaches.
    pub fn queues_for(&self, routing_key: &str) -> impl Iterator<Item = &QueueSettings> {
        let words: Vec<&str> = routing_key.split('.').collect();
        let is_bound =
            move |pattern: &String| matches(&pattern.split('.').collect::<Vec<_>>(), &words);
        self.queues
            .iter()
            .filter(move |queue| queue.bind.iter().any(&is_bound))
    }

    /// Whether a returned message means that a queue or binding of our own has been deleted.
    pub(crate) fn should_route(&self, routing_key: &str) -> bool {
        self.declares && self.queues_for(routing_key).next().is_some()
    }

    pub(crate) async fn declare(&self, connection: &Connection) -> lapin::Result<()> {
        let mut channel = connection.create_channel().await?;
        let options = ExchangeDeclareOptions {
            durable: true,
            passive: !self.declares,
            ..Default::default()
        };
        channel
            .exchange_declare(
                self.exchange.as_str().into(),
                ExchangeKind::Topic,
                options,
                FieldTable::default(),
            )
            .await?;
        if self.declares {
            for queue in &self.queues {
                self.declare_bound(connection, &mut channel, queue).await?;
            }
        }
        channel.close(200, "declared".into()).await
    }

    async fn declare_bound(
        &self,
        connection: &Connection,
        channel: &mut Channel,
        queue: &QueueSettings,
    ) -> lapin::Result<()> {
        let dead = queue.dead_letter_name();
        declare_queue(connection, channel, &dead, quorum()).await?;
        declare_queue(connection, channel, &queue.name, queue.arguments(&dead)).await?;
        for pattern in &queue.bind {
            channel
                .queue_bind(
                    queue.name.as_str().into(),
                    self.exchange.as_str().into(),
                    pattern.as_str().into(),
                    QueueBindOptions::default(),
                    FieldTable::default(),
                )
                .await?;
        }
        Ok(())
    }
}

fn check_name(setting: &str, text: &str) -> Result<(), String> {
    if !(1..=MAX_NAME_BYTES).contains(&text.len()) || text.contains(char::is_control) {
        return Err(format!(
            "{setting} must be 1 to {MAX_NAME_BYTES} bytes with no control character"
        ));
    }
    Ok(())
}

impl QueueSettings {
    pub(crate) fn dead_letter_name(&self) -> String {
        format!("{}.dead", self.name)
    }

    /// Without the last two, RabbitMQ may drop a message on its way to the dead-letter queue.
    fn arguments(&self, dead: &str) -> FieldTable {
        let mut arguments = quorum();
        for (name, value) in [
            ("x-dead-letter-exchange", ""),
            ("x-dead-letter-routing-key", dead),
            ("x-dead-letter-strategy", "at-least-once"),
            ("x-overflow", "reject-publish"),
        ] {
            arguments.insert(name.into(), AMQPValue::LongString(value.into()));
        }
        if self.single_active_consumer {
            arguments.insert("x-single-active-consumer".into(), AMQPValue::Boolean(true));
        }
        arguments
    }
}

fn quorum() -> FieldTable {
    let mut arguments = FieldTable::default();
    arguments.insert(
        "x-queue-type".into(),
        AMQPValue::LongString("quorum".into()),
    );
    arguments
}

async fn declare_queue(
    connection: &Connection,
    channel: &mut Channel,
    name: &str,
    arguments: FieldTable,
) -> lapin::Result<()> {
    let options = QueueDeclareOptions {
        durable: true,
        ..Default::default()
    };
    match channel.queue_declare(name.into(), options, arguments).await {
        // Stopping every shipment over a queue's arguments would be the greater harm.
        Err(error) if soft_error(&error) == Some(AMQPSoftError::PRECONDITIONFAILED) => {
            tracing::warn!(queue = name, %error, "the queue exists with other arguments, and is used as it is");
            *channel = connection.create_channel().await?;
            Ok(())
        }
        declared => declared.map(drop),
    }
}

/// A topic exchange's rule: `*` is one word, and `#` any number.
fn matches(pattern: &[&str], words: &[&str]) -> bool {
    match (pattern, words) {
        ([], _) => words.is_empty(),
        (["#", rest @ ..], _) => (0..=words.len()).any(|skipped| matches(rest, &words[skipped..])),
        ([first, rest @ ..], [word, others @ ..]) => {
            (*first == "*" || first == word) && matches(rest, others)
        }
        (_, []) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_a_topic_exchange_does() {
        let key = ["acme", "order", "paid"];
        let is_match = |pattern: &str| matches(&pattern.split('.').collect::<Vec<_>>(), &key);
        for pattern in [
            "#",
            "*.order.paid",
            "acme.#",
            "#.paid",
            "acme.#.order.paid",
            "*.*.*",
            "acme.order.paid.#",
        ] {
            assert!(is_match(pattern), "{pattern}");
        }
        for pattern in ["*", "*.paid", "order.paid", "acme.order.paid.*", "other.#"] {
            assert!(!is_match(pattern), "{pattern}");
        }
    }
}
