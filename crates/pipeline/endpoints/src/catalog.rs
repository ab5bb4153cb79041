//! Every endpoint that a process has: those of its file, and those in the database.
//!
//! Where both have a name, the file's endpoint holds. A change makes a new catalogue, and work that is
//! under way keeps the endpoint that it has.

use std::{collections::BTreeMap, sync::Arc};

use shiponce_domain::{GatewayName, Tenant};
use shiponce_gateways::{Endpoint, EndpointSettings, SettingError, api::Access};
use shiponce_postgres::Database;
use tokio::sync::watch;

use crate::stored::{self, Vault};

/// The latest catalogue.
pub type Catalogs = watch::Receiver<Arc<Catalog>>;

pub struct Catalog {
    /// By `tenant/name`.
    entries: BTreeMap<String, Entry>,
    /// False until the stored endpoints have been read.
    pub is_complete: bool,
}

#[derive(Clone)]
pub enum Entry {
    InFile(Arc<Endpoint>),
    Stored(Arc<Endpoint>),
    /// A stored endpoint that cannot be opened. The cause is in the log.
    Unusable,
}

/// Which of an endpoint's secrets a process needs. It starts without the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrets {
    Webhooks,
    Api,
    /// The endpoint can read and scrub bodies, and verifies nothing.
    None,
}

impl Secrets {
    pub(crate) fn build(self, settings: EndpointSettings) -> Result<Arc<Endpoint>, SettingError> {
        let settings = match self {
            Self::Webhooks => settings,
            Self::Api => settings.blinded_except_api(),
            Self::None => settings.blinded(),
        };
        let endpoint = Endpoint::new(settings)?;
        if self == Self::Api {
            Access::of(&endpoint)?;
        }
        Ok(Arc::new(endpoint))
    }
}

impl Entry {
    pub fn usable(&self) -> Option<&Arc<Endpoint>> {
        match self {
            Self::InFile(endpoint) | Self::Stored(endpoint) => Some(endpoint),
            Self::Unusable => None,
        }
    }
}

impl Catalog {
    /// For a command: these endpoints, which never change.
    pub fn fixed(endpoints: &[Arc<Endpoint>]) -> Catalogs {
        watch::channel(Self::merge(endpoints, Some(&BTreeMap::new()))).1
    }

    /// The first catalogue comes at once, and has only the file's endpoints.
    pub fn follow(
        database: Database,
        mut in_file: watch::Receiver<Vec<Arc<Endpoint>>>,
        vault: Vault,
        secrets: Secrets,
    ) -> Catalogs {
        let mut stored = stored::follow(database, move |row| {
            let settings = stored::open(&vault, row, secrets)?;
            secrets.build(settings).map_err(|error| error.to_string())
        });
        let (latest, catalogs) = watch::channel(Self::merge(&in_file.borrow_and_update(), None));
        // A task apart from the one that reads Postgres, so that a change of the file does not wait for it.
        tokio::spawn(async move {
            loop {
                let unusable = latest.borrow().unusable_count();
                metrics::gauge!("shiponce_unusable_endpoints").set(unusable as f64);
                let changed = tokio::select! {
                    changed = in_file.changed() => changed,
                    changed = stored.changed() => changed,
                };
                if changed.is_err() {
                    break;
                }
                let merged = Self::merge(&in_file.borrow(), stored.borrow().as_deref());
                latest.send_replace(merged);
            }
        });
        catalogs
    }

    fn merge(in_file: &[Arc<Endpoint>], stored: Option<&BTreeMap<String, Entry>>) -> Arc<Self> {
        let mut entries = stored.cloned().unwrap_or_default();
        for endpoint in in_file {
            entries.insert(endpoint.to_string(), Entry::InFile(endpoint.clone()));
        }
        Arc::new(Self {
            entries,
            is_complete: stored.is_some(),
        })
    }

    /// `name` is `tenant/name`.
    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.entries.get(name)
    }

    pub fn usable(&self) -> impl Iterator<Item = &Arc<Endpoint>> {
        self.entries.values().filter_map(Entry::usable)
    }

    pub fn in_file(&self) -> impl Iterator<Item = &Arc<Endpoint>> {
        let entries = self.entries.values();
        entries
            .filter(|entry| matches!(entry, Entry::InFile(_)))
            .filter_map(Entry::usable)
    }

    fn unusable_count(&self) -> usize {
        self.entries.len() - self.usable().count()
    }

    pub fn of_tenant(&self, tenant: &Tenant) -> Vec<Arc<Endpoint>> {
        let prefix = format!("{tenant}/");
        let from_prefix = self.entries.range(prefix.clone()..);
        let own = from_prefix.take_while(|(name, _)| name.starts_with(&prefix));
        own.filter_map(|(_, entry)| entry.usable().cloned())
            .collect()
    }

    /// A tenant's endpoints at one gateway, with the one called `name` first.
    pub fn of_gateway(
        &self,
        tenant: &Tenant,
        gateway: &GatewayName,
        name: &str,
    ) -> Vec<Arc<Endpoint>> {
        let mut endpoints = self.of_tenant(tenant);
        endpoints.retain(|endpoint| endpoint.gateway == *gateway);
        endpoints.sort_by_key(|endpoint| endpoint.name.as_str() != name);
        endpoints
    }
}
