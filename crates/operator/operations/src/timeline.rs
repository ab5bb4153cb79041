//! One order's story, in the order in which it happened.
//!
//! Deliveries, changes of status, messages, acknowledgements and operators' actions are kept apart. Each is
//! read by itself, and they are merged by time.

use serde::Serialize;
use shiponce_domain::{
    GatewayName, MerchantRef, OrderStatus, PaymentId, PaymentStatus, Reference, RefundId,
    RefundStatus, Tenant, Time,
};
use shiponce_postgres::{Database, Limits};
use utoipa::ToSchema;

use crate::{
    Paging, Result,
    acknowledgements::Acknowledgement,
    actions::Action,
    convert,
    orders::{Order, require},
    outbox::Message,
    paging::MAX_PAGE,
    queries::{actions, actions::ActionFilter, history, messages, reviews, watches},
    receipts::Delivery,
    reviews::Review,
};

#[derive(Debug, Serialize, ToSchema)]
pub struct Timeline {
    pub order: Order,
    pub payments: Vec<Payment>,
    pub refunds: Vec<Refund>,
    pub reviews: Vec<Review>,
    pub entries: Vec<Entry>,
    /// Some of its deliveries or messages have been pruned, and are in the archive.
    pub is_partly_archived: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Entry {
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    #[serde(flatten)]
    pub what: Happening,
}

/// An entry has one of these as its other member.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Happening {
    Delivery(Delivery),
    Transition(Transition),
    Message(Message),
    Action(Action),
    Acknowledgement(Acknowledgement),
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Payment {
    #[schema(value_type = String)]
    pub gateway: GatewayName,
    #[schema(value_type = String)]
    pub payment_id: PaymentId,
    #[schema(value_type = String)]
    pub status: PaymentStatus,
    pub captured_minor: Option<i64>,
    pub currency: Option<String>,
    pub invoice_id: Option<String>,
    /// Its id is a session's or an invoice's, and the same money may be listed under the payment's.
    pub is_stand_in: bool,
}

impl From<history::Payment> for Payment {
    fn from(row: history::Payment) -> Self {
        Self {
            gateway: row.gateway,
            payment_id: row.payment_id,
            status: row.status,
            captured_minor: row.captured_minor,
            currency: row.currency,
            invoice_id: row.invoice_id,
            is_stand_in: row.is_stand_in,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Refund {
    #[schema(value_type = String)]
    pub gateway: GatewayName,
    #[schema(value_type = String)]
    pub refund_id: RefundId,
    #[schema(value_type = String)]
    pub payment_id: PaymentId,
    #[schema(value_type = String)]
    pub status: RefundStatus,
    pub amount_minor: i64,
    /// Of `amount_minor`. It need not be the order's.
    pub currency: Option<String>,
    #[schema(value_type = Option<String>)]
    pub merchant_ref: Option<MerchantRef>,
}

impl From<history::Refund> for Refund {
    fn from(row: history::Refund) -> Self {
        Self {
            gateway: row.gateway,
            refund_id: row.refund_id,
            payment_id: row.payment_id,
            status: row.status,
            amount_minor: row.amount_minor,
            currency: row.currency,
            merchant_ref: row.merchant_ref,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Transition {
    #[serde(skip_serializing)]
    #[schema(ignore, value_type = String)]
    pub at: Time,
    #[schema(value_type = String)]
    pub from: OrderStatus,
    #[schema(value_type = String)]
    pub to: OrderStatus,
}

impl From<history::Transition> for Transition {
    fn from(row: history::Transition) -> Self {
        Self {
            at: row.at,
            from: row.from,
            to: row.to,
        }
    }
}

impl From<Happening> for Entry {
    fn from(what: Happening) -> Self {
        let at = match &what {
            Happening::Delivery(delivery) => delivery.received_at,
            Happening::Transition(transition) => transition.at,
            Happening::Message(message) => message.created_at,
            Happening::Action(action) => action.at,
            Happening::Acknowledgement(acknowledgement) => acknowledgement.at,
        };
        Self { at, what }
    }
}

pub async fn of_order(
    database: &Database,
    tenant: &Tenant,
    reference: &Reference,
) -> Result<Timeline> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let order = require(&mut tx, tenant, reference).await?;
    let reviews = reviews::of_order(&mut tx, tenant, reference).await?;
    let history = history::of_order(&mut tx, tenant, reference).await?;
    tx.commit().await?;

    let messages = messages::by_keys(database, &history.dedupe_keys).await?;
    let acknowledgements = watches::acknowledgements(database, &history.dedupe_keys).await?;
    let is_partly_archived =
        history.has_pruned_receipts || messages.len() < history.dedupe_keys.len();
    // An action's target is a message's id, `gateway:event` or the order's reference.
    let mut targets = history.dedupe_keys;
    for delivery in &history.deliveries {
        targets.push(format!("{}:{}", delivery.gateway, delivery.event_id));
    }
    targets.push(reference.to_string());
    let window = Paging::first(MAX_PAGE).window();
    let filter = ActionFilter {
        tenant: Some(tenant.as_str()),
        targets: Some(&targets),
        ..ActionFilter::default()
    };
    let actions = actions::list(database, filter, window).await?;

    // The sort is stable, so within one instant a cause stays ahead of its effect.
    let mut happenings = Vec::new();
    happenings.extend(
        convert(history.deliveries)
            .into_iter()
            .map(Happening::Delivery),
    );
    happenings.extend(convert(actions).into_iter().map(Happening::Action));
    happenings.extend(
        convert(history.transitions)
            .into_iter()
            .map(Happening::Transition),
    );
    happenings.extend(convert(messages).into_iter().map(Happening::Message));
    happenings.extend(
        convert(acknowledgements)
            .into_iter()
            .map(Happening::Acknowledgement),
    );
    let mut entries: Vec<Entry> = convert(happenings);
    entries.sort_by_key(|entry| entry.at);

    Ok(Timeline {
        order,
        payments: convert(history.payments),
        refunds: convert(history.refunds),
        reviews: convert(reviews),
        entries,
        is_partly_archived,
    })
}
