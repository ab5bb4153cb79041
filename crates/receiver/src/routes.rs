//! Which endpoint a path leads to. To `ingest`, each endpoint is a source of observations.
//!
//! A change of the endpoints makes new routes. A request that is under way keeps the route that it has.

use std::{collections::HashMap, sync::Arc};

use shiponce_domain::Tenant;
use shiponce_gateways::Endpoint;
use shiponce_ingest::Source;
use shiponce_registry::{Catalog, Entry, Name};

use crate::metrics::{Meter, Metrics};

pub(crate) struct Route {
    pub endpoint: Arc<Endpoint>,
    pub source: Arc<Source>,
    pub meter: Arc<Meter>,
}

type Served = (Arc<Endpoint>, Arc<Source>);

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
        let route = |(name, entry): (&Name, &Entry<Arc<Endpoint>>)| {
            let route = match entry {
                Entry::InFile(endpoint) => Some((endpoint.clone(), Source::of_file(endpoint))),
                Entry::Stored(endpoint) => Some((endpoint.clone(), Source::of(endpoint))),
                Entry::Unusable => None,
            };
            (name.clone(), route)
        };
        let routes = Self {
            by_name: catalog.entries.iter().map(route).collect(),
            is_complete: catalog.is_complete,
        };
        let usable: Vec<&Endpoint> = routes
            .by_name
            .values()
            .flatten()
            .map(|(endpoint, _)| &**endpoint)
            .collect();
        metrics.note_endpoints(&usable, routes.by_name.len() - usable.len());
        routes
    }

    pub fn at(&self, path: &str, metrics: &Metrics) -> Destination {
        let Some(name) = path
            .strip_suffix('/')
            .unwrap_or(path)
            .strip_prefix("/webhooks/")
        else {
            return Destination::Unknown;
        };
        let found = if name.contains('/') {
            self.by_name.get(name)
        } else {
            self.by_name.get(&format!("{}/{name}", Tenant::default()))
        };
        match found {
            Some(Some((endpoint, source))) => Destination::Route(Route {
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
            .map(|(_, source)| source.clone())
            .collect();
        sources.sort_by(|a, b| a.endpoint.cmp(&b.endpoint));
        sources
    }
}
