//! Where observations come from, and the mode that each source is in just now.
//!
//! A source's file gives it a mode, and operators override that in the database. A duty reads the
//! overrides twice a second. While Postgres is away, the last ones that were read stand.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use shiponce_domain::{
    EndpointName, EventId, GatewayName, Mode, Modes, Reading, ReceiptSource, Routing, Tenant,
};
use shiponce_endpoints::{modes, modes::Override};
use shiponce_gateways::Endpoint;
use tokio::{sync::watch, time::timeout};

/// One way in which news of a tenant's account at a gateway arrives.
pub struct Source {
    pub tenant: Tenant,
    pub gateway: GatewayName,
    pub endpoint: EndpointName,
    pub file_mode: Mode,
    pub has_old_handler: bool,
    /// Others take payments on the same account, so one that names no order is likely theirs.
    pub is_shared_account: bool,
    /// The endpoint of a file, which this process lists in the database.
    pub listed: Option<Arc<Endpoint>>,
    pub reader: Box<dyn Reader>,
}

/// What only a source knows about its own evidence.
pub trait Reader: Send + Sync {
    /// Reads what a receipt has kept.
    fn read(&self, told_by: ReceiptSource, event_id: EventId, evidence: Bytes) -> Reading;

    /// Whether two pieces of evidence under one event id say the same.
    fn is_same_event(&self, first: &[u8], second: &[u8]) -> bool;
}

impl Source {
    pub fn routing(&self, mode: Mode) -> Routing {
        Routing {
            mode,
            has_old_handler: self.has_old_handler,
        }
    }
}

/// The sources of one process.
pub struct Sources {
    by_tenant: watch::Sender<BTreeMap<Tenant, Vec<Arc<Source>>>>,
    /// Absent until the database has been heard from, and once its schema is too new to read.
    overrides: watch::Sender<Option<Vec<Override>>>,
}

impl Sources {
    pub(crate) fn new(all: Vec<Arc<Source>>) -> Self {
        let sources = Self {
            by_tenant: watch::Sender::default(),
            overrides: watch::Sender::new(None),
        };
        sources.replace(all);
        sources
    }

    /// What has been submitted goes on with the source that it has.
    pub fn replace(&self, all: Vec<Arc<Source>>) {
        let mut by_tenant = BTreeMap::<Tenant, Vec<_>>::new();
        for source in all {
            by_tenant
                .entry(source.tenant.clone())
                .or_default()
                .push(source);
        }
        self.by_tenant.send_replace(by_tenant);
    }

    pub(crate) fn changes(&self) -> watch::Receiver<BTreeMap<Tenant, Vec<Arc<Source>>>> {
        self.by_tenant.subscribe()
    }

    pub(crate) fn all(&self) -> Vec<Arc<Source>> {
        self.by_tenant
            .borrow()
            .values()
            .flatten()
            .cloned()
            .collect()
    }

    pub(crate) fn of_tenant(&self, tenant: &Tenant) -> Vec<Arc<Source>> {
        self.by_tenant
            .borrow()
            .get(tenant)
            .cloned()
            .unwrap_or_default()
    }

    /// A tenant's sources at one gateway, with the one of this name first.
    pub(crate) fn of_gateway(
        &self,
        tenant: &Tenant,
        gateway: &GatewayName,
        name: &str,
    ) -> Vec<Arc<Source>> {
        let mut sources = self.of_tenant(tenant);
        sources.retain(|source| source.gateway == *gateway);
        sources.sort_by_key(|source| (source.endpoint.as_str() != name, source.endpoint.clone()));
        sources
    }

    /// Waits until the operators' overrides are known. Recording a payment before then could give
    /// it to the wrong side.
    pub async fn are_modes_known_within(&self, deadline: Duration) -> bool {
        let mut overrides = self.overrides.subscribe();
        timeout(deadline, overrides.wait_for(Option::is_some))
            .await
            .is_ok()
    }

    pub fn are_modes_known(&self) -> bool {
        self.overrides.borrow().is_some()
    }

    pub(crate) fn forget_overrides(&self) {
        self.overrides.send_replace(None);
    }

    pub fn modes(&self, source: &Source) -> Modes {
        let overrides = self.overrides.borrow();
        let overrides = modes::of_endpoint(
            source.tenant.as_str(),
            source.endpoint.as_str(),
            overrides.as_deref().unwrap_or_default(),
        );
        Modes::new(source.file_mode, source.has_old_handler, overrides)
    }

    pub(crate) fn set_overrides(&self, overrides: Vec<Override>) {
        if self.overrides.borrow().as_ref() == Some(&overrides) {
            return;
        }
        self.overrides.send_replace(Some(overrides));
        for source in self
            .all()
            .iter()
            .filter(|source| self.modes(source).has_refused_override)
        {
            tracing::error!(
                "{0}/{1} has a `dedupe` override and no `forward_to`, so the file's mode holds; \
                 run `shiponce mode unset {0}/{1}`",
                source.tenant,
                source.endpoint
            );
        }
    }
}
