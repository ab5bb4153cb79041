//! A route is a tenant and a type. Its messages share a routing key, and so share their queues.

use std::fmt;

use shiponce_domain::MessageType;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Route {
    pub tenant: String,
    pub event_type: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PendingRoute {
    pub route: Route,
    /// Of its newest pending row.
    pub last_id: i64,
}

/// A batch has rows of one class, so that a slow class never holds up another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Priority {
    /// The messages about orders.
    Payment,
    /// The shop's own messages, and relayed events.
    Own,
    /// One row from each parked route.
    Probe,
}

impl Route {
    pub(crate) fn class(&self) -> Priority {
        match self.event_type.parse::<MessageType>() {
            Ok(_) => Priority::Payment,
            Err(_) => Priority::Own,
        }
    }
}

/// The routing key.
impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.tenant, self.event_type)
    }
}
