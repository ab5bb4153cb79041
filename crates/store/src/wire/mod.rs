//! The JSON in which rows cross into and out of the SQL functions.
//!
//! These structs belong to the functions in `migrations/functions`, and each field is named after
//! its column. The domain's types are converted field by field, so renaming one of theirs cannot
//! change what is stored. `tests/round_trip.rs` writes every field and reads it back.

mod order;
mod payment;
mod receipt;

use serde::{Deserialize, Serialize};
use shiponce_domain::{
    Alias, Changes, GatewayKey, GatewayName, GatewayRef, Link, Message, MessageId, OutboxState,
    PaymentId, Reference, Snapshot, Tenant,
};

pub(crate) use self::receipt::{DeliveryRow, VerdictRow};
use self::{
    order::{LoadedOrder, SavedOrder},
    payment::PaymentRow,
};
use crate::Result;

/// What `load_rows` returns.
#[derive(Deserialize)]
pub(crate) struct Loaded {
    orders: Vec<LoadedOrder>,
    payments: Vec<PaymentRow>,
    links: Vec<LinkRow>,
}

/// What `save_rows` takes.
#[derive(Serialize)]
pub(crate) struct Saved<'a> {
    payments: Vec<PaymentRow>,
    orders: Vec<SavedOrder<'a>>,
    links: Vec<LinkRow>,
    aliases: Vec<AliasRow<'a>>,
    matched: Vec<GatewayIdRow>,
    messages: Vec<MessageRow<'a>>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct GatewayIdRow {
    pub tenant: Tenant,
    pub gateway: GatewayName,
    pub id: GatewayRef,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct OrderIdRow {
    pub tenant: Tenant,
    pub reference: Reference,
}

#[derive(Serialize, Deserialize)]
struct LinkRow {
    tenant: Tenant,
    gateway: GatewayName,
    gateway_ref: GatewayRef,
    reference: Reference,
}

#[derive(Serialize)]
struct AliasRow<'a> {
    tenant: &'a Tenant,
    gateway: &'a GatewayName,
    alias: &'a GatewayRef,
    payment_id: &'a PaymentId,
}

#[derive(Serialize)]
struct MessageRow<'a> {
    tenant: &'a Tenant,
    dedupe_key: &'a MessageId,
    event_type: &'a str,
    ordering_key: Option<&'a str>,
    sequence: Option<i64>,
    state: OutboxState,
    traceparent: Option<&'a str>,
    body: &'a str,
}

impl Loaded {
    pub fn into_snapshot(self) -> Result<Snapshot> {
        let orders = self.orders.into_iter().map(LoadedOrder::into_order);
        Ok(Snapshot {
            orders: orders.collect::<Result<_>>()?,
            payments: self.payments.into_iter().map(Into::into).collect(),
            links: self.links.into_iter().map(Into::into).collect(),
        })
    }
}

impl<'a> Saved<'a> {
    /// Absent if there is nothing to write. `save_rows` does nothing for a null.
    pub fn of(changes: &'a Changes) -> Option<Self> {
        if changes.payments.is_empty() && changes.orders.is_empty() && changes.messages.is_empty() {
            return None;
        }
        Some(Self {
            payments: rows(&changes.payments),
            orders: rows(&changes.orders),
            links: rows(&changes.links),
            aliases: rows(&changes.aliases),
            matched: rows(&changes.matched),
            messages: rows(&changes.messages),
        })
    }
}

pub(crate) fn rows<'a, T, Row: From<&'a T>>(values: &'a [T]) -> Vec<Row> {
    values.iter().map(Row::from).collect()
}

impl From<&GatewayKey> for GatewayIdRow {
    fn from(key: &GatewayKey) -> Self {
        Self {
            tenant: key.tenant.clone(),
            gateway: key.gateway.clone(),
            id: key.id.clone(),
        }
    }
}

impl From<&Link> for LinkRow {
    fn from(link: &Link) -> Self {
        Self {
            tenant: link.key.tenant.clone(),
            gateway: link.key.gateway.clone(),
            gateway_ref: link.key.id.clone(),
            reference: link.reference.clone(),
        }
    }
}

impl From<LinkRow> for Link {
    fn from(row: LinkRow) -> Self {
        Self {
            key: GatewayKey {
                tenant: row.tenant,
                gateway: row.gateway,
                id: row.gateway_ref,
            },
            reference: row.reference,
        }
    }
}

impl<'a> From<&'a Alias> for AliasRow<'a> {
    fn from(alias: &'a Alias) -> Self {
        Self {
            tenant: &alias.key.tenant,
            gateway: &alias.key.gateway,
            alias: &alias.key.id,
            payment_id: &alias.payment_id,
        }
    }
}

impl<'a> From<&'a Message> for MessageRow<'a> {
    fn from(message: &'a Message) -> Self {
        Self {
            tenant: &message.tenant,
            dedupe_key: &message.id,
            event_type: &message.event_type,
            ordering_key: message.ordering_key.as_deref(),
            sequence: message.sequence,
            state: message.state,
            traceparent: message.traceparent.as_deref(),
            body: &message.body,
        }
    }
}
