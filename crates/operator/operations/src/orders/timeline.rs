//! One order's story, in the order in which it happened.
//!
//! Deliveries, changes of status, messages, acknowledgements, dead letters and operators' actions are kept apart. Each is
//! read by itself, and they are merged by time.

use serde::{Deserialize, Serialize};
use shiponce_domain::{
    GatewayName, MerchantRef, OrderKey, OrderStatus, OutboxState, PaymentId, PaymentStatus,
    RefundId, RefundStatus, Time,
};
use shiponce_postgres::{Database, Limits, Tx};
use sqlx::types::Json;
use utoipa::ToSchema;

use super::{
    Order, require,
    reviews::{self, Review},
};
use crate::{
    Paging, Result,
    audit_log::{self, AuditEntry, AuditFilter},
    outbox::{self, Message},
    paging::MAX_PAGE,
    queues::{
        acknowledgements::{self, Acknowledgement},
        dead_letters::{self, DeadLetter},
        whereabouts::{self, Whereabouts},
    },
    receipts::deliveries::{self, Delivery},
};

#[derive(Debug, Serialize, ToSchema)]
pub struct Timeline {
    pub order: Order,
    pub payments: Vec<Payment>,
    pub refunds: Vec<Refund>,
    pub reviews: Vec<Review>,
    pub entries: Vec<Entry>,
    /// Where each published message is now, at each queue that takes it.
    pub whereabouts: Vec<Whereabouts>,
    /// A receiver has yet to judge a change to it.
    pub is_unjudged: bool,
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
    Action(AuditEntry),
    Acknowledgement(Acknowledgement),
    DeadLetter(DeadLetter),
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
    /// What became of its capture: `shipped`, `gone_back`, `under_review`, `dismissed`, `no_order`, `unshipped`,
    /// `not_published`, `not_consumed`, `old_handler` or `unaccounted`. Null if it has none of its own.
    pub fate: Option<String>,
    /// Refunded or charged back, in `currency`.
    pub gone_back_minor: i64,
    /// It was recorded by hand, and no gateway has confirmed it. So it can be withdrawn.
    pub is_unconfirmed: bool,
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

#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub struct Transition {
    #[serde(skip_serializing)]
    #[schema(ignore, value_type = String)]
    pub at: Time,
    #[schema(value_type = String)]
    pub from: OrderStatus,
    #[schema(value_type = String)]
    pub to: OrderStatus,
}

impl From<Happening> for Entry {
    fn from(what: Happening) -> Self {
        let at = match &what {
            Happening::Delivery(delivery) => delivery.received_at,
            Happening::Transition(transition) => transition.at,
            Happening::Message(message) => message.created_at,
            Happening::Action(action) => action.at,
            Happening::Acknowledgement(acknowledgement) => acknowledgement.at,
            Happening::DeadLetter(letter) => letter.died_at,
        };
        Self { at, what }
    }
}

impl Timeline {
    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        self.entries.iter().filter_map(|entry| {
            if let Happening::Message(message) = &entry.what {
                Some(message)
            } else {
                None
            }
        })
    }

    /// Whether something will happen to the order by itself, and soon.
    pub fn is_under_way(&self) -> bool {
        self.is_unjudged
            || self
                .messages()
                .any(|message| message.state == OutboxState::Pending)
            || self.whereabouts.iter().any(|at| at.place.is_under_way())
    }
}

pub async fn of_order(database: &Database, key: &OrderKey) -> Result<Timeline> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let order = require(&mut tx, key).await?;
    let reviews = reviews::of_order(&mut tx, key).await?;
    let payments = payments(&mut tx, key).await?;
    let refunds = refunds(&mut tx, key).await?;
    let deliveries = deliveries::of_order(&mut tx, key).await?;
    let query = sqlx::query!(
        r#"select transitions as "transitions: Json<Vec<Transition>>", announced || array(
               select dedupe_key collate "default" from shiponce.announcements
               where reference = $1 and tenant = $2) as "announced!",
               exists (select from shiponce.payments p
                       where p.reference = $1 and p.tenant = $2 and p.imported_at is null and not exists (
                           select from shiponce.webhook_receipts r
                           where (r.payment_id, r.gateway, r.tenant) = (p.payment_id, p.gateway, p.tenant)))
                   as "has_pruned_receipts!",
                  exists (select from shiponce.orders_to_judge j
                          where j.reference = $1 and j.tenant = $2 and j.due_at < now() + interval '1 minute')
                  or exists (select from shiponce.webhook_receipts r
                             where r.reference = $1 and r.tenant = $2 and r.outcome || '' = 'waiting') as "is_unjudged!"
           from shiponce.orders where reference = $1 and tenant = $2"#,
        key.reference.as_str(),
        key.tenant.as_str()
    );
    let history = query.fetch_one(&mut tx).await?;
    tx.commit().await?;

    let messages = outbox::by_keys(database, &history.announced).await?;
    let acknowledgements = acknowledgements::of_messages(database, &history.announced).await?;
    let dead_letters = dead_letters::of_messages(database, &history.announced).await?;
    let whereabouts = whereabouts::of_messages(database, &history.announced).await?;
    let is_partly_archived =
        history.has_pruned_receipts || messages.len() < history.announced.len();
    // An action's target is a message's id, `gateway:event` or the order's reference.
    let mut targets = history.announced;
    for delivery in &deliveries {
        targets.push(format!("{}:{}", delivery.gateway, delivery.event_id));
    }
    targets.push(key.reference.to_string());
    let filter = AuditFilter {
        tenant: Some(key.tenant.as_str()),
        targets: Some(&targets),
        ..AuditFilter::default()
    };
    let actions = audit_log::list(database, filter, Paging::first(MAX_PAGE)).await?;

    // The sort is stable, so within one instant a cause stays ahead of its effect.
    let mut entries: Vec<Entry> = deliveries
        .into_iter()
        .map(Happening::Delivery)
        .chain(actions.items.into_iter().map(Happening::Action))
        .chain(history.transitions.0.into_iter().map(Happening::Transition))
        .chain(messages.into_iter().map(Happening::Message))
        .chain(acknowledgements.into_iter().map(Happening::Acknowledgement))
        .chain(dead_letters.into_iter().map(Happening::DeadLetter))
        .map(Entry::from)
        .collect();
    entries.sort_by_key(|entry| entry.at);

    Ok(Timeline {
        order,
        payments,
        refunds,
        reviews,
        entries,
        whereabouts,
        is_unjudged: history.is_unjudged,
        is_partly_archived,
    })
}

async fn payments(tx: &mut Tx, key: &OrderKey) -> Result<Vec<Payment>> {
    let payments = sqlx::query_as!(
        Payment,
        r#"select p.gateway as "gateway: GatewayName", p.payment_id as "payment_id: PaymentId",
                  status as "status: PaymentStatus", captured_minor, currency, invoice_id, is_stand_in,
                  (select f.fate from shiponce.fate_of_capture(tenant, p.gateway, p.payment_id) f
                   where captured_minor > 0 and (f.standing, f.fate) <> ('ended', 'unaccounted')) as fate,
                  (select coalesce(sum(amount_minor), 0)::bigint from shiponce.returns r
                   where (r.payment_id, r.gateway, r.tenant, r.currency) = (p.payment_id, p.gateway, p.tenant, p.currency))
                      as "gone_back_minor!",
                  coalesce(details @> '{"vouch": {"is_confirmed": false}}', false) as "is_unconfirmed!"
           from shiponce.payments_naming($2, $1) join shiponce.payments p using (payment_id, gateway)
           where tenant = $2 order by updated_at, p.payment_id"#,
        key.reference.as_str(),
        key.tenant.as_str()
    );
    Ok(payments.fetch_all(tx).await?)
}

async fn refunds(tx: &mut Tx, key: &OrderKey) -> Result<Vec<Refund>> {
    let refunds = sqlx::query_as!(
        Refund,
        r#"select r.gateway as "gateway: GatewayName", r.refund_id as "refund_id: RefundId",
                r.payment_id as "payment_id: PaymentId", r.status as "status: RefundStatus",
                r.amount_minor, r.merchant_ref as "merchant_ref: MerchantRef",
                coalesce(r.currency, p.currency) as currency
         from shiponce.payments_naming($2, $1) join shiponce.payments p using (gateway, payment_id)
           join shiponce.refunds r using (tenant, gateway, payment_id)
           where p.tenant = $2 order by r.gateway_time, r.refund_id"#,
        key.reference.as_str(),
        key.tenant.as_str()
    );
    Ok(refunds.fetch_all(tx).await?)
}
