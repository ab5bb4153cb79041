//! The JSON in which rows cross into and out of the SQL functions.
//!
//! These structs belong to the functions in `migrations/functions`, and each field is named after
//! its column. The domain's types are converted field by field, so renaming one of theirs cannot
//! change what is stored. `tests/round_trip.rs` writes every field and reads it back.

mod details;
mod order;
mod payment;
mod receipt;
mod refund;

use serde::{Deserialize, Serialize};
use shiponce_domain::{
    Alias, Announcement, Changes, GatewayKey, GatewayName, GatewayRef, Link, Message, MessageId,
    OutboxState, PaymentId, Reference, RefundId, Reminder, Snapshot, Tenant, Topic,
};
use shiponce_postgres::Result;

pub(crate) use self::receipt::{DeliveryRow, VerdictRow};
use self::{
    order::{LoadedOrder, SavedOrder},
    payment::PaymentRow,
};

/// What `load_payments` returns.
#[derive(Deserialize)]
pub(crate) struct Loaded {
    orders: Vec<LoadedOrder>,
    payments: Vec<PaymentRow>,
    links: Vec<LinkRow>,
    taken_refund_ids: Vec<GatewayIdRow<RefundId>>,
}

/// What `save_payments` takes.
#[derive(Serialize)]
pub(crate) struct Saved<'a> {
    payments: Vec<PaymentRow>,
    new_payment_count: usize,
    renewals: Vec<GatewayIdRow<PaymentId>>,
    orders: Vec<SavedOrder<'a>>,
    links: Vec<LinkRow>,
    aliases: Vec<AliasRow<'a>>,
    matched: Vec<GatewayIdRow>,
    announcements: Vec<AnnouncementRow<'a>>,
    messages: Vec<MessageRow<'a>>,
    reminders: Vec<ReminderRow<'a>>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct GatewayIdRow<Id = GatewayRef> {
    pub tenant: Tenant,
    pub gateway: GatewayName,
    pub id: Id,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct RefundIdRow {
    pub tenant: Tenant,
    pub gateway: GatewayName,
    pub payment_id: PaymentId,
    pub refund_id: RefundId,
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

#[derive(Serialize)]
struct AnnouncementRow<'a> {
    tenant: &'a Tenant,
    gateway: &'a GatewayName,
    payment_id: &'a PaymentId,
    refund_id: &'a str,
    dedupe_key: &'a MessageId,
    reference: &'a Reference,
}

#[derive(Serialize)]
struct ReminderRow<'a> {
    tenant: &'a Tenant,
    reference: &'a Reference,
    wait_ms: u128,
}

impl Loaded {
    pub fn into_snapshot(self) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        for mut row in self.orders {
            snapshot.announced.append(&mut row.announced);
            snapshot.orders.push(row.into_order()?);
        }
        for mut row in self.payments {
            snapshot.announced.append(&mut row.announced);
            snapshot.payments.push(row.into());
        }
        snapshot.links = self.links.into_iter().map(Into::into).collect();
        for row in self.taken_refund_ids {
            snapshot.taken_refund_ids.push(GatewayKey {
                tenant: row.tenant,
                gateway: row.gateway,
                id: row.id,
            });
        }
        Ok(snapshot)
    }
}

impl<'a> AnnouncementRow<'a> {
    /// Absent for one that is kept on its order.
    fn of(announcement: &'a Announcement) -> Option<Self> {
        let (payment, refund_id) = match &announcement.topic {
            Topic::Order => return None,
            Topic::Payment(payment) => (payment, ""),
            Topic::Refund(payment, refund_id) => (payment, refund_id.as_str()),
        };
        Some(Self {
            tenant: &announcement.order.tenant,
            gateway: &payment.gateway,
            payment_id: &payment.id,
            refund_id,
            dedupe_key: &announcement.id,
            reference: &announcement.order.reference,
        })
    }
}

impl<'a> From<&'a Reminder> for ReminderRow<'a> {
    fn from(reminder: &'a Reminder) -> Self {
        Self {
            tenant: &reminder.order.tenant,
            reference: &reminder.order.reference,
            wait_ms: reminder.wait.as_millis(),
        }
    }
}

impl<'a> Saved<'a> {
    /// Absent if there is nothing to write. `save_payments` does nothing for a null.
    pub fn of(changes: &'a Changes) -> Option<Self> {
        if changes.payments.is_empty() && changes.orders.is_empty() && changes.messages.is_empty() {
            return None;
        }
        Some(Self {
            payments: rows(&changes.payments),
            new_payment_count: changes.new_payment_count,
            renewals: rows(&changes.renewals),
            orders: changes
                .orders
                .iter()
                .map(|order| SavedOrder::of(order, &changes.announcements))
                .collect(),
            links: rows(&changes.links),
            aliases: rows(&changes.aliases),
            matched: rows(&changes.matched),
            announcements: changes
                .announcements
                .iter()
                .filter_map(AnnouncementRow::of)
                .collect(),
            messages: rows(&changes.messages),
            reminders: rows(&changes.reminders),
        })
    }
}

pub(crate) fn rows<'a, T, Row: From<&'a T>>(values: &'a [T]) -> Vec<Row> {
    values.iter().map(Row::from).collect()
}

impl<Id: Clone> From<&GatewayKey<Id>> for GatewayIdRow<Id> {
    fn from(key: &GatewayKey<Id>) -> Self {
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
