//! An endpoint of the settings, as a source: of its webhooks, and of what is fetched or exported
//! from its account.

use std::sync::Arc;

use bytes::Bytes;
use shiponce_domain::{EndpointName, EventId, GatewayName, Reading, ReceiptSource, Tenant};
use shiponce_endpoints::queries;
use shiponce_gateways::{Endpoint, EndpointSettings, Verified};
use shiponce_postgres::{Database, Result};

use crate::{ExportedCapture, Reader, Source, shops_word};

struct EndpointReader(Arc<Endpoint>);

impl Source {
    pub fn of(endpoint: &Arc<Endpoint>) -> Arc<Self> {
        Self::new(endpoint, None)
    }

    pub fn of_file(endpoint: &Arc<Endpoint>) -> Arc<Self> {
        Self::new(endpoint, Some(endpoint.clone()))
    }

    /// One that has been removed, or that this process does not have. It can only read.
    pub(crate) async fn last_listed(
        database: &Database,
        tenant: &Tenant,
        name: &EndpointName,
        gateway: &GatewayName,
    ) -> Result<Option<Arc<Self>>> {
        let endpoint = last_listed_endpoint(database, tenant, name, gateway).await?;
        Ok(endpoint.as_ref().map(Self::of))
    }

    fn new(endpoint: &Arc<Endpoint>, listed: Option<Arc<Endpoint>>) -> Arc<Self> {
        Arc::new(Self {
            tenant: endpoint.tenant.clone(),
            gateway: endpoint.gateway.clone(),
            endpoint: endpoint.name.clone(),
            file_mode: endpoint.settings.mode_or_default(),
            has_old_handler: endpoint.forward_to.is_some(),
            is_shared_account: endpoint.settings.shared_account,
            listed,
            reader: Box::new(EndpointReader(endpoint.clone())),
        })
    }
}

/// Reads a stored receipt's bodies for someone to look at, by the settings that its endpoint last had.
pub async fn reader_of(
    database: &Database,
    tenant: &Tenant,
    name: &EndpointName,
    gateway: &GatewayName,
) -> Result<Option<Box<dyn Reader>>> {
    let endpoint = last_listed_endpoint(database, tenant, name, gateway).await?;
    Ok(endpoint.map(|endpoint| Box::new(EndpointReader(endpoint)) as Box<dyn Reader>))
}

async fn last_listed_endpoint(
    database: &Database,
    tenant: &Tenant,
    name: &EndpointName,
    gateway: &GatewayName,
) -> Result<Option<Arc<Endpoint>>> {
    let settings =
        queries::last_settings(database, tenant.as_str(), name.as_str(), gateway.as_str()).await?;
    let table = settings.and_then(|settings| EndpointSettings::from_public(settings).ok());
    Ok(table
        .and_then(|table| Endpoint::new(table.blinded()).ok())
        .map(Arc::new))
}

impl Reader for EndpointReader {
    fn read(&self, told_by: ReceiptSource, event_id: EventId, evidence: Bytes) -> Reading {
        match told_by {
            ReceiptSource::Webhook => self.0.read(&Verified::from_receipt(event_id, evidence)),
            ReceiptSource::Api => self.0.read_fetched(&evidence),
            ReceiptSource::File => ExportedCapture::read(&evidence),
            ReceiptSource::Shop => shops_word::read(event_id, &evidence),
        }
    }

    fn is_same_event(&self, first: &[u8], second: &[u8]) -> bool {
        self.0.is_same_event(first, second)
    }
}
