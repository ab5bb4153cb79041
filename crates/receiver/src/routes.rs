//! Which endpoint a path leads to. To `ingest`, each endpoint is a source of observations.

use std::{collections::HashMap, sync::Arc};

use shiponce_domain::Tenant;
use shiponce_gateways::Endpoint;
use shiponce_ingest::Source;

#[derive(Clone)]
pub(crate) struct Route {
    pub endpoint: Arc<Endpoint>,
    pub source: Arc<Source>,
}

pub(crate) struct Routes {
    all: Vec<Route>,
    by_path: HashMap<String, Route>,
}

impl Routes {
    pub fn new(endpoints: Vec<Endpoint>) -> Self {
        let all: Vec<Route> = endpoints.into_iter().map(Route::new).collect();
        let mut by_path = HashMap::new();
        for route in &all {
            let endpoint = &route.endpoint;
            by_path.insert(endpoint.path(), route.clone());
            if endpoint.tenant == Tenant::default() {
                by_path.insert(format!("/webhooks/{}", endpoint.name), route.clone());
            }
        }
        Self { all, by_path }
    }

    pub fn at(&self, path: &str) -> Option<&Route> {
        self.by_path.get(path.strip_suffix('/').unwrap_or(path))
    }

    pub fn sources(&self) -> Vec<Arc<Source>> {
        self.all.iter().map(|route| route.source.clone()).collect()
    }
}

impl Route {
    fn new(endpoint: Endpoint) -> Self {
        let endpoint = Arc::new(endpoint);
        let source = Source::of(&endpoint);
        Self { endpoint, source }
    }
}
