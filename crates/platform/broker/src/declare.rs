//! Asking the broker what exists, and declaring and binding what the settings ask for.
//!
//! Each queue is a quorum queue. What its consumers reject goes through the direct exchange
//! `EXCHANGE.dead` to a second queue, `NAME.dead`. A "no" from the broker closes the channel, so the
//! next request opens another.

use lapin::{
    Channel, Connection, ExchangeKind,
    options::{
        ExchangeDeclareOptions, ExchangeDeleteOptions, QueueBindOptions, QueueDeclareOptions,
    },
    protocol::AMQPSoftError,
    types::{AMQPValue, FieldTable},
};

use crate::{
    BrokerError, QueueSettings, Topology,
    connection::{soft_error, within},
};

/// RabbitMQ 4 drops a message after 20 deliveries unless the queue has another limit. Its own word
/// for none, -1, makes 3.x drop a message at its first return. This number is safe on both.
pub const ENDLESS_DELIVERIES: i32 = i32::MAX;

pub struct Declarer<'a> {
    connection: &'a Connection,
    topology: &'a Topology,
    channel: Option<Channel>,
}

pub struct Binding<'a> {
    pub queue: &'a str,
    pub exchange: &'a str,
    pub pattern: &'a str,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Without those that a consumer has in hand.
    pub messages: u32,
    pub consumers: u32,
}

impl<'a> Declarer<'a> {
    pub fn new(connection: &'a Connection, topology: &'a Topology) -> Self {
        Self {
            connection,
            topology,
            channel: None,
        }
    }

    /// Keeps the channel only after an answer, so a late one is never taken for the next request's.
    async fn ask<T, F>(&mut self, request: impl FnOnce(Channel) -> F) -> Result<T, BrokerError>
    where
        F: Future<Output = lapin::Result<T>>,
    {
        let channel = match self.channel.take() {
            Some(channel) => channel,
            None => within(self.connection.create_channel()).await?,
        };
        let answer = within(request(channel.clone())).await?;
        self.channel = Some(channel);
        Ok(answer)
    }

    /// The error is the broker's own if the exchange does not exist.
    pub async fn require_exchange(&mut self) -> Result<(), BrokerError> {
        let passive = ExchangeDeclareOptions {
            passive: true,
            ..Default::default()
        };
        let topology = self.topology;
        self.exchange(&topology.exchange, ExchangeKind::Topic, passive)
            .await
    }

    pub async fn has_exchange(&mut self) -> Result<bool, BrokerError> {
        let topology = self.topology;
        self.has_exchange_named(&topology.exchange).await
    }

    pub async fn has_exchange_named(&mut self, name: &str) -> Result<bool, BrokerError> {
        let passive = ExchangeDeclareOptions {
            passive: true,
            ..Default::default()
        };
        match self.exchange(name, ExchangeKind::Fanout, passive).await {
            Err(error) if error.is(AMQPSoftError::NOTFOUND) => Ok(false),
            answer => answer.map(|()| true),
        }
    }

    /// Declares an exchange that carries nothing, and is there only to be found.
    pub async fn declare_marker(&mut self, name: &str) -> Result<(), BrokerError> {
        let internal = ExchangeDeclareOptions {
            internal: true,
            ..durable_exchange()
        };
        self.exchange(name, ExchangeKind::Fanout, internal).await
    }

    pub async fn delete_marker(&mut self, name: &str) -> Result<(), BrokerError> {
        let options = ExchangeDeleteOptions::default();
        self.ask(|channel| async move { channel.exchange_delete(name.into(), options).await })
            .await
    }

    /// Returns whether it already exists with an `alternate-exchange`, which the broker reveals only
    /// by objecting to a declaration without one.
    pub async fn declare_exchange(&mut self) -> Result<bool, BrokerError> {
        let topology = self.topology;
        let declared = self
            .exchange(&topology.exchange, ExchangeKind::Topic, durable_exchange())
            .await;
        match declared {
            Err(error)
                if error.is(AMQPSoftError::PRECONDITIONFAILED)
                    && error.to_string().contains("'alternate-exchange'") =>
            {
                Ok(true)
            }
            declared => declared.map(|()| false),
        }
    }

    async fn exchange(
        &mut self,
        name: &str,
        kind: ExchangeKind,
        options: ExchangeDeclareOptions,
    ) -> Result<(), BrokerError> {
        self.ask(|channel| async move {
            channel
                .exchange_declare(name.into(), kind, options, FieldTable::default())
                .await
        })
        .await
        .map_err(|error| error.needing(format!("`configure` on the exchange {name}")))
    }

    /// Absent if there is no such queue.
    pub async fn depth(&mut self, name: &str) -> Result<Option<u32>, BrokerError> {
        Ok(self.counts(name).await?.map(|counts| counts.messages))
    }

    pub async fn counts(&mut self, name: &str) -> Result<Option<Counts>, BrokerError> {
        let passive = QueueDeclareOptions {
            passive: true,
            ..Default::default()
        };
        match self.queue(name, passive, FieldTable::default()).await {
            Err(error) if error.is_no_queue() => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Declares a queue, after the place where its rejected messages go.
    pub async fn declare_queue(&mut self, queue: &QueueSettings) -> Result<(), BrokerError> {
        self.keep_dead_letter_queue(queue).await?;
        self.route_dead_letters(queue).await?;
        let name = &queue.name;
        let dead_exchange = self.topology.dead_letter_exchange();
        let arguments = queue_arguments(queue, &dead_exchange);
        match self.queue(name, durable_queue(), arguments).await {
            Ok(_) => Ok(()),
            Err(error) => Err(error.needing(format!(
                "`configure` and `read` on the queue {name}, and `write` on the exchange {dead_exchange}"
            ))),
        }
    }

    /// Returns what it holds, or nothing if it had to be declared.
    pub async fn keep_dead_letter_queue(
        &mut self,
        queue: &QueueSettings,
    ) -> Result<Option<Counts>, BrokerError> {
        let name = queue.dead_letter_name();
        let counts = self.counts(&name).await?;
        if counts.is_none() {
            self.declare_dead_letter_queue(&name).await?;
        }
        Ok(counts)
    }

    /// Returns false if it exists with other arguments.
    pub async fn declare_dead_letter_queue(&mut self, name: &str) -> Result<bool, BrokerError> {
        match self
            .queue(name, durable_queue(), dead_letter_arguments())
            .await
        {
            Ok(_) => Ok(true),
            Err(error) if error.is(AMQPSoftError::PRECONDITIONFAILED) => Ok(false),
            Err(error) => Err(error.needing(format!("`configure` on the queue {name}"))),
        }
    }

    pub async fn route_dead_letters(&mut self, queue: &QueueSettings) -> Result<(), BrokerError> {
        let dead = queue.dead_letter_name();
        self.route_directly(&dead, &dead).await
    }

    /// Binds a queue to the dead-letter exchange, where a key reaches it and no other.
    pub async fn route_directly(&mut self, queue: &str, key: &str) -> Result<(), BrokerError> {
        let exchange = self.topology.dead_letter_exchange();
        self.exchange(&exchange, ExchangeKind::Direct, durable_exchange())
            .await?;
        let binding = Binding {
            queue,
            exchange: &exchange,
            pattern: key,
        };
        self.ask(|channel| binding.assert(channel))
            .await
            .map_err(|error| binding.explain(error))
    }

    /// Takes away the bindings that the queue's settings name.
    pub async fn unbind(&mut self, queue: &QueueSettings) -> Result<(), BrokerError> {
        let exchange = self.topology.exchange.as_str();
        for pattern in &queue.bind {
            let (name, pattern) = (queue.name.as_str(), pattern.as_str());
            self.ask(async |channel: Channel| {
                channel
                    .queue_unbind(
                        name.into(),
                        exchange.into(),
                        pattern.into(),
                        FieldTable::default(),
                    )
                    .await
            })
            .await?;
        }
        Ok(())
    }

    pub async fn bind(&mut self, queue: &QueueSettings) -> Result<(), BrokerError> {
        let topology = self.topology;
        for pattern in &queue.bind {
            let binding = Binding {
                queue: &queue.name,
                exchange: &topology.exchange,
                pattern,
            };
            self.ask(|channel| binding.assert(channel))
                .await
                .map_err(|error| binding.explain(error))?;
        }
        Ok(())
    }

    async fn queue(
        &mut self,
        name: &str,
        options: QueueDeclareOptions,
        arguments: FieldTable,
    ) -> Result<Counts, BrokerError> {
        self.ask(|channel| async move {
            let queue = channel
                .queue_declare(name.into(), options, arguments)
                .await?;
            Ok(Counts {
                messages: queue.message_count(),
                consumers: queue.consumer_count(),
            })
        })
        .await
    }
}

impl Binding<'_> {
    /// Binding again changes nothing.
    pub async fn assert(&self, channel: Channel) -> lapin::Result<()> {
        channel
            .queue_bind(
                self.queue.into(),
                self.exchange.into(),
                self.pattern.into(),
                QueueBindOptions::default(),
                FieldTable::default(),
            )
            .await
    }

    pub fn explain(&self, error: BrokerError) -> BrokerError {
        error.needing(format!(
            "`write` on the queue {} and `read` on the exchange {}",
            self.queue, self.exchange
        ))
    }
}

impl BrokerError {
    pub(crate) fn is(&self, reason: AMQPSoftError) -> bool {
        matches!(self, Self::Amqp(error) if soft_error(error) == Some(reason))
    }

    /// A queue whose node is down is also "not found", but in other words, and has lost nothing.
    fn is_no_queue(&self) -> bool {
        self.is(AMQPSoftError::NOTFOUND) && self.to_string().contains("no queue '")
    }

    /// RabbitMQ 3 names what it refused access to, but not the right that is missing.
    fn needing(self, rights: String) -> Self {
        match self {
            Self::Amqp(error) if soft_error(&error) == Some(AMQPSoftError::ACCESSREFUSED) => {
                Self::Forbidden { rights, error }
            }
            other => other,
        }
    }
}

fn durable_exchange() -> ExchangeDeclareOptions {
    ExchangeDeclareOptions {
        durable: true,
        ..Default::default()
    }
}

fn durable_queue() -> QueueDeclareOptions {
    QueueDeclareOptions {
        durable: true,
        ..Default::default()
    }
}

fn set_text(arguments: &mut FieldTable, name: &str, value: &str) {
    arguments.insert(name.into(), AMQPValue::LongString(value.into()));
}

/// A quorum queue that, when full, declines new messages and keeps its old ones.
fn lossless_quorum() -> FieldTable {
    let mut arguments = FieldTable::default();
    set_text(&mut arguments, "x-queue-type", "quorum");
    set_text(&mut arguments, "x-overflow", "reject-publish");
    arguments
}

fn dead_letter_arguments() -> FieldTable {
    let mut arguments = lossless_quorum();
    let limit = AMQPValue::LongInt(ENDLESS_DELIVERIES);
    arguments.insert("x-delivery-limit".into(), limit);
    arguments
}

fn queue_arguments(queue: &QueueSettings, dead_exchange: &str) -> FieldTable {
    let mut arguments = lossless_quorum();
    let dead = queue.dead_letter_name();
    set_text(&mut arguments, "x-dead-letter-exchange", dead_exchange);
    set_text(&mut arguments, "x-dead-letter-routing-key", &dead);
    // Otherwise RabbitMQ may drop a message on its way to the dead-letter queue.
    set_text(&mut arguments, "x-dead-letter-strategy", "at-least-once");
    if queue.single_active_consumer {
        arguments.insert("x-single-active-consumer".into(), AMQPValue::Boolean(true));
    }
    arguments
}
