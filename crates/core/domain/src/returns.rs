//! Each movement of a payment's money back to the buyer, as the view `shiponce.ledger` lists it.
//!
//! `money_back` says how much of an order's money is gone. This says what the gateway's statement will
//! show, so a chargeback counts in full even where the same money was refunded.

use serde::Serialize;

use crate::{Currency, Dispute, Minor, Money, Payment, Refund, RefundStatus, Time, refund::Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReturnKind {
    Refund,
    Chargeback,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Return {
    pub kind: ReturnKind,
    /// The refund's or the dispute's id. Refunds that are known only as a total have the payment's.
    pub id: String,
    /// Zero if no money has moved, or it has come back. That takes an earlier row off the ledger.
    pub amount_minor: Minor,
    pub currency: Currency,
    /// Absent where the gateway gave no time.
    pub at: Option<Time>,
}

impl Payment {
    /// A return for each refund that is loaded, each dispute, and the total of any other refunds.
    pub fn returns(&self) -> Vec<Return> {
        let refunds = self.refunds.iter();
        let mut returns: Vec<Return> = refunds.filter_map(|one| self.of_refund(one)).collect();
        returns.extend(self.of_totals());
        for stage in &self.disputes.stages {
            let chargeback = self.of_dispute(stage);
            returns.extend(chargeback.filter(|chargeback| !returns.contains(chargeback)));
        }
        returns
    }

    fn currency_of(&self, own: Option<&Currency>) -> Option<Currency> {
        let charged = self.charged.as_ref().map(|charged| &charged.currency);
        own.or(charged).cloned()
    }

    fn of_refund(&self, refund: &Refund) -> Option<Return> {
        let amount = Money {
            currency: self.currency_of(refund.currency.as_ref())?,
            minor: refund.amount_minor,
        };
        let has_moved = match self.role_of(refund, &amount) {
            Role::Counts => refund.status == RefundStatus::Succeeded,
            // The imported total may count it already.
            Role::MaybeImported => false,
            // The money was never captured, or nothing tells yet.
            Role::Release | Role::OtherAttempt => false,
            Role::Undecided | Role::Unclear | Role::UnknownAttempt => false,
        };
        Some(Return {
            kind: ReturnKind::Refund,
            id: refund.refund_id.to_string(),
            amount_minor: if has_moved { amount.minor } else { Minor::ZERO },
            currency: amount.currency,
            at: refund.gateway_time,
        })
    }

    /// What the gateway's running total and an import have beyond the refunds that are known.
    fn of_totals(&self) -> Option<Return> {
        let charged = self.charged.as_ref()?;
        let total = self.details.refund_total.as_ref();
        let imported = self.import.as_ref().map(|import| import.refunded_minor);
        let imported = imported.filter(|minor| *minor > Minor::ZERO);
        if total.is_none() && imported.is_none() {
            return None;
        }
        let is_in_import =
            |refund: &&Refund| refund.status == RefundStatus::Succeeded && self.is_history(refund);
        let known = self.refunds.iter().filter(is_in_import);
        let known = known.map(|refund| refund.amount_minor).sum();
        Some(Return {
            kind: ReturnKind::Refund,
            id: self.key.id.to_string(),
            amount_minor: imported
                .unwrap_or_default()
                .less(known)
                .plus(self.unlisted_refunds()),
            currency: charged.currency.clone(),
            at: total.and_then(|total| total.at),
        })
    }

    /// Every stage of one dispute gives the same return. With no amount, it is for the whole payment.
    fn of_dispute(&self, stage: &Dispute) -> Option<Return> {
        let id = &stage.dispute_id;
        let lost = self.disputes.lost().find(|lost| lost.dispute_id == *id);
        let mut stages = self.disputes.stages.iter();
        let deciding = lost.or_else(|| stages.find(|first| first.dispute_id == *id))?;
        let whole = self.charged.as_ref().map(|charged| charged.minor);
        let mut appeals = self.disputes.appeals.iter();
        let appeal = appeals.find(|appeal| appeal.dispute_id == *id);
        Some(Return {
            kind: ReturnKind::Chargeback,
            id: id.to_string(),
            amount_minor: lost
                .map(|lost| self.taken_by(lost, whole.unwrap_or_default()))
                .unwrap_or_default(),
            currency: self.currency_of(deciding.currency.as_ref())?,
            at: deciding
                .decided_at
                .or(appeal.and_then(|appeal| appeal.lost_at)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DisputeResult, Fact, PaymentKey, RefundTotal};

    fn rupees(minor: i64) -> Money {
        Money::parse_major(&minor.to_string(), Currency::inr()).unwrap()
    }

    fn refund(id: &str, status: RefundStatus, amount: i64) -> Fact {
        Fact::Refund(Refund::new(id.parse().unwrap(), status, rupees(amount)))
    }

    fn dispute(stage: &str, result: DisputeResult) -> Fact {
        Fact::Dispute(Dispute::new("d".parse().unwrap(), stage, Some(result)))
    }

    /// The returns of a capture of 500 rupees, after these facts.
    fn returns(facts: &[Fact]) -> Vec<String> {
        let key = PaymentKey {
            gateway: "stripe".parse().unwrap(),
            id: "p".parse().unwrap(),
        };
        let mut payment = Payment::new("shop".parse().unwrap(), key);
        for fact in facts.iter().chain([&Fact::captured(rupees(500))]) {
            payment.record(fact);
        }
        let show = |one: Return| format!("{} {}", one.id, one.amount_minor.get() / 100);
        payment.returns().into_iter().map(show).collect()
    }

    #[test]
    fn a_running_total_lists_only_what_the_refunds_leave_of_it() {
        let total = Fact::RefundTotal(RefundTotal {
            amount: rupees(300),
            at: None,
        });
        let known = refund("r", RefundStatus::Succeeded, 100);
        let pending = refund("s", RefundStatus::Pending, 50);
        assert_eq!(returns(&[total, known, pending]), ["r 100", "s 0", "p 200"]);
    }

    #[test]
    fn the_release_of_a_hold_is_no_refund() {
        let hold = Fact::Authorized {
            held: rupees(1200),
            figure: None,
        };
        let release = refund("r", RefundStatus::Succeeded, 700);
        assert_eq!(returns(&[hold, release]), ["r 0"]);
    }

    #[test]
    fn a_chargeback_counts_once_and_until_a_later_stage_is_won() {
        let lost = || dispute("chargeback", DisputeResult::Lost);
        assert_eq!(
            returns(&[lost(), dispute("arbitration", DisputeResult::Lost)]),
            ["d 500"]
        );
        assert_eq!(
            returns(&[lost(), dispute("arbitration", DisputeResult::Won)]),
            ["d 0"]
        );
    }
}
