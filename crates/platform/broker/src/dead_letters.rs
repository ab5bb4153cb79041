//! One queue's dead letters: adding one, taking them, and sending one back.
//!
//! A letter that is taken stays the broker's until it is removed. So whatever ends this connection
//! puts it back.
//!
//! A letter must reach one queue alone. It goes through the dead-letter exchange, because the right to
//! write to the default exchange would reach every queue. The default exchange is used only where
//! nothing may be declared.

use lapin::{
    Channel, Connection,
    options::{BasicAckOptions, BasicGetOptions, BasicPublishOptions, ConfirmSelectOptions},
};

use crate::{
    BrokerError, BrokerUrls, Counts, Declarer, Letter, QueueSettings, Socket, Topology, open_any,
    within,
};

pub struct DeadLetters<'a> {
    topology: &'a Topology,
    queue: &'a QueueSettings,
    connection: Connection,
    channel: Channel,
    /// The delivery tag of the last one taken and not removed.
    in_hand: Option<u64>,
    /// Whether the binding that `send_back` needs has been made.
    has_way_back: bool,
    _socket: Socket,
}

impl<'a> DeadLetters<'a> {
    pub async fn open(
        urls: &BrokerUrls,
        topology: &'a Topology,
        queue: &'a QueueSettings,
    ) -> Result<Self, BrokerError> {
        let (connection, _socket) = open_any(urls).await?;
        let channel = within(connection.create_channel()).await?;
        within(channel.confirm_select(ConfirmSelectOptions::default())).await?;
        Ok(Self {
            topology,
            queue,
            connection,
            channel,
            in_hand: None,
            has_way_back: false,
            _socket,
        })
    }

    /// Absent if there is no dead-letter queue.
    pub async fn counts(&self) -> Result<Option<Counts>, BrokerError> {
        Declarer::new(&self.connection, self.topology)
            .counts(&self.queue.dead_letter_name())
            .await
    }

    /// Oldest first.
    pub async fn take(&mut self) -> Result<Option<Letter>, BrokerError> {
        let name = self.queue.dead_letter_name();
        let got = within(
            self.channel
                .basic_get(name.into(), BasicGetOptions::default()),
        )
        .await?;
        Ok(got.map(|got| {
            self.in_hand = Some(got.delivery.delivery_tag);
            Letter::new(got.delivery.data, got.delivery.properties)
        }))
    }

    /// Removes all that have been taken, for good.
    pub async fn remove(&mut self) -> Result<(), BrokerError> {
        if let Some(tag) = self.in_hand.take() {
            within(
                self.channel
                    .basic_ack(tag, BasicAckOptions { multiple: true }),
            )
            .await?;
        }
        Ok(())
    }

    /// Puts a copy at the end of its own queue.
    pub async fn send_back(&mut self, letter: &Letter) -> Result<(), BrokerError> {
        let name = &self.queue.name;
        let key = format!("{name}.back");
        if self.topology.declares && !self.has_way_back {
            Declarer::new(&self.connection, self.topology)
                .route_directly(name, &key)
                .await?;
            self.has_way_back = true;
        }
        self.publish(letter, name, &key).await
    }

    /// Through the dead-letter exchange, `key` picks the queue from a header, so the letter keeps its
    /// own routing key, which a consumer may read. The default exchange takes only the queue's name.
    async fn publish(&self, letter: &Letter, queue: &str, key: &str) -> Result<(), BrokerError> {
        let (exchange, key) = if self.topology.declares {
            (self.topology.dead_letter_exchange(), key)
        } else {
            (String::new(), queue)
        };
        let shown_key = match letter.envelope() {
            Some(envelope) if self.topology.declares => envelope.routing_key(),
            _ => key.to_owned(),
        };
        let mandatory = BasicPublishOptions {
            mandatory: true,
            immediate: false,
        };
        let properties = letter.properties_for(key);
        let publishing = self.channel.basic_publish(
            exchange.into(),
            shown_key.into(),
            mandatory,
            &letter.body,
            properties,
        );
        let confirm = within(async { publishing.await?.await }).await?;
        if confirm.is_ack() && confirm.take_message().is_none() {
            Ok(())
        } else {
            Err(BrokerError::NotTaken(queue.to_owned()))
        }
    }

    /// Waits until the broker has seen each removal.
    pub async fn close(self) -> Result<(), BrokerError> {
        within(self.channel.close(200, "done".into())).await?;
        within(self.connection.close(200, "done".into())).await
    }
}
