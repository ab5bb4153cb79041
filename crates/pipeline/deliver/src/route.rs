//! The way from one queue to its HTTP endpoint.

use std::sync::Arc;

use shiponce_broker::{QueueSettings, Topology};
use shiponce_postgres::Database;

use crate::{lease::Lease, target::Target};

/// One queue, and all that it takes to deliver it.
pub(crate) struct Route {
    pub database: Database,
    pub topology: Arc<Topology>,
    pub queue: QueueSettings,
    pub target: Arc<Target>,
    pub lease: Lease,
}
