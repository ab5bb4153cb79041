//! A payment with its refunds and disputes.

use serde::{Deserialize, Serialize};
use shiponce_domain::{
    Claim, Currency, Details, Disputes, GatewayName, GatewayRef, Import, Invoice, Matching,
    MessageId, Minor, Money, Owner, Payment, PaymentId, PaymentKey, PaymentStatus, Rank, Reference,
    RefundId, RefundStatus, Tenant, Time,
};

use super::{
    details::{DetailsRow, MoneyRow},
    refund::{DisputeRow, RefundRow},
    rows,
};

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
    match_rank: Option<Rank>,
    claimed_reference: Option<Reference>,
    claim_rank: Option<Rank>,
    invoice_id: Option<GatewayRef>,
    is_stand_in: bool,
    is_renewal: bool,
    details: Option<DetailsRow>,
    // The rest is only loaded.
    #[serde(skip_serializing)]
    pub announced: Vec<MessageId>,
    #[serde(skip_serializing)]
    imported_at: Option<Time>,
    #[serde(skip_serializing)]
    imported_refunded_minor: Option<Minor>,
    #[serde(skip_serializing)]
    import_history: Option<ImportHistory>,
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
        let claim = row.claim_rank.zip(row.claimed_reference);
        let mut payment = Self {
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
            disputes: Disputes {
                stages: row.disputes.into_iter().map(Into::into).collect(),
                appeals: Vec::new(),
            },
            matching: Matching {
                rank: row.match_rank,
                claim: claim.map(|(rank, reference)| Claim::new(rank, reference)),
                has_moved: false,
            },
            invoice: row.invoice_id.map(|id| Invoice {
                is_stand_in: row.is_stand_in,
                ..Invoice::named(id)
            }),
            is_renewal: row.is_renewal,
            details: Details::default(),
        };
        if let Some(details) = row.details {
            details.add_to(&mut payment);
        }
        payment
    }
}

impl From<&Payment> for PaymentRow {
    fn from(payment: &Payment) -> Self {
        let charged = payment.charged.as_ref();
        let claim = payment.matching.claim.as_ref();
        let invoice = payment.invoice.as_ref();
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
            disputes: rows(&payment.disputes.stages),
            refunds: rows(&payment.refunds),
            match_rank: payment.matching.rank,
            claimed_reference: claim.map(|claim| claim.reference.clone()),
            claim_rank: claim.map(|claim| claim.rank),
            invoice_id: invoice.map(|invoice| invoice.id.clone()),
            is_stand_in: invoice.is_some_and(|invoice| invoice.is_stand_in),
            is_renewal: payment.is_renewal,
            details: Some(DetailsRow::of(payment)),
            announced: Vec::new(),
            imported_at: None,
            imported_refunded_minor: None,
            import_history: None,
        }
    }
}
