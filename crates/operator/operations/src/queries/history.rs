//! Everything that has happened to one order.

use serde::Deserialize;
use shiponce_domain::{
    EndpointName, EventId, GatewayEventType, GatewayName, MerchantRef, Mode, OrderStatus, Outcome,
    PaymentId, PaymentStatus, Reference, RefundId, RefundStatus, Tenant, Time,
};
use shiponce_postgres::{Result, Tx, columns::parse_optional};
use sqlx::types::Json;

/// An order that has had more deliveries than this shows the first ones.
pub(super) const MAX_DELIVERIES: i64 = 2000;

#[derive(Debug)]
pub struct Payment {
    pub gateway: GatewayName,
    pub payment_id: PaymentId,
    pub status: PaymentStatus,
    pub captured_minor: Option<i64>,
    pub currency: Option<String>,
    pub invoice_id: Option<String>,
    pub is_stand_in: bool,
}

#[derive(Debug)]
pub struct Refund {
    pub gateway: GatewayName,
    pub refund_id: RefundId,
    pub payment_id: PaymentId,
    pub status: RefundStatus,
    pub amount_minor: i64,
    pub currency: Option<String>,
    pub merchant_ref: Option<MerchantRef>,
}

#[derive(Debug)]
pub struct Delivery {
    pub receipt_id: i64,
    pub gateway: GatewayName,
    pub endpoint: EndpointName,
    pub event_id: EventId,
    pub event_type: GatewayEventType,
    /// What the event says of its payment.
    pub fact: Option<String>,
    pub mode: Mode,
    pub outcome: Outcome,
    pub forward_status: Option<i32>,
    pub gateway_time: Option<Time>,
    pub received_at: Time,
}

/// The columns of a [`Delivery`] as Postgres gives them.
pub(super) struct DeliveryColumns {
    pub receipt_id: i64,
    pub gateway: String,
    pub endpoint: String,
    pub event_id: String,
    pub event_type: String,
    pub fact: Option<String>,
    pub mode: String,
    pub outcome: String,
    pub forward_status: Option<i32>,
    pub gateway_time: Option<Time>,
    pub received_at: Time,
}

impl DeliveryColumns {
    pub fn parse(self) -> Result<Delivery> {
        Ok(Delivery {
            receipt_id: self.receipt_id,
            gateway: self.gateway.parse()?,
            endpoint: self.endpoint.parse()?,
            event_id: self.event_id.parse()?,
            event_type: self.event_type.parse()?,
            fact: self.fact,
            mode: self.mode.parse()?,
            outcome: self.outcome.parse()?,
            forward_status: self.forward_status,
            gateway_time: self.gateway_time,
            received_at: self.received_at,
        })
    }
}

/// An element of the column `transitions`.
#[derive(Debug, Deserialize)]
pub struct Transition {
    pub at: Time,
    pub from: OrderStatus,
    pub to: OrderStatus,
}

pub struct History {
    pub payments: Vec<Payment>,
    pub refunds: Vec<Refund>,
    pub deliveries: Vec<Delivery>,
    pub transitions: Vec<Transition>,
    pub dedupe_keys: Vec<String>,
    /// A payment was heard of, and its receipts are no longer there.
    pub has_pruned_receipts: bool,
}

pub async fn of_order(tx: &mut Tx, tenant: &Tenant, reference: &Reference) -> Result<History> {
    let order = sqlx::query!(
        r#"select transitions as "transitions: Json<Vec<Transition>>", announced || array(
               select dedupe_key collate "default" from shiponce.announcements
               where reference = $1 and tenant = $2) as "announced!",
               exists (select from shiponce.payments p
                       where p.reference = $1 and p.tenant = $2 and p.imported_at is null and not exists (
                           select from shiponce.webhook_receipts r
                           where (r.payment_id, r.gateway, r.tenant) = (p.payment_id, p.gateway, p.tenant)))
                   as "has_pruned_receipts!"
           from shiponce.orders where reference = $1 and tenant = $2"#,
        reference.as_str(),
        tenant.as_str()
    );
    let order = order.fetch_one(&mut *tx).await?;
    Ok(History {
        payments: payments(tx, tenant, reference).await?,
        refunds: refunds(tx, tenant, reference).await?,
        deliveries: deliveries(tx, tenant, reference).await?,
        transitions: order.transitions.0,
        dedupe_keys: order.announced,
        has_pruned_receipts: order.has_pruned_receipts,
    })
}

async fn payments(tx: &mut Tx, tenant: &Tenant, reference: &Reference) -> Result<Vec<Payment>> {
    let payments = sqlx::query!(
        "select gateway, payment_id, status, captured_minor, currency, invoice_id, is_stand_in from shiponce.payments
         where reference = $1 and tenant = $2 order by updated_at, payment_id",
        reference.as_str(),
        tenant.as_str()
    );
    let rows = payments.fetch_all(tx).await?;
    rows.into_iter()
        .map(|row| {
            Ok(Payment {
                gateway: row.gateway.parse()?,
                payment_id: row.payment_id.parse()?,
                status: row.status.parse()?,
                captured_minor: row.captured_minor,
                currency: row.currency,
                invoice_id: row.invoice_id,
                is_stand_in: row.is_stand_in,
            })
        })
        .collect()
}

async fn refunds(tx: &mut Tx, tenant: &Tenant, reference: &Reference) -> Result<Vec<Refund>> {
    let refunds = sqlx::query!(
        "select r.gateway, r.refund_id, r.payment_id, r.status, r.amount_minor, r.merchant_ref,
                coalesce(r.currency, p.currency) as currency
         from shiponce.payments p join shiponce.refunds r using (tenant, gateway, payment_id)
         where p.reference = $1 and p.tenant = $2 order by r.gateway_time, r.refund_id",
        reference.as_str(),
        tenant.as_str()
    );
    let rows = refunds.fetch_all(tx).await?;
    rows.into_iter()
        .map(|row| {
            Ok(Refund {
                gateway: row.gateway.parse()?,
                refund_id: row.refund_id.parse()?,
                payment_id: row.payment_id.parse()?,
                status: row.status.parse()?,
                amount_minor: row.amount_minor,
                currency: row.currency,
                merchant_ref: parse_optional(row.merchant_ref)?,
            })
        })
        .collect()
}

async fn deliveries(tx: &mut Tx, tenant: &Tenant, reference: &Reference) -> Result<Vec<Delivery>> {
    let deliveries = sqlx::query_as!(DeliveryColumns,
        "select d.receipt_id, d.gateway, d.endpoint, d.event_id, r.event_type, r.fact, d.mode, d.outcome,
                d.forward_status, r.gateway_time, d.received_at
         from shiponce.webhook_receipts r join shiponce.webhook_deliveries d on d.receipt_id = r.id
         where r.id = any(array(
             select r.id from shiponce.payments p join shiponce.webhook_receipts r using (tenant, gateway, payment_id)
             where p.reference = $1 and p.tenant = $2
             union select receipt_id from shiponce.waits where lead = shiponce.lead_of_reference($2, $1)))
         order by d.received_at, d.id limit $3",
        reference.as_str(),
        tenant.as_str(),
        MAX_DELIVERIES
    );
    let rows = deliveries.fetch_all(tx).await?;
    rows.into_iter().map(DeliveryColumns::parse).collect()
}
