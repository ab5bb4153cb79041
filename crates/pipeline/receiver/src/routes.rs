//! Which endpoint a path leads to.

use std::sync::Arc;

use shiponce_domain::Tenant;
use shiponce_endpoints::{Catalog, Entry};
use shiponce_gateways::Endpoint;

use crate::metrics::{Meter, Metrics};

pub(crate) struct Route {
    pub endpoint: Arc<Endpoint>,
    pub meter: Arc<Meter>,
}

pub(crate) enum Destination {
    Route(Route),
    Unusable,
    Unknown,
}

impl Destination {
    pub fn of(path: &str, catalog: &Catalog, metrics: &Metrics) -> Self {
        let path = path.strip_suffix('/').unwrap_or(path);
        let Some(name) = path.strip_prefix("/webhooks/") else {
            return Self::Unknown;
        };
        let found = if name.contains('/') {
            catalog.get(name)
        } else {
            catalog.get(&format!("{}/{name}", Tenant::default()))
        };
        match found {
            Some(Entry::InFile(endpoint) | Entry::Stored(endpoint)) => Self::Route(Route {
                endpoint: endpoint.clone(),
                meter: metrics.meter(endpoint),
            }),
            Some(Entry::Unusable) => Self::Unusable,
            None => Self::Unknown,
        }
    }
}
