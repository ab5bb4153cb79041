//! How much of a payment has gone back to the buyer.
//!
//! Three things say so: its refunds, the gateway's running total of them, and its lost chargebacks.
//! The total is a floor under the refunds, and a chargeback takes only what they have left.

use serde::{Deserialize, Serialize};

use crate::{Currency, Dispute, Minor, Money, Payment, RefundStatus, Time, refund::Role};

/// What a gateway says that a payment's refunds come to, pending ones included.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefundTotal {
    pub amount: Money,
    /// When the gateway said so. The latest total stands, because a refund that fails lowers it.
    pub at: Option<Time>,
}

/// What to count besides the refunds that have succeeded.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counting {
    pub chargebacks: bool,
    pub pending_refunds: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MoneyBack {
    pub in_charge_currency: Minor,
    pub in_order_currency: Minor,
}

/// For each currency: the whole payment in it, and how much has gone back in it.
#[derive(Default)]
struct Sums<'a>(Vec<(&'a Money, Minor)>);

impl<'a> Sums<'a> {
    fn add(&mut self, whole: &'a Money, minor: Minor) {
        match self.0.iter_mut().find(|(known, _)| *known == whole) {
            Some((_, sum)) => *sum = sum.plus(minor),
            None => self.0.push((whole, minor)),
        }
    }

    /// Each currency is added up before it is converted, so that a whole refund stays whole.
    fn converted_to(&self, target: &Money) -> Minor {
        let share = |(whole, sum): &(&Money, Minor)| {
            if whole.currency == target.currency {
                *sum
            } else {
                target.minor.share(*sum, whole.minor)
            }
        };
        self.0.iter().map(share).sum()
    }
}

impl Payment {
    /// The whole payment in this currency: the charge, the order's price, or else a figure.
    pub(crate) fn whole_in<'a>(
        &'a self,
        currency: Option<&Currency>,
        price: &'a Money,
    ) -> Option<&'a Money> {
        let charged = self.charged.as_ref()?;
        let Some(currency) = currency else {
            return Some(charged);
        };
        let is_its = |money: &&Money| money.currency == *currency;
        let figures = self.figures.iter().filter(is_its);
        let figure = figures.max_by_key(|figure| figure.minor);
        [Some(charged), Some(price), figure]
            .into_iter()
            .flatten()
            .find(is_its)
    }

    /// Each try that succeeded took the same amount.
    pub(crate) fn charged_in_all(&self) -> Minor {
        let once = self.charged.as_ref().map(|charged| charged.minor);
        let tries = self.details.captured_attempts.len().max(1);
        std::iter::repeat_n(once.unwrap_or_default(), tries).sum()
    }

    /// `price` is what the payment stands for in its order's currency.
    pub(crate) fn money_back(&self, price: &Money, counting: Counting) -> MoneyBack {
        let Some(charged) = &self.charged else {
            return MoneyBack::default();
        };
        let mut sums = self.known_refunds(charged, price, counting);
        let floor = self.refund_floor(price).converted_to(charged);
        sums.add(charged, floor.less(sums.converted_to(charged)));
        if counting.chargebacks {
            let left = self.charged_in_all().less(sums.converted_to(charged));
            let taken = self.chargebacks(price).converted_to(charged);
            sums.add(charged, taken.min(left));
        }
        MoneyBack {
            in_charge_currency: sums.converted_to(charged),
            in_order_currency: sums.converted_to(price),
        }
    }

    fn known_refunds<'a>(
        &'a self,
        charged: &'a Money,
        price: &'a Money,
        counting: Counting,
    ) -> Sums<'a> {
        let mut sums = Sums::default();
        sums.add(charged, self.details.folded_minor);
        let mut before_import = Minor::ZERO;
        for refund in &self.refunds {
            let counts = match refund.status {
                RefundStatus::Succeeded => !refund.is_folded,
                RefundStatus::Pending => counting.pending_refunds,
                RefundStatus::Failed => false,
            };
            let whole = self.whole_in(refund.currency.as_ref(), price);
            let Some(whole) = whole.filter(|_| counts) else {
                continue;
            };
            match self.role_of(refund, price) {
                Role::Counts if !self.is_history(refund) => sums.add(whole, refund.amount_minor),
                Role::Counts | Role::MaybeImported => {
                    before_import = before_import.plus(refund.amount_minor);
                }
                Role::Release
                | Role::Undecided
                | Role::OtherAttempt
                | Role::Unclear
                | Role::UnknownAttempt => {}
            }
        }
        if let Some(import) = &self.import {
            sums.add(charged, import.refunded_minor.max(before_import));
        }
        sums
    }

    /// The running total, without those of its refunds that have failed since.
    fn refund_floor<'a>(&'a self, price: &'a Money) -> Sums<'a> {
        let mut sums = Sums::default();
        if let Some(total) = &self.details.refund_total
            && let Some(whole) = self.whole_in(Some(&total.amount.currency), price)
        {
            let is_before = |first: Option<Time>, second: Option<Time>| {
                first
                    .zip(second)
                    .is_some_and(|(first, second)| first < second)
            };
            let failed_since = self.refunds.iter().filter(|refund| {
                refund.status == RefundStatus::Failed
                    && !is_before(refund.failed_at, total.at)
                    && !is_before(total.at, refund.gateway_time)
            });
            let failed = failed_since.map(|refund| refund.amount_minor).sum();
            sums.add(whole, total.amount.minor.less(failed));
        }
        sums
    }

    /// A chargeback that was stored with no amount is for the whole payment.
    fn chargebacks<'a>(&'a self, price: &'a Money) -> Sums<'a> {
        let mut sums = Sums::default();
        for lost in self.disputes.lost() {
            if let Some(whole) = self.whole_in(lost.currency.as_ref(), price) {
                sums.add(whole, self.taken_by(lost, whole.minor));
            }
        }
        sums
    }

    /// What a lost dispute takes besides the refunds. `whole` is the payment in the dispute's currency.
    pub(crate) fn taken_by(&self, lost: &Dispute, whole: Minor) -> Minor {
        let refunds = self.charged.as_ref().filter(|_| lost.is_paid_as_refund);
        let refunds = refunds.map(|charged| {
            self.money_back(charged, Counting::default())
                .in_charge_currency
        });
        lost.amount_minor
            .unwrap_or(whole)
            .less(refunds.unwrap_or_default())
    }

    /// How much more the running total has than the refunds that are known, in the charge's currency.
    /// Before the capture, that is the total itself.
    pub(crate) fn unlisted_refunds(&self) -> Minor {
        let Some(charged) = &self.charged else {
            let total = self.details.refund_total.as_ref();
            return total.map(|total| total.amount.minor).unwrap_or_default();
        };
        let known = self.known_refunds(charged, charged, Counting::default());
        let floor = self.refund_floor(charged).converted_to(charged);
        floor.less(known.converted_to(charged))
    }

    /// Whether its running total or a chargeback is in a currency that the payment never had.
    pub(crate) fn has_unmeasured_money_back(&self, price: &Money) -> bool {
        let total = self.details.refund_total.iter();
        let of_total = total.map(|total| Some(&total.amount.currency));
        let of_chargebacks = self.disputes.lost().map(|lost| lost.currency.as_ref());
        of_total
            .chain(of_chargebacks)
            .any(|currency| self.whole_in(currency, price).is_none())
    }

    pub(crate) fn is_refunded_in_full(&self, price: &Money) -> bool {
        let refunded = self.money_back(price, Counting::default());
        let refunded = refunded.in_charge_currency;
        let charged = self.charged.as_ref();
        refunded > Minor::ZERO && charged.is_some_and(|charged| refunded >= charged.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Dispute, DisputeResult, Fact, PaymentKey, Refund, Tenant};

    fn rupees(minor: i64) -> Money {
        Money {
            currency: Currency::inr(),
            minor: minor.try_into().unwrap(),
        }
    }

    fn second(second: i64) -> Option<Time> {
        Time::from_timestamp(second, 0)
    }

    fn total(minor: i64, at: i64) -> Fact {
        Fact::RefundTotal(RefundTotal {
            amount: rupees(minor),
            at: second(at),
        })
    }

    fn refund(id: &str, minor: i64) -> Refund {
        Refund::new(id.parse().unwrap(), RefundStatus::Succeeded, rupees(minor))
    }

    fn failed(minor: i64, at: i64) -> Fact {
        Fact::Refund(Refund {
            status: RefundStatus::Failed,
            failed_at: second(at),
            ..refund("failed", minor)
        })
    }

    fn lost(stage: &str, minor: i64) -> Fact {
        let dispute = Dispute::new("du".parse().unwrap(), stage, Some(DisputeResult::Lost));
        Fact::Dispute(dispute.of(Some(rupees(minor))))
    }

    /// Of a capture of 500, with the facts in this order and in the reverse.
    fn gone(facts: &[Fact]) -> i64 {
        let [forwards, backwards] =
            [facts.to_vec(), facts.iter().rev().cloned().collect()].map(|facts| {
                let key: PaymentKey = "stripe:pi".parse().unwrap();
                let mut payment = Payment::new(Tenant::default(), key);
                payment.record(&Fact::captured(rupees(500)));
                facts.iter().for_each(|fact| payment.record(fact));
                let counting = Counting {
                    chargebacks: true,
                    pending_refunds: false,
                };
                payment
                    .money_back(&rupees(500), counting)
                    .in_order_currency
                    .get()
            });
        assert_eq!(forwards, backwards);
        forwards
    }

    #[test]
    fn a_running_total_is_a_floor_and_is_not_added() {
        let half = || Fact::Refund(refund("half", 250));
        assert_eq!(gone(&[total(250, 1), half()]), 250);
        assert_eq!(gone(&[total(250, 1), half(), total(500, 2)]), 500);
        assert_eq!(gone(&[total(100, 1), half()]), 250);
    }

    #[test]
    fn a_refund_that_fails_leaves_the_total_that_it_was_part_of() {
        assert_eq!(gone(&[total(500, 1), failed(500, 2)]), 0);
        assert_eq!(gone(&[total(500, 1), failed(500, 2), total(500, 3)]), 500);
    }

    #[test]
    fn a_chargeback_counts_once() {
        assert_eq!(
            gone(&[lost("chargeback", 200), lost("arbitration", 200)]),
            200
        );
        let refunded = |minor| Fact::Refund(refund("refund", minor));
        assert_eq!(gone(&[lost("chargeback", 500), refunded(500)]), 500);
        assert_eq!(gone(&[lost("chargeback", 500), refunded(200)]), 500);
        assert_eq!(gone(&[lost("chargeback", 300), refunded(200)]), 500);
    }
}
