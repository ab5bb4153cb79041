//! Disputes, in stages.
//!
//! A case that reopens, say for arbitration, is a new stage, and most gateways name the stage in
//! every report. Stripe names an appeal only while it is open: its verdict looks just like the
//! first one. So for such a dispute the times of its reports are kept in an [`Appeal`], and they
//! say which verdict belongs to which stage.
//!
//! The last stage that was won or lost says where the money is.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{Currency, DisputeId, DisputeStage, Minor, Money, Time, UnknownWord};

const APPEAL: &str = "appeal";
const CHARGEBACK: &str = "chargeback";

/// Where reports of one stage differ and their times do not tell, the one further down stands.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize
)]
#[derive(Display, EnumString, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum DisputeResult {
    Closed,
    Won,
    Lost,
}

/// One stage of a dispute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dispute {
    pub dispute_id: DisputeId,
    pub stage: DisputeStage,
    pub amount_minor: Option<Minor>,
    /// Absent where the report gave none. It is then the charge's.
    pub currency: Option<Currency>,
    /// Absent while it is open.
    pub result: Option<DisputeResult>,
    /// When the gateway reported that result.
    pub decided_at: Option<Time>,
    /// Its result has replaced another. The ledger sets it, and no report does.
    #[serde(default)]
    pub is_revised: bool,
    /// The gateway pays it as a refund, and reports that too. So only what the refunds leave of it counts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_paid_as_refund: bool,
    /// The event's time, from a gateway whose verdicts do not say if they end an appeal. It is not
    /// kept on the stage.
    #[serde(skip)]
    pub appealable_at: Option<Time>,
}

/// When a dispute that can be appealed was reported lost, appealed and won.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Appeal {
    pub dispute_id: DisputeId,
    /// The first report of an open appeal.
    pub opened_at: Option<Time>,
    /// The last reports of each verdict.
    pub lost_at: Option<Time>,
    pub won_at: Option<Time>,
}

/// A payment's disputes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Disputes {
    pub stages: Vec<Dispute>,
    pub appeals: Vec<Appeal>,
}

impl Dispute {
    /// The stage of a report that money has been taken back, which does not name the dispute that it is for.
    pub const REVERSAL: &str = "reversal";

    pub fn new(dispute_id: DisputeId, stage: &str, result: Option<DisputeResult>) -> Self {
        Self {
            dispute_id,
            stage: DisputeStage::fitting(stage),
            amount_minor: None,
            currency: None,
            result,
            decided_at: None,
            is_revised: false,
            is_paid_as_refund: false,
            appealable_at: None,
        }
    }

    /// With the amount that is disputed.
    pub fn of(self, amount: Option<Money>) -> Self {
        Self {
            amount_minor: amount.as_ref().map(|amount| amount.minor),
            currency: amount.map(|amount| amount.currency),
            ..self
        }
    }

    pub(crate) fn is_same_stage(&self, other: &Self) -> bool {
        self.dispute_id == other.dispute_id && self.stage == other.stage
    }

    fn is_appeal(&self) -> bool {
        self.stage.as_str() == APPEAL
    }

    fn is_decided(&self) -> bool {
        matches!(self.result, Some(DisputeResult::Won | DisputeResult::Lost))
    }

    /// How late in a case its stage comes. A name that is not known counts as the chargeback itself.
    fn stage_number(&self) -> u8 {
        let name = self.stage.as_str().replace(['-', '_', ' '], "");
        match name.as_str() {
            "inquiry" | "fraud" | "retrieval" => 0,
            "dispute" => 1,
            APPEAL | "prearb" | "prearbitration" => 3,
            "arb" | "arbitration" => 4,
            _ => 2,
        }
    }

    /// Of two reports of one stage, the greater stands: a win or a loss, and then the later one. A
    /// loss with no time is never taken back.
    fn weight(&self) -> (bool, Option<Time>, Option<DisputeResult>) {
        let at = match self.result {
            Some(DisputeResult::Lost) => self.decided_at.or(Some(Time::MAX_UTC)),
            Some(DisputeResult::Won) => self.decided_at,
            Some(DisputeResult::Closed) | None => None,
        };
        (self.is_decided(), at, self.result)
    }

    fn set_result(&mut self, result: Option<DisputeResult>) {
        self.is_revised |= self.result.is_some() && self.result != result;
        self.result = result;
    }
}

impl Appeal {
    /// A win after a loss can only be an appeal's, even if its opening has not been heard of.
    fn has_begun(&self) -> bool {
        self.opened_at.is_some() || (self.lost_at.is_some() && self.won_at > self.lost_at)
    }

    fn result(&self) -> Option<DisputeResult> {
        if self.won_at.is_some() && self.won_at >= self.lost_at {
            Some(DisputeResult::Won)
        } else if self.lost_at > self.opened_at {
            Some(DisputeResult::Lost)
        } else {
            None
        }
    }
}

impl Disputes {
    pub(crate) fn record(&mut self, report: &Dispute) {
        let appeal = report
            .appealable_at
            .map(|at| self.record_appeal(report, at));
        match appeal {
            Some(appeal) if appeal.has_begun() => {
                // Only a lost dispute is appealed.
                self.stage(report, CHARGEBACK).result = Some(DisputeResult::Lost);
                self.stage(report, APPEAL).set_result(appeal.result());
            }
            Some(_) | None => {
                let stage = self.stage(report, report.stage.as_str());
                if report.weight() > stage.weight() {
                    stage.set_result(report.result);
                    stage.decided_at = report.decided_at;
                }
            }
        }
    }

    fn record_appeal(&mut self, report: &Dispute, at: Time) -> Appeal {
        let id = &report.dispute_id;
        let known = self
            .appeals
            .iter()
            .position(|known| known.dispute_id == *id);
        let mut appeal = match known {
            Some(place) => self.appeals.remove(place),
            None => Appeal {
                dispute_id: id.clone(),
                opened_at: None,
                // A loss that was stored with no time came before anything that has one.
                lost_at: self.has_lost(id).then_some(Time::UNIX_EPOCH),
                won_at: None,
            },
        };
        match report.result {
            Some(DisputeResult::Won) => appeal.won_at = appeal.won_at.max(Some(at)),
            Some(DisputeResult::Lost) => appeal.lost_at = appeal.lost_at.max(Some(at)),
            None if report.is_appeal() => {
                appeal.opened_at = appeal.opened_at.into_iter().chain([at]).min();
            }
            Some(DisputeResult::Closed) | None => {}
        }
        self.appeals.push(appeal.clone());
        appeal
    }

    /// That stage of the report's dispute, which is added if it is new.
    fn stage(&mut self, report: &Dispute, name: &str) -> &mut Dispute {
        let new = Dispute {
            stage: DisputeStage::fitting(name),
            result: None,
            decided_at: None,
            appealable_at: None,
            ..report.clone()
        };
        let known = self
            .stages
            .iter()
            .position(|known| known.is_same_stage(&new));
        let place = known.unwrap_or_else(|| {
            self.stages.push(new);
            self.stages.len() - 1
        });
        let stage = &mut self.stages[place];
        stage.is_paid_as_refund |= report.is_paid_as_refund;
        stage.amount_minor = stage.amount_minor.max(report.amount_minor);
        stage.currency = stage.currency.take().max(report.currency.clone());
        stage
    }

    fn has_lost(&self, id: &DisputeId) -> bool {
        self.stages
            .iter()
            .any(|stage| stage.dispute_id == *id && stage.result == Some(DisputeResult::Lost))
    }

    /// For each dispute that has taken money and not given it back, the stage that decided so.
    pub(crate) fn lost(&self) -> impl Iterator<Item = &Dispute> {
        let place =
            |stage: &'_ Dispute| (stage.stage_number(), stage.weight(), stage.stage.clone());
        self.stages.iter().filter(move |stage| {
            let is_overruled = self.stages.iter().any(|other| {
                other.dispute_id == stage.dispute_id
                    && other.is_decided()
                    && place(other) > place(stage)
            });
            stage.result == Some(DisputeResult::Lost) && !is_overruled && !self.explain(stage)
        })
    }

    /// Whether this is a reversal whose money a dispute accounts for: one that is lost, or has been won since.
    fn explain(&self, reversal: &Dispute) -> bool {
        let is_reversal = |stage: &Dispute| stage.stage.as_str() == Dispute::REVERSAL;
        let mut disputes = self.stages.iter().filter(|stage| !is_reversal(stage));
        is_reversal(reversal)
            && disputes.any(|dispute| match dispute.result {
                Some(DisputeResult::Lost) => true,
                Some(DisputeResult::Won) => dispute.decided_at > reversal.decided_at,
                Some(DisputeResult::Closed) | None => false,
            })
    }

    /// What shows of each stage from outside.
    pub(crate) fn states(&self) -> impl Iterator<Item = (Option<DisputeResult>, Option<Minor>)> {
        self.stages
            .iter()
            .map(|stage| (stage.result, stage.amount_minor))
    }
}

#[cfg(test)]
mod tests {
    use super::{DisputeResult::*, *};

    fn report(second: i64, stage: &str, result: Option<DisputeResult>) -> Dispute {
        Dispute {
            appealable_at: Time::from_timestamp(second, 0),
            ..Dispute::new("du_1".parse().unwrap(), stage, result)
        }
    }

    /// Whether the money is gone after these verdicts, at a gateway that names each one's stage.
    fn is_lost(verdicts: &[(&str, DisputeResult)]) -> bool {
        let reports = verdicts
            .iter()
            .zip(1..)
            .map(|((stage, result), second)| Dispute {
                decided_at: Time::from_timestamp(second, 0),
                ..Dispute::new("du_1".parse().unwrap(), stage, Some(*result))
            });
        let reports: Vec<Dispute> = reports.collect();
        let (mut forwards, mut backwards) = (Disputes::default(), Disputes::default());
        reports.iter().for_each(|report| forwards.record(report));
        reports
            .iter()
            .rev()
            .for_each(|report| backwards.record(report));
        assert_eq!(forwards.lost().count(), backwards.lost().count());
        forwards.lost().count() == 1
    }

    #[test]
    fn the_last_win_or_loss_says_where_the_money_is() {
        assert!(is_lost(&[(CHARGEBACK, Closed), (CHARGEBACK, Lost)]));
        assert!(is_lost(&[(CHARGEBACK, Lost), (CHARGEBACK, Closed)]));
        assert!(is_lost(&[(CHARGEBACK, Won), (CHARGEBACK, Lost)]));
        assert!(is_lost(&[(CHARGEBACK, Won), ("pre_arbitration", Lost)]));
        assert!(is_lost(&[(CHARGEBACK, Lost), ("arbitration", Closed)]));
        assert!(!is_lost(&[(CHARGEBACK, Lost), (CHARGEBACK, Won)]));
        assert!(!is_lost(&[(CHARGEBACK, Lost), ("pre-arb", Won)]));
    }

    /// The results of the chargeback and the appeal, which must be the same in every order.
    fn results(reports: [Dispute; 3]) -> Vec<Option<DisputeResult>> {
        let orders = [
            [0, 1, 2],
            [0, 2, 1],
            [1, 0, 2],
            [1, 2, 0],
            [2, 0, 1],
            [2, 1, 0],
        ];
        let mut all = orders.map(|order| {
            let mut disputes = Disputes::default();
            for place in order {
                disputes.record(&reports[place]);
            }
            disputes
                .stages
                .iter()
                .map(|stage| stage.result)
                .collect::<Vec<_>>()
        });
        assert!(all.iter().all(|results| *results == all[0]), "{all:?}");
        std::mem::take(&mut all[0])
    }

    #[test]
    fn a_verdict_after_the_appeal_opened_is_the_appeals() {
        for verdict in [Won, Lost] {
            let reports = [
                report(1, CHARGEBACK, Some(Lost)),
                report(2, APPEAL, None),
                report(3, CHARGEBACK, Some(verdict)),
            ];
            assert_eq!(results(reports), [Some(Lost), Some(verdict)]);
        }
    }

    #[test]
    fn an_appeal_stays_open_until_its_own_verdict() {
        let reports = [
            report(1, CHARGEBACK, None),
            report(2, CHARGEBACK, Some(Lost)),
            report(3, APPEAL, None),
        ];
        assert_eq!(results(reports), [Some(Lost), None]);
    }
}
