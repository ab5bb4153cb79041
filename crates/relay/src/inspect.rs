//! Looking at the brokers without changing them or publishing anything.
//!
//! A passive declaration asks whether something exists. A "no" closes the channel, so each question
//! has a channel of its own.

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
    let has_exchange = has_exchange(connection, &topology.exchange).await?;
    let mut queues = Vec::new();
    for queue in &topology.queues {
        for name in [queue.name.clone(), queue.dead_letter_name()] {
            let depth = depth(connection, &name).await?;
            queues.push((name, depth));
        }
    }
    connection.close(200, "inspected".into()).await?;
    Ok(Inspection {
        has_exchange,
        queues,
    })
}

async fn has_exchange(connection: &Connection, name: &str) -> lapin::Result<bool> {
    let channel = connection.create_channel().await?;
    let passive = ExchangeDeclareOptions {
        passive: true,
        ..Default::default()
    };
    let arguments = FieldTable::default();
    let answer = channel
        .exchange_declare(name.into(), ExchangeKind::Topic, passive, arguments)
        .await;
    Ok(if_found(answer)?.is_some())
}

async fn depth(connection: &Connection, queue: &str) -> lapin::Result<Option<u32>> {
    let channel = connection.create_channel().await?;
    let passive = QueueDeclareOptions {
        passive: true,
        ..Default::default()
    };
    let answer = channel
        .queue_declare(queue.into(), passive, FieldTable::default())
        .await;
    Ok(if_found(answer)?.map(|queue| queue.message_count()))
}

fn if_found<T>(answer: lapin::Result<T>) -> lapin::Result<Option<T>> {
    match answer {
        Err(error) if soft_error(&error) == Some(AMQPSoftError::NOTFOUND) => Ok(None),
        answer => answer.map(Some),
    }
}
