//! The JSON in which rows cross into and out of the SQL functions.
//!
//! The domain's types cross as they are. A struct here is for one whose columns differ from its fields.
//! `tests/round_trip.rs` writes every field and reads it back, and pins the JSON that is stored.

mod order;
mod payment;

use serde::{Deserialize, Serialize};
use shiponce_domain::{
    Alias, Announcement, Changes, GatewayKey, GatewayName, Link, Message, MessageId, PaymentId,
    Reference, RefundId, Reminder, Snapshot, Subscription, Tenant, Topic,
};
use shiponce_postgres::Result;

use self::order::{LoadedOrder, SavedOrder};
pub(crate) use self::payment::PaymentRow;

/// What `load_payments` returns.
#[derive(Deserialize)]
pub(crate) struct Loaded {
    orders: Vec<LoadedOrder>,
    payments: Vec<PaymentRow>,
    subscriptions: Vec<Subscription>,
    links: Vec<Link>,
    taken_refund_ids: Vec<GatewayKey<RefundId>>,
}

/// What `save_payments` takes.
#[derive(Serialize)]
pub(crate) struct Saved<'a> {
    payments: Vec<PaymentRow>,
    new_payment_count: usize,
    renewals: &'a [GatewayKey<PaymentId>],
    subscriptions: Vec<SavedSubscription<'a>>,
    orders: Vec<SavedOrder<'a>>,
    links: &'a [Link],
    aliases: &'a [Alias],
    matched: &'a [GatewayKey],
    announcements: Vec<AnnouncementRow<'a>>,
    messages: &'a [Message],
    reminders: &'a [Reminder],
}

#[derive(Serialize)]
struct SavedSubscription<'a> {
    #[serde(flatten)]
    subscription: &'a Subscription,
    gives_access: bool,
}

#[derive(Serialize)]
struct AnnouncementRow<'a> {
    tenant: &'a Tenant,
    gateway: &'a GatewayName,
    /// Or the subscription's id.
    payment_id: &'a str,
    refund_id: &'a str,
    dedupe_key: &'a MessageId,
    reference: &'a Reference,
}

impl Loaded {
    pub fn into_snapshot(self) -> Result<Snapshot> {
        let mut snapshot = Snapshot {
            subscriptions: self.subscriptions,
            links: self.links,
            taken_refund_ids: self.taken_refund_ids,
            ..Snapshot::default()
        };
        for mut row in self.orders {
            snapshot.announced.append(&mut row.announced);
            snapshot.orders.push(row.into_order()?);
        }
        for mut row in self.payments {
            snapshot.announced.append(&mut row.announced);
            snapshot.payments.push(row.into());
        }
        Ok(snapshot)
    }
}

impl<'a> AnnouncementRow<'a> {
    /// Absent for one that is kept on its order.
    fn of(announcement: &'a Announcement) -> Option<Self> {
        let (gateway, payment_id, refund_id) = match &announcement.topic {
            Topic::Order => return None,
            Topic::Payment(payment) => (&payment.gateway, payment.id.as_str(), ""),
            Topic::Refund(payment, refund_id) => {
                (&payment.gateway, payment.id.as_str(), refund_id.as_str())
            }
            Topic::Subscription(gateway, id) => (gateway, id.as_str(), ""),
        };
        Some(Self {
            tenant: &announcement.order.tenant,
            gateway,
            payment_id,
            refund_id,
            dedupe_key: &announcement.id,
            reference: &announcement.order.reference,
        })
    }
}

impl<'a> SavedSubscription<'a> {
    fn of(subscription: &'a Subscription) -> Self {
        let latest = subscription.latest().map(|latest| latest.change);
        Self {
            subscription,
            gives_access: latest
                .is_some_and(|it| it.terms.state.gives_access() && it.ends_at.is_none()),
        }
    }
}

impl<'a> Saved<'a> {
    /// Absent if there is nothing to write. `save_payments` does nothing for a null.
    pub fn of(changes: &'a Changes) -> Option<Self> {
        if changes.payments.is_empty()
            && changes.subscriptions.is_empty()
            && changes.orders.is_empty()
            && changes.messages.is_empty()
        {
            return None;
        }
        Some(Self {
            payments: changes.payments.iter().map(PaymentRow::from).collect(),
            new_payment_count: changes.new_payment_count,
            renewals: &changes.renewals,
            subscriptions: changes
                .subscriptions
                .iter()
                .map(SavedSubscription::of)
                .collect(),
            orders: changes
                .orders
                .iter()
                .map(|order| SavedOrder::of(order, &changes.announcements))
                .collect(),
            links: &changes.links,
            aliases: &changes.aliases,
            matched: &changes.matched,
            announcements: changes
                .announcements
                .iter()
                .filter_map(AnnouncementRow::of)
                .collect(),
            messages: &changes.messages,
            reminders: &changes.reminders,
        })
    }
}
