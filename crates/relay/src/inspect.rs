//! Looking at the brokers without changing them or publishing anything.

use lapin::{
    Connection, ExchangeKind,
    options::{ExchangeDeclareOptions, QueueDeclareOptions},
    protocol::AMQPSoftError,
    types::FieldTable,
};

use crate::{
    BrokerError, BrokerUrls, Topology,
    broker::{open, soft_error, within},
};

pub struct Inspection {
    pub has_exchange: bool,
    /// Each queue in the settings and each dead-letter queue, with its depth if it exists.
    pub queues: Vec<(String, Option<u32>)>,
}

/// One result for each URL, which is named without its password.
pub async fn inspect(
    urls: &BrokerUrls,
    topology: &Topology,
) -> Vec<(String, Result<Inspection, BrokerError>)> {
    let mut results = Vec::new();
    for url in urls.each() {
        let inspection = async {
            let (connection, _socket) = open(url).await?;
            within(look(&connection, topology)).await
        };
        results.push((url.to_string(), inspection.await));
    }
    results
}

async fn look(connection: &Connection, topology: &Topology) -> lapin::Result<Inspection> {
    // Asking for something that is missing closes the channel, so each question has its own.
    let (channel, name) = (
        connection.create_channel().await?,
        topology.exchange.as_str().into(),
    );
    let passive = ExchangeDeclareOptions {
        passive: true,
        ..Default::default()
    };
    let exchange = if_found(
        channel
            .exchange_declare(name, ExchangeKind::Topic, passive, FieldTable::default())
            .await,
    )?;
    let mut queues = Vec::new();
    for name in topology
        .queues
        .iter()
        .flat_map(|queue| [queue.name.clone(), format!("{}.dead", queue.name)])
    {
        let (channel, passive) = (
            connection.create_channel().await?,
            QueueDeclareOptions {
                passive: true,
                ..Default::default()
            },
        );
        let queue = if_found(
            channel
                .queue_declare(name.as_str().into(), passive, FieldTable::default())
                .await,
        )?;
        queues.push((name, queue.map(|queue| queue.message_count())));
    }
    connection.close(200, "inspected".into()).await?;
    Ok(Inspection {
        has_exchange: exchange.is_some(),
        queues,
    })
}

fn if_found<T>(answer: lapin::Result<T>) -> lapin::Result<Option<T>> {
    match answer {
        Err(error) if soft_error(&error) == Some(AMQPSoftError::NOTFOUND) => Ok(None),
        answer => answer.map(Some),
    }
}
