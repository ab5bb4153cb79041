//! Tells an empty queue from one that has no leader.
//!
//! The broker counts a quorum queue with no leader as having no message and no consumer, whatever it holds. Only a
//! leader can answer a `basic.get`, and with none the broker closes the connection. So the question has a connection
//! of its own, whose end also returns a message that has just arrived to the head of the queue.

use lapin::{Connection, options::BasicGetOptions, protocol::AMQPSoftError};

use crate::{BrokerError, BrokerUrls, Counts, Declarer, Topology, open_any, within};

/// False if the queue is in use after all, or if this user may not read it. Fails if it has no leader.
pub async fn prove_empty(
    urls: &BrokerUrls,
    topology: &Topology,
    queue: &str,
) -> Result<bool, BrokerError> {
    let (connection, _socket) = open_any(urls).await?;
    let is_empty = ask_leader(&connection, topology, queue).await?;
    within(connection.close(200, "done".into())).await?;
    Ok(is_empty)
}

async fn ask_leader(
    connection: &Connection,
    topology: &Topology,
    queue: &str,
) -> Result<bool, BrokerError> {
    let channel = within(connection.create_channel()).await?;
    let mut declarer = Declarer::new(connection, topology);
    let idle = Some(Counts::default());
    if declarer.counts(queue).await? != idle {
        return Ok(false);
    }
    match within(channel.basic_get(queue.into(), BasicGetOptions::default())).await {
        Ok(Some(_)) => return Ok(false),
        Ok(None) => {}
        // This is the leader's answer for a queue with a single active consumer.
        Err(error) if error.is(AMQPSoftError::RESOURCELOCKED) => {}
        Err(error) if error.is(AMQPSoftError::ACCESSREFUSED) => return Ok(false),
        Err(error) => return Err(error),
    }
    // The leader may be new, and a consumer may have all the messages in hand.
    Ok(declarer.counts(queue).await? == idle)
}
