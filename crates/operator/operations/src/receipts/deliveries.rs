//! Each time that an event arrived.

use serde::Serialize;
use shiponce_domain::{
    EndpointName, EventId, GatewayEventType, GatewayName, Mode, OrderKey, Outcome, Time,
};
use shiponce_postgres::{Database, Tx};
use utoipa::ToSchema;

use crate::Result;

/// A receipt or an order that has had more deliveries than this shows the first ones.
const MAX_DELIVERIES: i64 = 2000;

#[derive(Debug, Serialize, ToSchema)]
pub struct Delivery {
    pub receipt_id: i64,
    #[schema(value_type = String)]
    pub gateway: GatewayName,
    #[schema(value_type = String)]
    pub endpoint: EndpointName,
    #[schema(value_type = String)]
    pub event_id: EventId,
    #[schema(value_type = String)]
    pub event_type: GatewayEventType,
    /// What the event says of its payment.
    pub fact: Option<String>,
    pub payment_id: Option<String>,
    /// What the payment captured, where the event is about that.
    pub captured_minor: Option<i64>,
    pub currency: Option<String>,
    #[schema(value_type = String)]
    pub mode: Mode,
    #[schema(value_type = String)]
    pub outcome: Outcome,
    pub forward_status: Option<i32>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub gateway_time: Option<Time>,
    #[schema(value_type = String, format = DateTime)]
    pub received_at: Time,
}

pub(super) async fn of_receipt(database: &Database, id: i64) -> Result<Vec<Delivery>> {
    let deliveries = sqlx::query_as!(
        Delivery,
        r#"select d.receipt_id, d.gateway as "gateway: GatewayName", d.endpoint as "endpoint: EndpointName",
                d.event_id as "event_id: EventId", r.event_type as "event_type: GatewayEventType", r.fact,
                d.mode as "mode: Mode", d.outcome as "outcome: Outcome",
                d.forward_status, r.gateway_time, d.received_at,
                  r.payment_id, c.captured_minor as "captured_minor?", c.currency as "currency?"
         from shiponce.webhook_receipts r join shiponce.webhook_deliveries d on d.receipt_id = r.id
           left join shiponce.payments c
             on (c.payment_id, c.gateway, c.tenant) = (r.payment_id, r.gateway, r.tenant) and r.fact = 'captured'
         where r.id = $1 order by d.id limit $2"#,
        id,
        MAX_DELIVERIES
    );
    Ok(deliveries.fetch_all(database).await?)
}

pub(crate) async fn of_order(tx: &mut Tx, key: &OrderKey) -> Result<Vec<Delivery>> {
    let deliveries = sqlx::query_as!(
        Delivery,
        r#"select d.receipt_id, d.gateway as "gateway: GatewayName", d.endpoint as "endpoint: EndpointName",
                d.event_id as "event_id: EventId", r.event_type as "event_type: GatewayEventType", r.fact,
                d.mode as "mode: Mode", d.outcome as "outcome: Outcome",
                d.forward_status, r.gateway_time, d.received_at,
                  r.payment_id, c.captured_minor as "captured_minor?", c.currency as "currency?"
         from shiponce.webhook_receipts r join shiponce.webhook_deliveries d on d.receipt_id = r.id
           left join shiponce.payments c
             on (c.payment_id, c.gateway, c.tenant) = (r.payment_id, r.gateway, r.tenant) and r.fact = 'captured'
         where r.id = any(array(
             select r.id from shiponce.payments_naming($2, $1) join shiponce.webhook_receipts r using (gateway, payment_id)
               where r.tenant = $2
             union select r.id from shiponce.plans n join shiponce.webhook_receipts r
                       on (r.payment_id, r.gateway, r.tenant) = (n.subscription_id, n.gateway, n.tenant)
                   where n.reference = $1 and n.tenant = $2
             union select receipt_id from shiponce.waits where lead = shiponce.lead_of_reference($2, $1)))
         order by d.received_at, d.id limit $3"#,
        key.reference.as_str(),
        key.tenant.as_str(),
        MAX_DELIVERIES
    );
    Ok(deliveries.fetch_all(tx).await?)
}
