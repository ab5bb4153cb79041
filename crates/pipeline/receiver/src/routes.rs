//! Which endpoint a path leads to. To `ingest`, each endpoint is a source of observations.
//!
//! A change of the endpoints makes new routes. A request that is under way keeps the route that it has.

use std::{collections::HashMap, sync::Arc};

use shiponce_domain::Tenant;
use shiponce_endpoints::{Catalog, Entry, Name};
use shiponce_gateways::Endpoint;
use shiponce_ingest::Source;

use crate::metrics::{Meter, Metrics};

pub(crate) struct Route {
    pub endpoint: Arc<Endpoint>,
    pub source: Arc<Source>,
    pub meter: Arc<Meter>,
}

/// A route before it has a meter, which it is given when a request comes.
struct Served {
    endpoint: Arc<Endpoint>,
    source: Arc<Source>,
}

pub(crate) struct Routes {
    /// With nothing for a stored endpoint that cannot be opened.
    by_name: HashMap<Name, Option<Served>>,
    /// Otherwise the stored endpoints have yet to be read.
    pub is_complete: bool,
}

pub(crate) enum Destination {
    Route(Route),
    Unusable,
    Unknown,
}

impl Routes {
    pub fn new(catalog: &Catalog<Arc<Endpoint>>, metrics: &Metrics) -> Self {
        let mut by_name = HashMap::new();
        for (name, entry) in &catalog.entries {
            let served = match entry {
                Entry::InFile(endpoint) => Some(Served {
                    endpoint: endpoint.clone(),
                    source: Source::of_file(endpoint),
                }),
                Entry::Stored(endpoint) => Some(Served {
                    endpoint: endpoint.clone(),
                    source: Source::of(endpoint),
                }),
                Entry::Unusable => None,
            };
            by_name.insert(name.clone(), served);
        }
        let routes = Self {
            by_name,
            is_complete: catalog.is_complete,
        };
        let usable: Vec<&Endpoint> = routes
            .by_name
            .values()
            .flatten()
            .map(|served| &*served.endpoint)
            .collect();
        metrics.note_endpoints(&usable, routes.by_name.len() - usable.len());
        routes
    }

    pub fn at(&self, path: &str, metrics: &Metrics) -> Destination {
        let path = path.strip_suffix('/').unwrap_or(path);
        let Some(name) = path.strip_prefix("/webhooks/") else {
            return Destination::Unknown;
        };
        let found = if name.contains('/') {
            self.by_name.get(name)
        } else {
            self.by_name.get(&format!("{}/{name}", Tenant::default()))
        };
        match found {
            Some(Some(Served { endpoint, source })) => Destination::Route(Route {
                endpoint: endpoint.clone(),
                source: source.clone(),
                meter: metrics.meter(endpoint),
            }),
            Some(None) => Destination::Unusable,
            None => Destination::Unknown,
        }
    }

    pub fn sources(&self) -> Vec<Arc<Source>> {
        let mut sources: Vec<_> = self
            .by_name
            .values()
            .flatten()
            .map(|served| served.source.clone())
            .collect();
        sources.sort_by(|a, b| a.endpoint.cmp(&b.endpoint));
        sources
    }
}
