//! The broker, for a process that can do most of its work without one.

use std::sync::Arc;

use shiponce_broker::{BrokerUrls, Topology};
use shiponce_domain::MessageType;
use shiponce_postgres::Database;
use strum::VariantArray;
use tokio::sync::watch;

use super::dead_letters::Queues;
use crate::{OperationError, Result, health::status::Queue};

/// Each part, or why it is missing.
pub struct Broker {
    pub urls: std::result::Result<Arc<BrokerUrls>, String>,
    pub topology: watch::Receiver<std::result::Result<Arc<Topology>, String>>,
}

pub struct BrokerAccess {
    urls: Arc<BrokerUrls>,
    topology: Arc<Topology>,
}

impl Broker {
    pub fn reach(&self) -> Result<BrokerAccess> {
        let missing =
            |cause| OperationError::Conflict(format!("admin cannot reach dead letters: {cause}"));
        Ok(BrokerAccess {
            urls: self.urls.clone().map_err(missing)?,
            topology: self.topology.borrow().clone().map_err(missing)?,
        })
    }

    /// The queues that a tenant may know of: those that take its messages, or have some unfinished.
    pub fn visible<'a>(&self, tenant: Option<&str>, queues: &'a [Queue]) -> Vec<&'a Queue> {
        let Some(tenant) = tenant else {
            return queues.iter().collect();
        };
        let own = self.queues_of(tenant);
        queues
            .iter()
            .filter(|queue| own.contains(&queue.name) || queue.has_unfinished_messages())
            .collect()
    }

    /// The queues of the settings that take any of a tenant's messages about orders.
    fn queues_of(&self, tenant: &str) -> Vec<String> {
        let Ok(topology) = self.topology.borrow().clone() else {
            return Vec::new();
        };
        let mut names = Vec::new();
        for kind in MessageType::VARIANTS {
            let routing_key = format!("{tenant}.{kind}");
            names.extend(
                topology
                    .queues_for(&routing_key)
                    .map(|queue| queue.name.clone()),
            );
        }
        names
    }
}

impl BrokerAccess {
    pub fn queues<'a>(&'a self, database: &'a Database, tenant: Option<&'a str>) -> Queues<'a> {
        Queues {
            database,
            urls: &self.urls,
            topology: &self.topology,
            tenant,
        }
    }
}
