//! Looking at the brokers without changing them or publishing anything.
//!
//! A passive declaration asks whether something exists. AMQP cannot read arguments, but the broker
//! objects when what exists is declared with other ones. Bindings and policies cannot be read at all.

use crate::{
    BrokerError, BrokerUrls, Topology,
    connection::{BrokerUrl, open, within},
    declare::Declarer,
};

pub struct Inspection {
    pub has_exchange: bool,
    pub has_alternate_exchange: bool,
    /// Each queue in the settings and each dead-letter queue, with its depth if it exists.
    pub queues: Vec<(String, Option<u32>)>,
    /// The dead-letter queues that lack the arguments which keep RabbitMQ 4 from dropping messages.
    pub droppers: Vec<String>,
    /// Each request that the broker refused, with the right that it needs.
    pub refusals: Vec<String>,
}

/// One result for each URL, which is named without its password.
pub async fn inspect(
    urls: &BrokerUrls,
    topology: &Topology,
) -> Vec<(String, Result<Inspection, BrokerError>)> {
    let mut results = Vec::new();
    for url in urls.each() {
        results.push((url.to_string(), look(url, topology).await));
    }
    results
}

async fn look(url: &BrokerUrl, topology: &Topology) -> Result<Inspection, BrokerError> {
    let (connection, _socket) = open(url).await?;
    let mut declarer = Declarer::new(&connection, topology);
    let mut found = Inspection {
        has_exchange: declarer.has_exchange().await?,
        has_alternate_exchange: false,
        queues: Vec::new(),
        droppers: Vec::new(),
        refusals: Vec::new(),
    };
    if topology.declares && found.has_exchange {
        let answer = declarer.declare_exchange().await;
        found.has_alternate_exchange = found.unless_refused(answer)? == Some(true);
    }
    for queue in topology.broker_queues() {
        let depth = declarer.depth(&queue.name).await?;
        found.queues.push((queue.name.clone(), depth));

        let dead = queue.dead_letter_name();
        let dead_depth = declarer.depth(&dead).await?;
        if topology.declares && dead_depth.is_some() {
            let is_as_declared = declarer.declare_dead_letter_queue(&dead).await;
            if found.unless_refused(is_as_declared)? == Some(false) {
                found.droppers.push(dead.clone());
            }
        }
        found.queues.push((dead, dead_depth));
    }
    within(connection.close(200, "inspected".into())).await?;
    Ok(found)
}

impl Inspection {
    fn unless_refused<T>(
        &mut self,
        answer: Result<T, BrokerError>,
    ) -> Result<Option<T>, BrokerError> {
        match answer {
            Err(error @ BrokerError::Forbidden { .. }) => {
                self.refusals.push(error.to_string());
                Ok(None)
            }
            answer => answer.map(Some),
        }
    }
}
