//! The endpoints that this receiver serves, and the mode that each is in just now.

use std::{collections::HashMap, sync::Arc, time::Duration};

use shiponce_domain::{Class, Mode};
use shiponce_gateways::Endpoint;
use shiponce_store::{
    Database, Limits, Result,
    modes::{self, Listing, Override},
};
use tokio::sync::watch;

const POLL: Duration = Duration::from_millis(500);

pub(crate) struct Endpoints {
    by_path: HashMap<String, Arc<Endpoint>>,
    /// Absent until the database has been heard from.
    overrides: watch::Sender<Option<Vec<Override>>>,
}

impl Endpoints {
    pub fn new(endpoints: Vec<Endpoint>) -> Self {
        let mut by_path = HashMap::new();
        for endpoint in endpoints.into_iter().map(Arc::new) {
            if endpoint.tenant.as_str() == "default" {
                by_path.insert(format!("/webhooks/{}", endpoint.name), endpoint.clone());
            }
            by_path.insert(endpoint.path(), endpoint);
        }
        Self {
            by_path,
            overrides: watch::Sender::new(None),
        }
    }

    pub fn at(&self, path: &str) -> Option<&Arc<Endpoint>> {
        self.by_path.get(path.strip_suffix('/').unwrap_or(path))
    }

    /// Each `tenant/endpoint` and `tenant:gateway` whose receipts this receiver can read.
    pub fn scopes(&self) -> Vec<String> {
        self.by_path
            .values()
            .flat_map(|e| [e.to_string(), format!("{}:{}", e.tenant, e.gateway)])
            .collect()
    }

    /// The endpoint that took a receipt or, if that is gone, another of the same account.
    pub fn of_receipt(&self, tenant: &str, gateway: &str, name: &str) -> Option<&Arc<Endpoint>> {
        let account = self
            .by_path
            .values()
            .filter(|e| e.tenant.as_str() == tenant && e.gateway.as_str() == gateway);
        account.min_by_key(|endpoint| (endpoint.name.as_str() != name, &endpoint.name))
    }

    /// Waits until the operators' overrides are known. Recording a payment before then could give it
    /// to the wrong side.
    pub async fn known_within(&self, deadline: Duration) -> bool {
        let mut overrides = self.overrides.subscribe();
        tokio::time::timeout(deadline, overrides.wait_for(Option::is_some))
            .await
            .is_ok()
    }

    pub fn mode(&self, endpoint: &Endpoint, class: Class) -> Mode {
        let is_its = |o: &&Override| {
            o.class == class
                && o.tenant == endpoint.tenant.as_str()
                && o.name == endpoint.name.as_str()
        };
        self.overrides
            .borrow()
            .iter()
            .flatten()
            .find(is_its)
            .map_or(endpoint.mode, |found| found.mode)
    }

    /// While Postgres is away, the last modes that were read stand.
    pub async fn follow(&self, database: &Database) {
        let mut is_listed = false;
        loop {
            match read_overrides(database).await {
                Ok(overrides) => {
                    self.overrides.send_replace(Some(overrides));
                    is_listed = is_listed
                        || modes::list_endpoints(database, &self.listings())
                            .await
                            .is_ok();
                }
                Err(error) => tracing::debug!(%error, "cannot read the modes"),
            }
            tokio::time::sleep(POLL).await;
        }
    }

    fn listings(&self) -> Vec<Listing> {
        let each_once = self
            .by_path
            .iter()
            .filter(|(path, endpoint)| **path == endpoint.path());
        each_once
            .map(|(_, endpoint)| Listing {
                tenant: endpoint.tenant.to_string(),
                name: endpoint.name.to_string(),
                mode: endpoint.mode,
                has_old_handler: endpoint.forward_to.is_some(),
            })
            .collect()
    }
}

async fn read_overrides(database: &Database) -> Result<Vec<Override>> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let overrides = modes::overrides(&mut tx).await?;
    tx.commit().await.map(|()| overrides)
}
