//! Outbox rows, and the CloudEvents that they carry.

use chrono::SecondsFormat;
use serde::Serialize;
use serde_json::value::RawValue;
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{
    Currency, DisputeId, DisputeResult, DisputeStage, Entitlement, EventId, EventType, GatewayName,
    GatewayRef, MessageId, Minor, Order, OrderStatus, OutboxState, Owner, Payment, PaymentId,
    Reference, RefundId, Tenant, Time, UnknownWord,
};

/// The messages about an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum MessageType {
    #[strum(serialize = "order.paid")]
    OrderPaid,
    #[strum(serialize = "order.refunded")]
    OrderRefunded,
    #[strum(serialize = "order.restored")]
    OrderRestored,
    #[strum(serialize = "order.authorized")]
    OrderAuthorized,
    #[strum(serialize = "order.settled")]
    OrderSettled,
    #[strum(serialize = "order.cancelled")]
    OrderCancelled,
    #[strum(serialize = "order.renewed")]
    OrderRenewed,
    #[strum(serialize = "payment.received")]
    PaymentReceived,
    #[strum(serialize = "payment.failed")]
    PaymentFailed,
    #[strum(serialize = "payment.needs_review")]
    PaymentNeedsReview,
    #[strum(serialize = "refund.succeeded")]
    RefundSucceeded,
    #[strum(serialize = "refund.failed")]
    RefundFailed,
    #[strum(serialize = "dispute.opened")]
    DisputeOpened,
    #[strum(serialize = "dispute.closed")]
    DisputeClosed,
    #[strum(serialize = "subscription.changed")]
    SubscriptionChanged,
}

impl MessageType {
    /// A required message waits for a queue. An optional one is set aside, so that an unwanted
    /// `payment.failed` never holds up a shipment.
    pub fn is_required(event_type: &str) -> bool {
        event_type
            .parse::<Self>()
            .ok()
            .is_none_or(|known| known == Self::OrderPaid)
    }
}

/// A new outbox row.
#[derive(Clone, Debug, Serialize)]
pub struct Message {
    pub tenant: Tenant,
    #[serde(rename = "dedupe_key")]
    pub id: MessageId,
    pub event_type: String,
    pub ordering_key: Option<String>,
    pub sequence: Option<i64>,
    pub state: OutboxState,
    pub body: String,
    pub traceparent: Option<String>,
}

/// What a message adds to the state of its order.
#[derive(Default, Serialize)]
pub(crate) struct Details<'a> {
    pub gateway: Option<&'a GatewayName>,
    pub payment_id: Option<&'a PaymentId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub captured_minor: Option<Minor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub captured_currency: Option<&'a Currency>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refund_id: Option<&'a RefundId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refund_minor: Option<Minor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refund_currency: Option<&'a Currency>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dispute_id: Option<&'a DisputeId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dispute_minor: Option<Minor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<&'a DisputeStage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<DisputeResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subscription_id: Option<&'a GatewayRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invoice_id: Option<&'a GatewayRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period_start: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period_end: Option<Time>,
    #[serde(flatten)]
    pub entitlement: Option<&'a Entitlement>,
}

impl<'a> Details<'a> {
    pub fn about(payment: &'a Payment) -> Self {
        let invoice = payment.invoice.as_ref();
        Self {
            gateway: Some(&payment.key.gateway),
            payment_id: Some(&payment.key.id),
            subscription_id: invoice.and_then(|invoice| invoice.subscription.as_ref()),
            invoice_id: invoice.map(|invoice| &invoice.id),
            ..Self::default()
        }
    }

    pub fn of_capture(payment: &'a Payment) -> Self {
        let charged = payment.charged.as_ref();
        Self {
            captured_minor: charged.map(|charged| charged.minor),
            captured_currency: charged.map(|charged| &charged.currency),
            ..Self::about(payment)
        }
    }
}

#[derive(Serialize)]
struct OrderData<'a> {
    reference: &'a Reference,
    status: OrderStatus,
    amount_minor: Minor,
    currency: &'a Currency,
    paid_minor: Minor,
    refunded_minor: Minor,
    #[serde(flatten)]
    details: Details<'a>,
    metadata: &'a RawValue,
}

#[derive(Serialize)]
struct CloudEvent<'a, Data> {
    specversion: &'static str,
    id: &'a str,
    source: String,
    r#type: &'a str,
    subject: &'a str,
    time: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    partitionkey: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sequence: Option<String>,
    datacontenttype: &'static str,
    data: Data,
}

impl Message {
    fn new(tenant: &Tenant, id: MessageId, event_type: &str, owner: Owner) -> Self {
        Self {
            tenant: tenant.clone(),
            id,
            event_type: event_type.to_owned(),
            ordering_key: None,
            sequence: None,
            state: owner.first_state(),
            body: String::new(),
            traceparent: None,
        }
    }

    /// A gateway's own event, passed on whole.
    pub fn relayed(
        tenant: &Tenant,
        event_type: &EventType,
        event_id: &EventId,
        payload: &RawValue,
        owner: Owner,
        now: Time,
    ) -> Self {
        let id = MessageId::new(tenant, event_type.as_str(), event_id.as_str());
        Self::new(tenant, id, event_type.as_str(), owner).carrying(event_id.as_str(), payload, now)
    }

    /// A message about the order as it now stands, under its last sequence number.
    pub(crate) fn of_order(
        order: &Order,
        id: MessageId,
        kind: MessageType,
        details: Details,
        owner: Owner,
        now: Time,
    ) -> Self {
        let mut message = Self::new(&order.tenant, id, kind.into_str(), owner);
        message.ordering_key = Some(format!("order:{}", order.reference));
        message.sequence = Some(order.last_sequence);
        let data = OrderData {
            reference: &order.reference,
            status: order.status,
            amount_minor: order.amount.minor,
            currency: &order.amount.currency,
            paid_minor: order.paid_minor,
            refunded_minor: order.refunded_minor,
            details,
            metadata: &order.metadata,
        };
        message.carrying(order.reference.as_str(), data, now)
    }

    fn carrying(mut self, subject: &str, data: impl Serialize, now: Time) -> Self {
        let event = CloudEvent {
            specversion: "1.0",
            id: self.id.as_str(),
            source: format!("/shiponce/{}", self.tenant),
            r#type: &self.event_type,
            subject,
            time: now.to_rfc3339_opts(SecondsFormat::Millis, true),
            partitionkey: self.ordering_key.as_deref(),
            sequence: self.sequence.map(|sequence| format!("{sequence:010}")),
            datacontenttype: "application/json",
            data,
        };
        self.body = serde_json::to_string(&event).expect("every key is a string");
        self
    }
}
