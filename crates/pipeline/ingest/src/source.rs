//! Where an observation comes from, and how its stored evidence is read again.

use std::sync::Arc;

use bytes::Bytes;
use shiponce_domain::{EndpointName, EventId, GatewayName, Reading, ReceiptSource, Tenant};
use shiponce_gateways::{Endpoint, Verified};

use crate::{ExportedCapture, manual_payment};

pub enum Source {
    /// A webhook, or what was fetched or exported from the endpoint's account.
    Endpoint(Arc<Endpoint>),
    /// A payment that the shop recorded, perhaps at a gateway that has no endpoint, such as cash.
    Shop {
        tenant: Tenant,
        gateway: GatewayName,
        name: EndpointName,
        has_old_handler: bool,
    },
}

impl Source {
    pub fn tenant(&self) -> &Tenant {
        match self {
            Self::Endpoint(endpoint) => &endpoint.tenant,
            Self::Shop { tenant, .. } => tenant,
        }
    }

    pub fn gateway(&self) -> &GatewayName {
        match self {
            Self::Endpoint(endpoint) => &endpoint.gateway,
            Self::Shop { gateway, .. } => gateway,
        }
    }

    pub fn name(&self) -> &EndpointName {
        match self {
            Self::Endpoint(endpoint) => &endpoint.name,
            Self::Shop { name, .. } => name,
        }
    }

    pub fn has_old_handler(&self) -> bool {
        match self {
            Self::Endpoint(endpoint) => endpoint.forward_to.is_some(),
            Self::Shop {
                has_old_handler, ..
            } => *has_old_handler,
        }
    }

    /// Reads what a receipt has kept.
    pub fn read(&self, told_by: ReceiptSource, event_id: EventId, evidence: Bytes) -> Reading {
        let Self::Endpoint(endpoint) = self else {
            return manual_payment::read(event_id, &evidence);
        };
        match told_by {
            ReceiptSource::Webhook => endpoint.read(&Verified::from_receipt(event_id, evidence)),
            ReceiptSource::Api => endpoint.read_fetched(&evidence),
            ReceiptSource::File => ExportedCapture::read(&evidence),
            ReceiptSource::Shop => manual_payment::read(event_id, &evidence),
        }
    }

    /// Whether two pieces of evidence under one event id say the same.
    pub(crate) fn is_same_event(&self, first: &[u8], second: &[u8]) -> bool {
        match self {
            Self::Endpoint(endpoint) => endpoint.is_same_event(first, second),
            Self::Shop { .. } => first == second,
        }
    }
}
