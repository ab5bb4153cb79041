//! shiponce's messages as types. A later version may add fields and types, and these still read it.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

/// Opens the error for a message's own `data`, and so tells it from a handler's other JSON errors.
pub(crate) const UNREADABLE: &str = "the message's data cannot be read: ";

/// One CloudEvent.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// The dedupe key, which is the same in every delivery.
    pub id: String,
    /// `/shiponce/{tenant}`
    pub source: String,
    #[serde(rename = "type")]
    pub event_type: String,
    pub subject: Option<String>,
    pub time: DateTime<Utc>,
    #[serde(rename = "partitionkey")]
    pub ordering_key: Option<String>,
    /// Rises with each message of one ordering key. A queue that takes only some types sees gaps.
    #[serde(default, deserialize_with = "sequence")]
    pub sequence: Option<i64>,
    data: Box<RawValue>,
}

/// What a message says.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// The order to ship.
    OrderPaid(Order),
    /// The order to revoke.
    OrderRefunded(Refund),
    /// A revoked order, to grant again.
    OrderRestored(Order),
    OrderAuthorized(Order),
    PaymentFailed(Order),
    PaymentNeedsReview(Review),
    RefundSucceeded(Refund),
    RefundFailed(Refund),
    DisputeOpened(Dispute),
    DisputeClosed(Dispute),
    /// One part of an order in parts.
    PaymentReceived(Capture),
    /// The parts have reached the order's amount.
    OrderSettled(Order),
    /// An order that shipped unpaid has been cancelled.
    OrderCancelled(Order),
    /// Another period of the order's subscription has been paid for.
    OrderRenewed(Renewal),
    /// Who has access, and to which plan.
    SubscriptionChanged(Subscription),
    /// A gateway's own event, or the shop's. Read it with [`Message::data`].
    Other,
}

/// An order as it stood when the message was written.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Order {
    pub reference: String,
    pub status: String,
    pub amount_minor: i64,
    pub currency: String,
    /// What its covering captures add up to. An old message may lack it.
    pub paid_minor: Option<i64>,
    pub refunded_minor: i64,
    /// Absent where no payment brought the message about, as when the shop marked the order paid.
    pub gateway: Option<String>,
    pub payment_id: Option<String>,
    pub metadata: Value,
    /// Present in a message about an invoice's money. A [`Renewal`] and a [`Subscription`] have their own.
    pub subscription_id: Option<String>,
    pub invoice_id: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Subscription {
    #[serde(flatten)]
    pub order: Order,
    pub subscription_id: String,
    /// A consumer needs only this, and `plan`.
    pub has_access: bool,
    pub plan: Option<String>,
    pub quantity: Option<i64>,
    /// `incomplete`, `trialing`, `active`, `past_due`, `unpaid`, `paused` or `ended`.
    pub state: String,
    pub paid_through: Option<DateTime<Utc>>,
    pub cancel_at_period_end: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Refund {
    #[serde(flatten)]
    pub order: Order,
    pub refund_id: String,
    pub refund_minor: i64,
    /// Of `refund_minor`, and not always the order's. An old message may lack it.
    pub refund_currency: Option<String>,
    /// Why an order is revoked, where no refund did it: `chargeback`, `revoked` or `reference_conflict`.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Capture {
    #[serde(flatten)]
    pub order: Order,
    pub captured_minor: i64,
    pub captured_currency: String,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Renewal {
    /// The order that began the subscription. Its `payment_id` is the renewal's.
    #[serde(flatten)]
    pub order: Order,
    pub subscription_id: Option<String>,
    pub invoice_id: String,
    /// Absent where the gateway's event did not give the period.
    pub period_start: Option<DateTime<Utc>>,
    pub period_end: Option<DateTime<Utc>>,
    pub captured_minor: i64,
    pub captured_currency: String,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Review {
    #[serde(flatten)]
    pub order: Order,
    pub reason: String,
    pub captured_minor: Option<i64>,
    pub captured_currency: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Dispute {
    #[serde(flatten)]
    pub order: Order,
    pub dispute_id: String,
    pub stage: String,
    pub dispute_minor: Option<i64>,
    /// `won`, `lost` or `closed`, once it is closed.
    pub result: Option<String>,
}

impl Message {
    pub fn parse(body: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(body)
    }

    pub fn tenant(&self) -> &str {
        self.source.trim_start_matches("/shiponce/")
    }

    /// The message's `data`, as a type of your own.
    pub fn data<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.data.get())
            .map_err(|error| serde::de::Error::custom(format!("{UNREADABLE}{error}")))
    }

    pub fn event(&self) -> serde_json::Result<Event> {
        Ok(match self.event_type.as_str() {
            "order.paid" => Event::OrderPaid(self.data()?),
            "order.refunded" => Event::OrderRefunded(self.data()?),
            "order.restored" => Event::OrderRestored(self.data()?),
            "order.authorized" => Event::OrderAuthorized(self.data()?),
            "payment.failed" => Event::PaymentFailed(self.data()?),
            "payment.needs_review" => Event::PaymentNeedsReview(self.data()?),
            "refund.succeeded" => Event::RefundSucceeded(self.data()?),
            "refund.failed" => Event::RefundFailed(self.data()?),
            "dispute.opened" => Event::DisputeOpened(self.data()?),
            "dispute.closed" => Event::DisputeClosed(self.data()?),
            "payment.received" => Event::PaymentReceived(self.data()?),
            "order.settled" => Event::OrderSettled(self.data()?),
            "order.cancelled" => Event::OrderCancelled(self.data()?),
            "order.renewed" => Event::OrderRenewed(self.data()?),
            "subscription.changed" => Event::SubscriptionChanged(self.data()?),
            _ => Event::Other,
        })
    }
}

fn sequence<'de, D: Deserializer<'de>>(input: D) -> Result<Option<i64>, D::Error> {
    Option::<String>::deserialize(input)?
        .map(|digits| digits.parse().map_err(serde::de::Error::custom))
        .transpose()
}
