//! The shop's SQL functions, for a shop that has no SQL to call them with.
//!
//! The inputs pass to the functions unchecked. The functions check them, so a mistake gets the same
//! refusal here as in SQL.
//!
//! Each call leaves one row in the record of actions. Some functions write it themselves when they
//! take effect, and it is written here when they have not.

use serde::Deserialize;
use serde_json::value::RawValue;
use shiponce_domain::{Reference, Tenant, Time};
use shiponce_postgres::{Database, Limits, audit};
use utoipa::ToSchema;

use crate::{
    Actor, OperationError, Result,
    orders::{Order, require},
    queries::{orders, shop as rows},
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
pub struct PartsTerms {
    /// How much it takes to ship. By default the whole amount; 0 ships at once.
    pub ship_at_minor: Option<i64>,
    pub note: Option<String>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordedPayment {
    /// A gateway, or a name of your own such as `cash`.
    pub gateway: String,
    /// The id that the gateway's webhooks use.
    pub payment_id: String,
    pub amount_minor: i64,
    pub currency: String,
    pub note: Option<String>,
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
    /// Refused once the order holds a capture, which a new price could turn into a shipment.
    AmendUnpaid(Amendment),
    Link(Link),
    Cancel,
    MarkPaid {
        note: String,
    },
    Revoke {
        note: String,
    },
    AllowParts(PartsTerms),
    RecordPayment(RecordedPayment),
    Import(Import),
}

/// What came of a call.
#[derive(Debug)]
pub struct Called {
    /// As it then stands.
    pub order: Order,
    /// The function recorded the call itself. `amend_order`, `mark_paid`, `revoke_order`, `allow_parts` and
    /// `record_payment` do so if, and only if, they take effect.
    pub is_audited: bool,
}

impl Call {
    /// Its name in the record of actions.
    fn action(&self) -> &'static str {
        match self {
            Self::Register(_) => "orders.register",
            Self::Amend(_) | Self::AmendUnpaid(_) => "orders.amend",
            Self::Link(_) => "orders.link",
            Self::Cancel => "orders.cancel",
            Self::MarkPaid { .. } => "orders.mark_paid",
            Self::Revoke { .. } => "orders.revoke",
            Self::AllowParts(_) => "orders.allow_parts",
            Self::RecordPayment(_) => "orders.record_payment",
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
            Self::Amend(order) | Self::AmendUnpaid(order) => rows::Call::Amend {
                amount_minor: order.amount_minor,
                metadata: order.metadata.as_deref(),
            },
            Self::Link(link) => rows::Call::Link {
                gateway: &link.gateway,
                gateway_ref: &link.gateway_ref,
            },
            Self::Cancel => rows::Call::Cancel,
            Self::MarkPaid { note } => rows::Call::MarkPaid { note },
            Self::Revoke { note } => rows::Call::Revoke { note },
            Self::AllowParts(terms) => rows::Call::AllowParts {
                ship_at_minor: terms.ship_at_minor,
            },
            Self::RecordPayment(payment) => rows::Call::RecordPayment {
                gateway: &payment.gateway,
                payment_id: &payment.payment_id,
                amount_minor: payment.amount_minor,
                currency: &payment.currency,
                note: payment.note.as_deref(),
            },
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

pub async fn call(
    database: &Database,
    tenant: &Tenant,
    reference: &Reference,
    call: &Call,
    actor: &Actor,
) -> Result<Called> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let is_repeat = matches!(call, Call::Register(_))
        && orders::get(&mut tx, tenant, reference).await?.is_some();
    audit::act_as(&mut tx, actor).await?;
    rows::call(&mut tx, tenant, reference, call.arguments()).await?;
    // The call has locked the order, so no capture can come between this and the commit.
    if matches!(call, Call::AmendUnpaid(_))
        && orders::holds_capture(&mut tx, tenant, reference).await?
    {
        return Err(OperationError::Forbidden(
            "the order holds a capture, so amending it takes the role `operate`".to_owned(),
        ));
    }
    let is_audited = audit::is_recorded(&mut tx, call.action(), reference.as_str()).await?;
    if !is_repeat && !is_audited {
        audit::record(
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
    Ok(Called { order, is_audited })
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
        audit::record(&mut tx, actor, "outbox.enqueue", Some(tenant), &target).await?;
    }
    tx.commit().await?;
    Ok(is_new)
}
