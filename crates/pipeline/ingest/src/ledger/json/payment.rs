//! A payment as the columns of `payments`, with its refunds and disputes.

use serde::{Deserialize, Serialize};
use shiponce_domain::{
    Appeal, Claim, Currency, Details, Dispute, Disputes, GatewayName, GatewayRef, Import, Invoice,
    Matching, MessageId, Minor, Money, Owner, Payment, PaymentId, PaymentKey, PaymentStatus,
    Period, Rank, Reference, Refund, RefundId, RefundStatus, Return, Settlement, Tenant, Time,
};

#[derive(Serialize, Deserialize)]
pub(crate) struct PaymentRow {
    tenant: Tenant,
    gateway: GatewayName,
    payment_id: PaymentId,
    reference: Option<Reference>,
    status: PaymentStatus,
    captured_minor: Option<Minor>,
    currency: Option<Currency>,
    captured_at: Option<Time>,
    handled_by: Option<Owner>,
    figures: Vec<Money>,
    has_failed: bool,
    disputes: Vec<Dispute>,
    refunds: Vec<Refund>,
    match_rank: Option<Rank>,
    claimed_reference: Option<Reference>,
    claim_rank: Option<Rank>,
    invoice_id: Option<GatewayRef>,
    is_stand_in: bool,
    is_renewal: bool,
    details: Option<DetailsColumn>,
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    returns: Vec<Return>,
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

/// `payments.details`: what no query looks at. A plain payment has next to nothing here.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct DetailsColumn {
    #[serde(flatten)]
    details: Details,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_moved: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    invoice: Option<InvoiceDetails>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    appeals: Vec<Appeal>,
}

/// An invoice without its id and `is_stand_in`, which are columns.
#[derive(Default, Serialize, Deserialize)]
struct InvoiceDetails {
    is_described: bool,
    subscription: Option<GatewayRef>,
    is_first: bool,
    number: Option<u32>,
    issued_at: Option<Time>,
    settlement: Option<Settlement>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    period: Option<Period>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_proration: bool,
}

#[derive(Default, Deserialize)]
struct ImportHistory {
    refunds: Vec<KnownRefund>,
    disputes: Vec<Dispute>,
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
            known_disputes: history.disputes,
        });
        let charged = row.currency.zip(row.captured_minor);
        let claim = row.claim_rank.zip(row.claimed_reference);
        let column = row.details.unwrap_or_default();
        let invoice = column.invoice.unwrap_or_default();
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
            captured_at: row.captured_at,
            figures: row.figures,
            has_failed: row.has_failed,
            import,
            refunds: row.refunds,
            disputes: Disputes {
                stages: row.disputes,
                appeals: column.appeals,
            },
            matching: Matching {
                rank: row.match_rank,
                claim: claim.map(|(rank, reference)| Claim::new(rank, reference)),
                has_moved: column.has_moved,
            },
            invoice: row.invoice_id.map(|id| Invoice {
                id,
                is_stand_in: row.is_stand_in,
                is_described: invoice.is_described,
                subscription: invoice.subscription,
                is_first: invoice.is_first,
                number: invoice.number,
                issued_at: invoice.issued_at,
                settlement: invoice.settlement,
                period: invoice.period,
                is_proration: invoice.is_proration,
            }),
            is_renewal: row.is_renewal,
            details: column.details,
        }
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
            captured_at: payment.captured_at,
            returns: payment.returns(),
            handled_by: payment.handled_by,
            figures: payment.figures.clone(),
            has_failed: payment.has_failed,
            disputes: payment.disputes.stages.clone(),
            refunds: payment.refunds.clone(),
            match_rank: payment.matching.rank,
            claimed_reference: claim.map(|claim| claim.reference.clone()),
            claim_rank: claim.map(|claim| claim.rank),
            invoice_id: invoice.map(|invoice| invoice.id.clone()),
            is_stand_in: invoice.is_some_and(|invoice| invoice.is_stand_in),
            is_renewal: payment.is_renewal,
            details: Some(DetailsColumn {
                details: payment.details.clone(),
                has_moved: payment.matching.has_moved,
                invoice: invoice.map(|invoice| InvoiceDetails {
                    is_described: invoice.is_described,
                    subscription: invoice.subscription.clone(),
                    is_first: invoice.is_first,
                    number: invoice.number,
                    issued_at: invoice.issued_at,
                    settlement: invoice.settlement.clone(),
                    period: invoice.period,
                    is_proration: invoice.is_proration,
                }),
                appeals: payment.disputes.appeals.clone(),
            }),
            announced: Vec::new(),
            imported_at: None,
            imported_refunded_minor: None,
            import_history: None,
        }
    }
}
