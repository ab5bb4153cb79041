//! The shop's SQL functions, for a shop that has no SQL to call them with.
//!
//! The inputs pass to the functions unchecked. The functions check them, so a mistake gets the same
//! refusal here as in SQL.

use serde::Deserialize;
use serde_json::value::RawValue;
use shiponce_domain::{Reference, Tenant, Time};
use shiponce_store::{
    Database, Limits,
    operator::{actions, orders as rows},
};
use utoipa::ToSchema;

use crate::{
    Actor, Result,
    orders::{Order, require},
};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Registration {
    pub amount_minor: i64,
    pub currency: String,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Box<RawValue>>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Amendment {
    pub amount_minor: i64,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Box<RawValue>>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub gateway: String,
    pub gateway_ref: String,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Import {
    pub amount_minor: i64,
    pub currency: String,
    pub gateway: String,
    pub payment_id: String,
    #[schema(value_type = String, format = DateTime)]
    pub paid_at: Time,
    pub refunded_minor: Option<i64>,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Box<RawValue>>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnMessage {
    pub event_type: String,
    pub dedupe_key: String,
    #[schema(value_type = Object)]
    pub payload: Box<RawValue>,
    pub ordering_key: Option<String>,
}

/// A call of one of the shop's functions.
#[derive(Debug)]
pub enum Call {
    Register(Registration),
    Amend(Amendment),
    Link(Link),
    Cancel,
    MarkPaid { note: String },
    Import(Import),
}

impl Call {
    /// Its name in the record of actions.
    fn action(&self) -> &'static str {
        match self {
            Self::Register(_) => "orders.register",
            Self::Amend(_) => "orders.amend",
            Self::Link(_) => "orders.link",
            Self::Cancel => "orders.cancel",
            Self::MarkPaid { .. } => "orders.mark_paid",
            Self::Import(_) => "orders.import",
        }
    }

    fn arguments(&self) -> rows::Call<'_> {
        match self {
            Self::Register(order) => rows::Call::Register {
                amount_minor: order.amount_minor,
                currency: &order.currency,
                metadata: order.metadata.as_deref(),
            },
            Self::Amend(order) => rows::Call::Amend {
                amount_minor: order.amount_minor,
                metadata: order.metadata.as_deref(),
            },
            Self::Link(link) => rows::Call::Link {
                gateway: &link.gateway,
                gateway_ref: &link.gateway_ref,
            },
            Self::Cancel => rows::Call::Cancel,
            Self::MarkPaid { note } => rows::Call::MarkPaid { note },
            Self::Import(order) => rows::Call::Import {
                amount_minor: order.amount_minor,
                currency: &order.currency,
                gateway: &order.gateway,
                payment_id: &order.payment_id,
                paid_at: order.paid_at,
                refunded_minor: order.refunded_minor,
                metadata: order.metadata.as_deref(),
            },
        }
    }
}

/// Calls one of the shop's functions, and returns the order as it then stands.
pub async fn call(
    database: &Database,
    tenant: &Tenant,
    reference: &Reference,
    call: &Call,
    actor: &Actor,
) -> Result<Order> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let is_repeat =
        matches!(call, Call::Register(_)) && rows::get(&mut tx, tenant, reference).await?.is_some();
    rows::call(&mut tx, tenant, reference, call.arguments()).await?;
    if !is_repeat {
        actions::record(
            &mut tx,
            actor,
            call.action(),
            Some(tenant),
            reference.as_str(),
        )
        .await?;
    }
    let order = require(&mut tx, tenant, reference).await?;
    tx.commit().await?;
    Ok(order)
}

/// Returns false for a repeat.
pub async fn enqueue(
    database: &Database,
    tenant: &Tenant,
    message: &OwnMessage,
    actor: &Actor,
) -> Result<bool> {
    let arguments = rows::OwnMessage {
        event_type: &message.event_type,
        dedupe_key: &message.dedupe_key,
        payload: &message.payload,
        ordering_key: message.ordering_key.as_deref(),
    };
    let mut tx = database.begin(Limits::PATIENT).await?;
    let is_new = rows::enqueue(&mut tx, tenant, arguments).await?;
    if is_new {
        let target = format!("{tenant}:{}:{}", message.event_type, message.dedupe_key);
        actions::record(&mut tx, actor, "outbox.enqueue", Some(tenant), &target).await?;
    }
    tx.commit().await?;
    Ok(is_new)
}
