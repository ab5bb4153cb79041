//! The capture file's lines, and making them from stored deliveries.
//!
//! Deliveries are read a page at a time, oldest first. Each is scrubbed by its endpoint, whose
//! gateway lists the fields that hold nothing personal.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use shiponce_domain::{
    Currency, EndpointName, EventId, Minor, Reference, StoredBody, Tenant, Time,
};
use shiponce_gateways::Endpoint;
use shiponce_postgres::Database;

use crate::{
    deliveries,
    deliveries::{Cursor, Selection, StoredDelivery},
};

/// One delivery. A line written by hand needs only `gateway` and `body`.
#[derive(Serialize, Deserialize)]
pub struct Line {
    #[serde(default)]
    pub tenant: Tenant,
    pub endpoint: Option<EndpointName>,
    /// The `gateway` setting of its endpoint.
    pub gateway: String,
    pub event_id: Option<EventId>,
    /// For people to read. A drill takes the type from the body.
    pub event_type: Option<String>,
    pub received_at: Option<Time>,
    pub order: Option<LineOrder>,
    #[serde(flatten)]
    pub body: StoredBody,
}

#[derive(Serialize, Deserialize)]
pub struct LineOrder {
    pub reference: Reference,
    pub amount_minor: Minor,
    pub currency: Currency,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scrubbing {
    On,
    /// Bodies keep buyers' names, addresses and card details.
    Off,
}

pub struct Export<'a> {
    database: &'a Database,
    endpoints: &'a [Arc<Endpoint>],
    selection: Selection,
    scrubbing: Scrubbing,
    page: std::vec::IntoIter<StoredDelivery>,
    after: Option<Cursor>,
}

impl<'a> Export<'a> {
    pub fn new(
        database: &'a Database,
        endpoints: &'a [Arc<Endpoint>],
        selection: Selection,
        scrubbing: Scrubbing,
    ) -> Self {
        Self {
            database,
            endpoints,
            selection,
            scrubbing,
            page: Vec::new().into_iter(),
            after: None,
        }
    }

    pub async fn next_line(&mut self) -> Result<Option<Line>> {
        if self.page.as_slice().is_empty() {
            let page = deliveries::page(self.database, &self.selection, self.after).await?;
            self.page = page.into_iter();
        }
        let Some(delivery) = self.page.next() else {
            return Ok(None);
        };
        self.after = Some(delivery.cursor());
        self.line(delivery).map(Some)
    }

    fn line(&self, delivery: StoredDelivery) -> Result<Line> {
        let endpoint = self.endpoint_of(&delivery)?;
        let order = match (delivery.reference, delivery.amount_minor, delivery.currency) {
            (Some(reference), Some(minor), Some(currency)) => Some(LineOrder {
                reference: reference.try_into()?,
                amount_minor: minor.try_into()?,
                currency: currency.try_into()?,
            }),
            _ => None,
        };
        let body = match self.scrubbing {
            Scrubbing::On => endpoint.scrubbed(&delivery.body),
            Scrubbing::Off => delivery.body,
        };
        Ok(Line {
            tenant: endpoint.tenant.clone(),
            endpoint: Some(delivery.endpoint.try_into()?),
            gateway: endpoint.format().to_owned(),
            event_id: Some(delivery.event_id.try_into()?),
            event_type: Some(delivery.event_type),
            received_at: Some(delivery.received_at),
            order,
            body: body.into(),
        })
    }

    /// The endpoint that took it or, if that has left the settings, another of the same account.
    fn endpoint_of(&self, delivery: &StoredDelivery) -> Result<&'a Arc<Endpoint>> {
        self.endpoints
            .iter()
            .filter(|endpoint| endpoint.tenant.as_str() == delivery.tenant)
            .filter(|endpoint| endpoint.gateway.as_str() == delivery.gateway)
            .min_by_key(|endpoint| endpoint.name.as_str() != delivery.endpoint)
            .ok_or_else(|| {
                anyhow!(
                    "the settings have no endpoint {}/{}; add it, or narrow the export",
                    delivery.tenant,
                    delivery.endpoint
                )
            })
    }
}
