//! The shop's SQL functions, for a shop that has no SQL to call them with.
//!
//! The inputs pass to the functions unchecked. The functions check them, so a mistake gets the same
//! refusal here as in SQL.
//!
//! Each call leaves one row in the audit log. Some functions write it themselves when they
//! take effect, and it is written here when they have not.

use serde::Deserialize;
use serde_json::value::RawValue;
use shiponce_domain::{OrderKey, Time};
use shiponce_postgres::{
    Database, Limits, Tx,
    audit::{self, Change},
};
use sqlx::types::Json;
use utoipa::ToSchema;

use super::{Order, find, require, slips};
use crate::{Actor, OperationError, Result, text::amount};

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
    /// Record it even if it looks like a slip: 0, far from the price, or a gateway's name misspelt.
    #[serde(default)]
    pub confirm: bool,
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
pub struct CallOutcome {
    /// The order as it stands after the call.
    pub order: Order,
    /// The function recorded the call itself. `amend_order`, `mark_paid`, `revoke_order`, `allow_parts` and
    /// `record_payment` do so if, and only if, they take effect.
    pub is_audited: bool,
}

impl Call {
    /// The call's name in the audit log.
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

    /// What the call changes, where its function does not record that itself.
    fn change(&self) -> Option<Change> {
        let price = |minor, currency: &str| Change::new("price", (), amount(minor, currency));
        match self {
            Self::Register(order) => Some(price(order.amount_minor, &order.currency)),
            Self::Import(order) => Some(price(order.amount_minor, &order.currency)),
            Self::Link(link) => Some(Change::new(
                "link",
                (),
                format!("{}:{}", link.gateway, link.gateway_ref),
            )),
            Self::Amend(_)
            | Self::AmendUnpaid(_)
            | Self::Cancel
            | Self::MarkPaid { .. }
            | Self::Revoke { .. }
            | Self::AllowParts(_)
            | Self::RecordPayment(_) => None,
        }
    }
}

pub async fn call(
    database: &Database,
    key: &OrderKey,
    call: &Call,
    actor: &Actor,
) -> Result<CallOutcome> {
    if let Call::RecordPayment(payment) = call
        && !payment.confirm
    {
        let doubts = slips::doubts(database, &super::get(database, key).await?, payment).await?;
        if !doubts.is_empty() {
            let doubts = doubts.join(" ");
            return Err(OperationError::Conflict(format!(
                "{doubts} Nothing was recorded. If it is right, repeat it with `confirm`"
            )));
        }
    }
    let mut tx = database.begin(Limits::PATIENT).await?;
    let is_repeat = matches!(call, Call::Register(_)) && find(&mut tx, key).await?.is_some();
    audit::act_as(&mut tx, actor).await?;
    execute(&mut tx, key, call).await?;
    // The call has locked the order, so no capture can come between this and the commit.
    if matches!(call, Call::AmendUnpaid(_)) && holds_capture(&mut tx, key).await? {
        return Err(OperationError::Forbidden(
            "the order holds a capture, so amending it takes the role `operate`".to_owned(),
        ));
    }
    let is_audited = audit::is_recorded(&mut tx, call.action(), key.reference.as_str()).await?;
    if !is_repeat && !is_audited {
        let (action, target) = (call.action(), key.reference.as_str());
        audit::record_changes(
            &mut tx,
            actor,
            action,
            Some(&key.tenant),
            target,
            call.change().as_slice(),
        )
        .await?;
    }
    let order = require(&mut tx, key).await?;
    tx.commit().await?;
    Ok(CallOutcome { order, is_audited })
}

async fn execute(tx: &mut Tx, key: &OrderKey, call: &Call) -> Result<()> {
    let tenant = key.tenant.as_str();
    let reference = key.reference.as_str();
    let query = match call {
        Call::Register(order) => sqlx::query!(
            "select from shiponce.register_order($1, $2, $3, $4, $5)",
            reference,
            order.amount_minor,
            order.currency,
            order.metadata.as_ref().map(Json) as _,
            tenant
        ),
        Call::Amend(order) | Call::AmendUnpaid(order) => sqlx::query!(
            "select from shiponce.amend_order($1, $2, $3, $4)",
            reference,
            order.amount_minor,
            order.metadata.as_ref().map(Json) as _,
            tenant
        ),
        Call::Link(link) => sqlx::query!(
            "select from shiponce.link_order($1, $2, $3, $4)",
            reference,
            link.gateway,
            link.gateway_ref,
            tenant
        ),
        Call::Cancel => sqlx::query!(
            "select from shiponce.cancel_order($1, $2)",
            reference,
            tenant
        ),
        Call::MarkPaid { note } => {
            sqlx::query!(
                "select from shiponce.mark_paid($1, $2, $3)",
                reference,
                note,
                tenant
            )
        }
        Call::Revoke { note } => sqlx::query!(
            "select from shiponce.revoke_order($1, $2, $3)",
            reference,
            note,
            tenant
        ),
        Call::AllowParts(terms) => sqlx::query!(
            "select from shiponce.allow_parts($1, $2, $3)",
            reference,
            terms.ship_at_minor,
            tenant
        ),
        Call::RecordPayment(payment) => sqlx::query!(
            "select from shiponce.record_payment($1, $2, $3, $4, $5, $6, $7)",
            reference,
            payment.gateway,
            payment.payment_id,
            payment.amount_minor,
            payment.currency,
            payment.note,
            tenant
        ),
        Call::Import(order) => sqlx::query!(
            "select from shiponce.import_order($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            reference,
            order.amount_minor,
            order.currency,
            order.gateway,
            order.payment_id,
            order.paid_at,
            order.refunded_minor,
            order.metadata.as_ref().map(Json) as _,
            tenant
        ),
    };
    query.execute(tx).await?;
    Ok(())
}

async fn holds_capture(tx: &mut Tx, key: &OrderKey) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from shiponce.payments
                          where reference = $2 and tenant = $1 and captured_minor is not null) as "holds!""#,
        key.tenant.as_str(),
        key.reference.as_str()
    );
    Ok(query.fetch_one(tx).await?)
}
