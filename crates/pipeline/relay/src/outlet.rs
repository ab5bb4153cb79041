//! Where a relay's messages go.
//!
//! A queue with `deliver_to` is a table, and gets each message in the transaction that marks it as published.
//! Every other queue is the broker's, if there is one.

use std::sync::Arc;

use shiponce_broker::Topology;
use tokio_util::sync::CancellationToken;

use crate::{broker::Broker, outbox::Row, publish::Reply, wave};

#[derive(Clone)]
pub(crate) struct Outlet {
    pub topology: Arc<Topology>,
    /// The version of the database's destination that this outlet was found to be.
    pub destination: i64,
    pub broker: Option<Arc<Broker>>,
}

impl Outlet {
    pub fn is_blocked(&self) -> bool {
        self.broker
            .as_ref()
            .is_some_and(|broker| broker.is_blocked())
    }

    pub fn is_lost(&self) -> bool {
        self.broker.as_ref().is_some_and(|broker| broker.is_lost())
    }

    /// A row with no reply stays as it was.
    pub async fn send(&self, rows: &[&Row], stop: &CancellationToken) -> Vec<Option<Reply>> {
        match &self.broker {
            Some(broker) => wave::send(broker, rows, stop).await,
            None => rows
                .iter()
                .map(|row| Some(self.reply_without_broker(row)))
                .collect(),
        }
    }

    /// A message that some queue can take goes now. The other queues are owed it, and get it once there is a broker.
    fn reply_without_broker(&self, row: &Row) -> Reply {
        let mut queues = self.topology.queues_for(&row.route_name).peekable();
        if row.foreign_exchange().is_some() {
            Reply::Declined("there is no broker; set AMQP_URL".to_owned())
        } else if queues.peek().is_none() {
            Reply::Returned
        } else if queues.any(|queue| queue.is_delivered()) {
            Reply::Confirmed
        } else {
            Reply::Declined(
                "its queue has no `deliver_to`, and there is no broker; set one of them".to_owned(),
            )
        }
    }
}
