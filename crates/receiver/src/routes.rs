//! Which endpoint a path leads to. To `ingest`, each endpoint is a source of observations.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use shiponce_domain::Tenant;
use shiponce_gateways::Endpoint;
use shiponce_ingest::Source;

use crate::metrics::{Meter, Metrics};

#[derive(Clone)]
pub(crate) struct Route {
    pub endpoint: Arc<Endpoint>,
    pub source: Arc<Source>,
    pub meter: Arc<Meter>,
}

pub(crate) struct Routes {
    all: Vec<Entry>,
    /// Places in `all`.
    by_path: HashMap<String, usize>,
    metrics: Metrics,
}

struct Entry {
    endpoint: Arc<Endpoint>,
    source: Arc<Source>,
    meter: OnceLock<Arc<Meter>>,
}

impl Routes {
    pub fn new(endpoints: Vec<Endpoint>) -> Self {
        let mut routes = Self {
            all: Vec::new(),
            by_path: HashMap::new(),
            metrics: Metrics::new(),
        };
        for (place, endpoint) in endpoints.into_iter().map(Arc::new).enumerate() {
            routes.by_path.insert(endpoint.path(), place);
            if endpoint.tenant == Tenant::default() {
                routes
                    .by_path
                    .insert(format!("/webhooks/{}", endpoint.name), place);
            }
            routes.all.push(Entry {
                source: Source::of(&endpoint),
                endpoint,
                meter: OnceLock::new(),
            });
        }
        // Either way some series are there from the start, which shows that a receiver is alive.
        if Metrics::can_name(routes.all.len()) {
            for entry in &routes.all {
                routes.meter(entry);
            }
        } else {
            routes.metrics.others();
        }
        routes
    }

    pub fn at(&self, path: &str) -> Option<Route> {
        let place = self.by_path.get(path.strip_suffix('/').unwrap_or(path))?;
        let entry = &self.all[*place];
        Some(Route {
            endpoint: entry.endpoint.clone(),
            source: entry.source.clone(),
            meter: self.meter(entry),
        })
    }

    fn meter(&self, entry: &Entry) -> Arc<Meter> {
        entry
            .meter
            .get_or_init(|| self.metrics.meter(&entry.endpoint))
            .clone()
    }

    pub fn sources(&self) -> Vec<Arc<Source>> {
        self.all.iter().map(|entry| entry.source.clone()).collect()
    }
}
