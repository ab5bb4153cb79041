//! A payment's refunds and disputes.

use serde::{Deserialize, Deserializer, Serialize};
use shiponce_domain::{
    Currency, Dispute, DisputeId, DisputeResult, DisputeStage, GatewayRef, MerchantRef, Minor,
    Refund, RefundId, RefundStatus, Releases, Time,
};

#[derive(Serialize, Deserialize)]
pub(super) struct RefundRow {
    refund_id: RefundId,
    status: RefundStatus,
    amount_minor: Minor,
    currency: Option<Currency>,
    merchant_ref: Option<MerchantRef>,
    #[serde(deserialize_with = "time_if_readable")]
    gateway_time: Option<Time>,
    failed_at: Option<Time>,
    attempt: Option<GatewayRef>,
    releases: Releases,
    has_shared_id: bool,
    is_folded: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct DisputeRow {
    dispute_id: DisputeId,
    stage: DisputeStage,
    amount_minor: Option<Minor>,
    currency: Option<Currency>,
    result: Option<DisputeResult>,
    decided_at: Option<Time>,
    #[serde(default)]
    is_revised: bool,
}

/// A stored time past the year 9999 must not make its payment unreadable.
fn time_if_readable<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Time>, D::Error> {
    let text = Option::<String>::deserialize(input)?;
    Ok(text.and_then(|text| text.parse().ok()))
}

impl From<RefundRow> for Refund {
    fn from(row: RefundRow) -> Self {
        Self {
            refund_id: row.refund_id,
            status: row.status,
            amount_minor: row.amount_minor,
            currency: row.currency,
            merchant_ref: row.merchant_ref,
            gateway_time: row.gateway_time,
            failed_at: row.failed_at,
            attempt: row.attempt,
            releases: row.releases,
            has_shared_id: row.has_shared_id,
            is_folded: row.is_folded,
        }
    }
}

impl From<&Refund> for RefundRow {
    fn from(refund: &Refund) -> Self {
        Self {
            refund_id: refund.refund_id.clone(),
            status: refund.status,
            amount_minor: refund.amount_minor,
            currency: refund.currency.clone(),
            merchant_ref: refund.merchant_ref.clone(),
            gateway_time: refund.gateway_time,
            failed_at: refund.failed_at,
            attempt: refund.attempt.clone(),
            releases: refund.releases,
            has_shared_id: refund.has_shared_id,
            is_folded: refund.is_folded,
        }
    }
}

impl From<DisputeRow> for Dispute {
    fn from(row: DisputeRow) -> Self {
        Self {
            dispute_id: row.dispute_id,
            stage: row.stage,
            amount_minor: row.amount_minor,
            currency: row.currency,
            result: row.result,
            decided_at: row.decided_at,
            is_revised: row.is_revised,
            appealable_at: None,
        }
    }
}

impl From<&Dispute> for DisputeRow {
    fn from(dispute: &Dispute) -> Self {
        Self {
            dispute_id: dispute.dispute_id.clone(),
            stage: dispute.stage.clone(),
            amount_minor: dispute.amount_minor,
            currency: dispute.currency.clone(),
            result: dispute.result,
            decided_at: dispute.decided_at,
            is_revised: dispute.is_revised,
        }
    }
}
