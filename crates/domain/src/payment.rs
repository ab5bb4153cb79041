//! Everything known of one payment. Facts only accumulate, so their order does not matter.

use crate::{
    Dispute, Fact, Minor, Money, Owner, PaymentKey, Reference, Refund, RefundId, RefundStatus,
    Tenant, Time, words,
};

words! {
    /// A payment only ever moves down this list.
    PaymentStatus {
        Pending = "pending",
        Failed = "failed",
        Authorized = "authorized",
        Cancelled = "cancelled",
        Captured = "captured",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Payment {
    pub tenant: Tenant,
    pub key: PaymentKey,
    /// Its order, once matched. Never changes afterwards.
    pub reference: Option<Reference>,
    pub handled_by: Option<Owner>,
    pub status: PaymentStatus,
    /// What the buyer really paid, against which refunds are measured.
    pub charged: Option<Money>,
    /// The figures of every report of the authorisation or, once captured, of the capture.
    pub figures: Vec<Money>,
    pub has_failed: bool,
    pub import: Option<Import>,
    pub refunds: Vec<Refund>,
    pub disputes: Vec<Dispute>,
}

/// What the shop said had been refunded when it imported the payment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    pub at: Time,
    pub refunded_minor: Minor,
    /// The refunds that were already stored then, as they stood. They are not announced.
    pub known_refunds: Vec<(RefundId, RefundStatus)>,
    /// The same for its disputes.
    pub known_disputes: Vec<Dispute>,
}

impl Payment {
    pub fn new(tenant: Tenant, key: PaymentKey) -> Self {
        Self {
            tenant,
            key,
            reference: None,
            handled_by: None,
            status: PaymentStatus::Pending,
            charged: None,
            figures: Vec::new(),
            has_failed: false,
            import: None,
            refunds: Vec::new(),
            disputes: Vec::new(),
        }
    }

    pub(crate) fn record(&mut self, fact: &Fact) {
        match fact {
            Fact::Pending => {}
            Fact::Failed => {
                self.has_failed = true;
                self.reach(PaymentStatus::Failed, None);
            }
            Fact::Authorized { figure } => self.reach(PaymentStatus::Authorized, figure.as_ref()),
            Fact::Cancelled => self.reach(PaymentStatus::Cancelled, None),
            Fact::Captured { charged, figure } => {
                let rank = |money: &Money| (money.currency.clone(), money.minor);
                let reports = self.charged.take().into_iter().chain([charged.clone()]);
                self.charged = reports.max_by_key(rank);
                self.reach(PaymentStatus::Captured, figure.as_ref());
            }
            Fact::Refund(refund) => self.record_refund(refund),
            Fact::Dispute(dispute) => self.record_dispute(dispute),
        }
    }

    fn reach(&mut self, status: PaymentStatus, figure: Option<&Money>) {
        if status > self.status {
            // An authorisation of the full amount must not vouch for a partial capture.
            self.figures.clear();
            self.status = status;
        }
        if let Some(figure) = figure
            && status == self.status
            && !self.figures.contains(figure)
        {
            self.figures.push(figure.clone());
        }
    }

    fn record_refund(&mut self, report: &Refund) {
        let Some(known) = self
            .refunds
            .iter_mut()
            .find(|known| known.refund_id == report.refund_id)
        else {
            return self.refunds.push(report.clone());
        };
        known.status = known.status.max(report.status);
        known.amount_minor = known.amount_minor.max(report.amount_minor);
        known.merchant_ref = known.merchant_ref.take().max(report.merchant_ref.clone());
        known.gateway_time = known
            .gateway_time
            .into_iter()
            .chain(report.gateway_time)
            .min();
    }

    fn record_dispute(&mut self, report: &Dispute) {
        let same = |known: &&mut Dispute| {
            known.dispute_id == report.dispute_id && known.stage == report.stage
        };
        let Some(known) = self.disputes.iter_mut().find(same) else {
            return self.disputes.push(report.clone());
        };
        known.amount_minor = known.amount_minor.max(report.amount_minor);
        known.result = known.result.max(report.result);
    }

    /// Whether the imported total already counts this refund, so that a resend must not add to it.
    pub(crate) fn is_history(&self, refund: &Refund) -> bool {
        self.import.as_ref().is_some_and(|import| {
            refund.amount_minor <= import.refunded_minor
                && refund.gateway_time.is_some_and(|at| at < import.at)
        })
    }

    /// Whether the import found this refund already stored as it now stands.
    pub(crate) fn was_refund_imported(&self, refund: &Refund) -> bool {
        let mut known = self.import.iter().flat_map(|import| &import.known_refunds);
        known.any(|(id, status)| *id == refund.refund_id && *status == refund.status)
    }

    /// This stage of the dispute as the import found it, if it was stored by then.
    pub(crate) fn dispute_at_import(&self, dispute: &Dispute) -> Option<&Dispute> {
        let mut known = self.import.iter().flat_map(|import| &import.known_disputes);
        known.find(|known| known.dispute_id == dispute.dispute_id && known.stage == dispute.stage)
    }

    pub fn refunded(&self) -> Minor {
        let total = |history: bool| -> Minor {
            let counts =
                |r: &&Refund| r.status == RefundStatus::Succeeded && self.is_history(r) == history;
            self.refunds
                .iter()
                .filter(counts)
                .map(|refund| refund.amount_minor)
                .sum()
        };
        let imported = self
            .import
            .as_ref()
            .map_or(Minor::ZERO, |import| import.refunded_minor);
        [total(true).max(imported), total(false)].into_iter().sum()
    }

    pub(crate) fn is_refunded_in_full(&self) -> bool {
        let refunded = self.refunded();
        refunded > Minor::ZERO
            && self
                .charged
                .as_ref()
                .is_some_and(|charged| refunded >= charged.minor)
    }
}
