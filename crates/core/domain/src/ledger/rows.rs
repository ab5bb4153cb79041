//! What goes into a ledger, and what comes out.

use serde::{Deserialize, Serialize};

use crate::{
    Announcement, GatewayName, GatewayRef, Message, MessageId, Order, OrderKey, Payment, PaymentId,
    PaymentKey, Reference, RefundId, Subscription, Tenant,
};

/// One of a gateway's ids, in one tenant's account.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GatewayKey<Id = GatewayRef> {
    pub tenant: Tenant,
    pub gateway: GatewayName,
    pub id: Id,
}

/// Ties one of a gateway's ids to an order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    #[serde(flatten)]
    pub key: GatewayKey,
    pub reference: Reference,
}

/// Ties a gateway's second id for a payment to that payment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Alias {
    #[serde(flatten)]
    pub key: GatewayKey,
    pub payment_id: PaymentId,
}

/// An order to judge again, with no event to cause it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Reminder {
    #[serde(flatten)]
    pub order: OrderKey,
    pub wait_ms: u64,
}

/// What was loaded.
#[derive(Debug, Default)]
pub struct Snapshot {
    /// Every order that an event may belong to.
    pub orders: Vec<Order>,
    /// The events' own payments, and the others of their invoices. Of the orders' payments, at
    /// least those that are held or captured, and are not renewals. Of an order that has no plan
    /// yet, its renewals too.
    pub payments: Vec<Payment>,
    /// Those that the events name, and those of the orders.
    pub subscriptions: Vec<Subscription>,
    pub links: Vec<Link>,
    /// The messages that have been written about those orders, payments and refunds.
    pub announced: Vec<MessageId>,
    /// Those of the events' refund ids that any payment already has.
    pub taken_refund_ids: Vec<GatewayKey<RefundId>>,
}

/// Everything to write.
#[derive(Debug, Default)]
pub struct Changes {
    pub payments: Vec<Payment>,
    /// How many of them were not there when the ledger was loaded.
    pub new_payment_count: usize,
    /// Other payments, of which only this has changed: they are renewals.
    pub renewals: Vec<GatewayKey<PaymentId>>,
    pub subscriptions: Vec<Subscription>,
    pub orders: Vec<Order>,
    pub links: Vec<Link>,
    pub aliases: Vec<Alias>,
    /// Payments and subscriptions that may have receipts waiting, and now have an order.
    pub matched: Vec<GatewayKey>,
    pub announcements: Vec<Announcement>,
    pub messages: Vec<Message>,
    pub reminders: Vec<Reminder>,
}

impl GatewayKey<PaymentId> {
    pub fn of_payment(tenant: &Tenant, key: &PaymentKey) -> Self {
        Self {
            tenant: tenant.clone(),
            gateway: key.gateway.clone(),
            id: key.id.clone(),
        }
    }

    pub(super) fn payment_key(&self) -> PaymentKey {
        PaymentKey {
            gateway: self.gateway.clone(),
            id: self.id.clone(),
        }
    }
}
