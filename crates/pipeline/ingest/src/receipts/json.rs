//! The arguments of `save_verdicts`.

use serde::Serialize;
use shiponce_domain::{
    EndpointName, EventId, GatewayEventType, GatewayName, GatewayRef, Mode, Outcome, Owner,
    PaymentEvent, PaymentId, Reference, Tenant,
};

use crate::receipts::{NewDelivery, ReceiptUpdate};

#[derive(Serialize)]
pub(crate) struct VerdictRow<'a> {
    id: i64,
    tenant: &'a Tenant,
    gateway: &'a GatewayName,
    event_type: &'a GatewayEventType,
    fact: Option<String>,
    outcome: Outcome,
    reason: Option<&'a str>,
    reference: Option<&'a Reference>,
    payment_id: Option<&'a PaymentId>,
    handled_by: Option<Owner>,
    retry_in_ms: Option<u128>,
    can_be_woken: bool,
    awaited_references: Vec<&'a Reference>,
    awaited_gateway_refs: Vec<GatewayRef>,
}

#[derive(Serialize)]
pub(crate) struct DeliveryRow<'a> {
    receipt_id: i64,
    tenant: &'a Tenant,
    gateway: &'a GatewayName,
    event_id: &'a EventId,
    endpoint: &'a EndpointName,
    mode: Mode,
    outcome: Outcome,
    body_hex: Option<String>,
}

impl<'a> From<&'a ReceiptUpdate<'a>> for VerdictRow<'a> {
    fn from(update: &'a ReceiptUpdate<'a>) -> Self {
        let verdict = &update.verdict;
        let event = update.event;
        Self {
            id: update.id,
            tenant: update.key.tenant,
            gateway: update.key.gateway,
            event_type: update.event_type,
            fact: event.map(PaymentEvent::label),
            outcome: verdict.outcome,
            reason: verdict.reason.as_deref(),
            reference: verdict.reference.as_ref(),
            payment_id: verdict.payment_id.as_ref(),
            handled_by: verdict.handled_by,
            retry_in_ms: update.retry_in.map(|wait| wait.as_millis()),
            can_be_woken: verdict.outcome.can_be_woken(),
            awaited_references: event
                .iter()
                .flat_map(|event| &event.claims)
                .map(|claim| &claim.reference)
                .collect(),
            awaited_gateway_refs: event.map(PaymentEvent::gateway_refs).unwrap_or_default(),
        }
    }
}

impl<'a> From<&'a NewDelivery<'a>> for DeliveryRow<'a> {
    fn from(delivery: &'a NewDelivery<'a>) -> Self {
        Self {
            receipt_id: delivery.receipt_id,
            tenant: delivery.key.tenant,
            gateway: delivery.key.gateway,
            event_id: delivery.key.event_id,
            endpoint: delivery.endpoint,
            mode: delivery.mode,
            outcome: delivery.outcome,
            body_hex: delivery.body.map(hex::encode),
        }
    }
}
