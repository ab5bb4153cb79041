//! A payment with its refunds and disputes.

use serde::{Deserialize, Serialize};
use shiponce_domain::{
    Currency, Dispute, DisputeId, DisputeResult, DisputeStage, GatewayName, Import, MerchantRef,
    Minor, Money, Owner, Payment, PaymentId, PaymentKey, PaymentStatus, Reference, Refund,
    RefundId, RefundStatus, Tenant, Time,
};

use super::rows;

#[derive(Serialize, Deserialize)]
pub(super) struct PaymentRow {
    tenant: Tenant,
    gateway: GatewayName,
    payment_id: PaymentId,
    reference: Option<Reference>,
    status: PaymentStatus,
    captured_minor: Option<Minor>,
    currency: Option<Currency>,
    handled_by: Option<Owner>,
    figures: Vec<MoneyRow>,
    has_failed: bool,
    disputes: Vec<DisputeRow>,
    refunds: Vec<RefundRow>,
    // Only `import_order` writes the rest.
    #[serde(skip_serializing)]
    imported_at: Option<Time>,
    #[serde(skip_serializing)]
    imported_refunded_minor: Option<Minor>,
    #[serde(skip_serializing)]
    import_history: Option<ImportHistory>,
}

#[derive(Serialize, Deserialize)]
struct MoneyRow {
    currency: Currency,
    minor: Minor,
}

#[derive(Serialize, Deserialize)]
struct RefundRow {
    refund_id: RefundId,
    status: RefundStatus,
    amount_minor: Minor,
    merchant_ref: Option<MerchantRef>,
    gateway_time: Option<Time>,
}

#[derive(Serialize, Deserialize)]
struct DisputeRow {
    dispute_id: DisputeId,
    stage: DisputeStage,
    amount_minor: Option<Minor>,
    result: Option<DisputeResult>,
}

#[derive(Default, Deserialize)]
struct ImportHistory {
    refunds: Vec<KnownRefund>,
    disputes: Vec<DisputeRow>,
}

#[derive(Deserialize)]
struct KnownRefund {
    refund_id: RefundId,
    status: RefundStatus,
}

impl From<PaymentRow> for Payment {
    fn from(row: PaymentRow) -> Self {
        let history = row.import_history.unwrap_or_default();
        let import = row.imported_at.map(|at| Import {
            at,
            refunded_minor: row.imported_refunded_minor.unwrap_or_default(),
            known_refunds: history
                .refunds
                .into_iter()
                .map(|known| (known.refund_id, known.status))
                .collect(),
            known_disputes: history.disputes.into_iter().map(Into::into).collect(),
        });
        let charged = row.currency.zip(row.captured_minor);
        Self {
            tenant: row.tenant,
            key: PaymentKey {
                gateway: row.gateway,
                id: row.payment_id,
            },
            reference: row.reference,
            handled_by: row.handled_by,
            status: row.status,
            charged: charged.map(|(currency, minor)| Money { currency, minor }),
            figures: row.figures.into_iter().map(Into::into).collect(),
            has_failed: row.has_failed,
            import,
            refunds: row.refunds.into_iter().map(Into::into).collect(),
            disputes: row.disputes.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<&Payment> for PaymentRow {
    fn from(payment: &Payment) -> Self {
        let charged = payment.charged.as_ref();
        Self {
            tenant: payment.tenant.clone(),
            gateway: payment.key.gateway.clone(),
            payment_id: payment.key.id.clone(),
            reference: payment.reference.clone(),
            status: payment.status,
            captured_minor: charged.map(|charged| charged.minor),
            currency: charged.map(|charged| charged.currency.clone()),
            handled_by: payment.handled_by,
            figures: rows(&payment.figures),
            has_failed: payment.has_failed,
            disputes: rows(&payment.disputes),
            refunds: rows(&payment.refunds),
            imported_at: None,
            imported_refunded_minor: None,
            import_history: None,
        }
    }
}

impl From<MoneyRow> for Money {
    fn from(row: MoneyRow) -> Self {
        Self {
            currency: row.currency,
            minor: row.minor,
        }
    }
}

impl From<&Money> for MoneyRow {
    fn from(money: &Money) -> Self {
        Self {
            currency: money.currency.clone(),
            minor: money.minor,
        }
    }
}

impl From<RefundRow> for Refund {
    fn from(row: RefundRow) -> Self {
        Self {
            refund_id: row.refund_id,
            status: row.status,
            amount_minor: row.amount_minor,
            merchant_ref: row.merchant_ref,
            gateway_time: row.gateway_time,
        }
    }
}

impl From<&Refund> for RefundRow {
    fn from(refund: &Refund) -> Self {
        Self {
            refund_id: refund.refund_id.clone(),
            status: refund.status,
            amount_minor: refund.amount_minor,
            merchant_ref: refund.merchant_ref.clone(),
            gateway_time: refund.gateway_time,
        }
    }
}

impl From<DisputeRow> for Dispute {
    fn from(row: DisputeRow) -> Self {
        Self {
            dispute_id: row.dispute_id,
            stage: row.stage,
            amount_minor: row.amount_minor,
            result: row.result,
        }
    }
}

impl From<&Dispute> for DisputeRow {
    fn from(dispute: &Dispute) -> Self {
        Self {
            dispute_id: dispute.dispute_id.clone(),
            stage: dispute.stage.clone(),
            amount_minor: dispute.amount_minor,
            result: dispute.result,
        }
    }
}
