//! Writing each message about an order once.
//!
//! Outbox rows are pruned, so the id of every message is kept apart from its row, as an
//! [`Announcement`]. It is kept with what it is about: the order, one payment or one refund. A
//! transaction then loads only the ids of what it has loaded, however long the order's history is.

use std::collections::BTreeSet;

use crate::{
    GatewayName, GatewayRef, Message, MessageId, MessageType, Order, OrderKey, Payment, PaymentKey,
    Refund, RefundId, RefundStatus, Tenant, Time, message::Details,
};

/// That a message has been written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Announcement {
    pub id: MessageId,
    pub order: OrderKey,
    pub topic: Topic,
}

/// What an announcement is kept with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topic {
    Order,
    Payment(PaymentKey),
    Refund(PaymentKey, RefundId),
    Subscription(GatewayName, GatewayRef),
}

/// A message that is due, and may have been written before.
pub(crate) struct News<'a> {
    pub kind: MessageType,
    /// With the type, this makes its id.
    pub key: String,
    pub topic: Topic,
    pub details: Details<'a>,
}

#[derive(Debug, Default)]
pub(crate) struct Announcer {
    known: BTreeSet<MessageId>,
    pub announcements: Vec<Announcement>,
    pub messages: Vec<Message>,
}

impl<'a> News<'a> {
    /// `payment` is the one that brought it about, if any did.
    pub fn of_order(kind: MessageType, order: &Order, payment: Option<&'a Payment>) -> Self {
        Self {
            kind,
            key: order.reference.to_string(),
            topic: Topic::Order,
            details: payment.map(Details::about).unwrap_or_default(),
        }
    }

    pub fn of_payment(kind: MessageType, payment: &'a Payment) -> Self {
        Self {
            kind,
            key: payment.key.to_string(),
            topic: Topic::Payment(payment.key.clone()),
            details: Details::about(payment),
        }
    }

    /// Absent while the refund is pending.
    pub fn of_refund(payment: &'a Payment, refund: &'a Refund) -> Option<Self> {
        let kind = match refund.status {
            RefundStatus::Pending => return None,
            RefundStatus::Succeeded => MessageType::RefundSucceeded,
            RefundStatus::Failed => MessageType::RefundFailed,
        };
        // A sender may number its refunds anew for each payment.
        let key = if refund.has_shared_id {
            format!("{}:{}", payment.key, refund.refund_id)
        } else {
            format!("{}:{}", payment.key.gateway, refund.refund_id)
        };
        let charge_currency = payment.charged.as_ref().map(|charged| &charged.currency);
        Some(Self {
            kind,
            key,
            topic: Topic::Refund(payment.key.clone(), refund.refund_id.clone()),
            details: Details {
                refund_id: Some(&refund.refund_id),
                refund_minor: Some(refund.amount_minor),
                refund_currency: refund.currency.as_ref().or(charge_currency),
                ..Details::about(payment)
            },
        })
    }

    /// A payment may know only its invoice's id, and another report of that invoice its subscription.
    pub fn with_subscription_from(mut self, payments: &[&'a Payment]) -> Self {
        let details = &mut self.details;
        if let (Some(id), None) = (details.invoice_id, details.subscription_id) {
            let invoices = payments
                .iter()
                .filter_map(|payment| payment.invoice.as_ref());
            let mut reports = invoices.filter(|invoice| invoice.id == *id);
            details.subscription_id = reports.find_map(|invoice| invoice.subscription.as_ref());
        }
        self
    }

    /// For news that can come more than once: its key gains the sequence number that it will have.
    pub fn numbered(self, order: &Order) -> Self {
        Self {
            key: format!("{}:{}", self.key, order.last_sequence + 1),
            ..self
        }
    }

    fn id(&self, tenant: &Tenant) -> MessageId {
        MessageId::new(tenant, self.kind.into_str(), &self.key)
    }
}

impl Announcer {
    pub fn new(known: Vec<MessageId>) -> Self {
        Self {
            known: known.into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn has_announced(&self, tenant: &Tenant, news: &News) -> bool {
        self.known.contains(&news.id(tenant))
    }

    /// Writes a message about what has just happened, even if the like has happened before.
    pub fn announce_anew(&mut self, order: &mut Order, mut news: News, now: Time) {
        if self.has_announced(&order.tenant, &news) {
            news = news.numbered(order);
        }
        self.announce(order, news, now);
    }

    /// Writes the order's next message, and returns true. Returns false if it has been written
    /// before, or if nobody owns the order yet.
    pub fn announce(&mut self, order: &mut Order, news: News, now: Time) -> bool {
        let Some(owner) = order.handled_by else {
            return false;
        };
        let id = news.id(&order.tenant);
        if !self.known.insert(id.clone()) {
            return false;
        }
        order.last_sequence += 1;
        self.messages.push(Message::of_order(
            order,
            id.clone(),
            news.kind,
            news.details,
            owner,
            now,
        ));
        self.announcements.push(Announcement {
            id,
            order: order.key(),
            topic: news.topic,
        });
        true
    }
}
