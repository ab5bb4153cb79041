//! Everything that has happened to one order.

use serde::{Deserialize, Serialize};
use shiponce_domain::{Key, Name, Time};
use sqlx::types::Json;
use utoipa::ToSchema;

use crate::{Result, Tx};

/// An order that has had more deliveries than this shows the first ones.
pub const MAX_DELIVERIES: i64 = 2000;

#[derive(Debug, Serialize, ToSchema)]
pub struct Payment {
    pub gateway: String,
    pub payment_id: String,
    pub status: String,
    pub captured_minor: Option<i64>,
    pub currency: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Refund {
    pub gateway: String,
    pub refund_id: String,
    pub payment_id: String,
    pub status: String,
    pub amount_minor: i64,
    pub merchant_ref: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Delivery {
    pub receipt_id: i64,
    pub gateway: String,
    pub endpoint: String,
    pub event_id: String,
    pub event_type: String,
    /// What the event says of its payment.
    pub fact: Option<String>,
    pub mode: String,
    pub outcome: String,
    pub forward_status: Option<i32>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub gateway_time: Option<Time>,
    #[schema(value_type = String, format = DateTime)]
    pub received_at: Time,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub struct Transition {
    #[serde(skip_serializing)]
    #[schema(ignore, value_type = String)]
    pub at: Time,
    pub from: String,
    pub to: String,
}

pub struct History {
    pub payments: Vec<Payment>,
    pub refunds: Vec<Refund>,
    pub deliveries: Vec<Delivery>,
    pub transitions: Vec<Transition>,
    pub dedupe_keys: Vec<String>,
}

pub async fn of_order(tx: &mut Tx, tenant: &Name, reference: &Key) -> Result<History> {
    let (tenant, reference) = (tenant.as_str(), reference.as_str());
    let order = sqlx::query!(
        r#"select transitions as "transitions: Json<Vec<Transition>>", announced
           from shiponce.orders where reference = $1 and tenant = $2"#,
        reference,
        tenant
    );
    let payments = sqlx::query_as!(
        Payment,
        "select gateway, payment_id, status, captured_minor, currency from shiponce.payments
         where reference = $1 and tenant = $2 order by updated_at, payment_id",
        reference,
        tenant
    );
    let refunds = sqlx::query_as!(
        Refund,
        "select r.gateway, r.refund_id, r.payment_id, r.status, r.amount_minor, r.merchant_ref
         from shiponce.payments p join shiponce.refunds r using (tenant, gateway, payment_id)
         where p.reference = $1 and p.tenant = $2 order by r.gateway_time, r.refund_id",
        reference,
        tenant
    );
    let deliveries = sqlx::query_as!(
        Delivery,
        "select d.receipt_id, d.gateway, d.endpoint, d.event_id, r.event_type, r.fact, d.mode, d.outcome,
                d.forward_status, r.gateway_time, d.received_at
         from shiponce.webhook_receipts r join shiponce.webhook_deliveries d on d.receipt_id = r.id
         where r.id = any(array(
             select r.id from shiponce.payments p join shiponce.webhook_receipts r using (tenant, gateway, payment_id)
             where p.reference = $1 and p.tenant = $2
             union select receipt_id from shiponce.waits where lead = $2 || '::' || $1))
         order by d.received_at, d.id limit $3",
        reference,
        tenant,
        MAX_DELIVERIES
    );
    let order = order.fetch_one(&mut *tx).await?;
    Ok(History {
        payments: payments.fetch_all(&mut *tx).await?,
        refunds: refunds.fetch_all(&mut *tx).await?,
        deliveries: deliveries.fetch_all(tx).await?,
        transitions: order.transitions.0,
        dedupe_keys: order.announced,
    })
}
