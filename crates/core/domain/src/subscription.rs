//! What a gateway has said of one subscription.
//!
//! Only the changes of the latest instant are kept, so an older one does nothing whenever it comes. A
//! final change counts as later than any other. Gateways count in seconds, and one second may hold
//! several changes. Those are ordered by what each says came before it.
//!
//! For example, one event says `trialing` → `active`, and another `active` → `past_due`. Nothing
//! leaves `past_due`, so that is the state. With `active` → `past_due` and `past_due` → `active`
//! either may be the last: the state is unclear, and the gateway is asked.

use std::{cmp::Ordering, collections::BTreeSet};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{GatewayKey, GatewayRef, Reference, Time, UnknownWord};

/// The most changes that are kept of one instant.
const MAX_CHANGES: usize = 32;

/// While it is unclear which of two states stands, the one further down does.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize
)]
#[derive(Display, EnumString, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum SubscriptionState {
    Incomplete,
    Paused,
    Unpaid,
    Trialing,
    PastDue,
    Active,
    Ended,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Terms {
    pub state: SubscriptionState,
    /// The gateway's id for the price or the plan.
    pub plan: Option<GatewayRef>,
    pub quantity: Option<u32>,
    pub cancel_at_period_end: bool,
}

/// What a change says came before it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Previous {
    Unknown,
    /// The change created the subscription.
    Nothing,
    Terms(Terms),
}

/// A subscription as it was at one instant. It is stored as JSON, so a field's name can never change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Change {
    /// By the gateway's clock.
    pub at: Time,
    /// A count that never falls in a subscription's life, such as its paid invoices.
    pub progress: u32,
    pub terms: Terms,
    pub previous: Previous,
    /// The end of the current period, paid or not.
    pub period_end: Option<Time>,
    /// Only from a sender that says so itself. Otherwise the invoices tell.
    pub paid_through: Option<Time>,
    /// It ends at this time, and the gateway will say nothing more.
    pub ends_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubscriptionReport {
    pub id: GatewayRef,
    pub change: Change,
    /// For an answer of the gateway's API: when it was asked, by our clock.
    pub asked_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscription {
    #[serde(flatten)]
    pub key: GatewayKey,
    /// Its order, once matched. It never moves to another.
    pub reference: Option<Reference>,
    /// The order that it names, whether or not that is registered.
    pub claimed_reference: Option<Reference>,
    /// The events of the latest instant.
    changes: BTreeSet<Change>,
    /// What the gateway's API has said since those.
    answer: Option<Change>,
    /// When the last news came, by our clock.
    heard_at: Time,
}

/// How a subscription stands, by all that has been said of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Latest<'a> {
    pub change: &'a Change,
    /// Another change of the same instant may be the last.
    pub is_unclear: bool,
}

impl SubscriptionState {
    pub fn gives_access(self) -> bool {
        match self {
            Self::Trialing | Self::Active | Self::PastDue => true,
            Self::Incomplete | Self::Unpaid | Self::Paused | Self::Ended => false,
        }
    }
}

impl Change {
    pub fn new(at: Time, terms: Terms) -> Self {
        Self {
            at,
            // No subscription goes back to `incomplete`.
            progress: u32::from(terms.state != SubscriptionState::Incomplete),
            terms,
            previous: Previous::Unknown,
            period_end: None,
            paid_through: None,
            ends_at: None,
        }
    }

    fn is_final(&self) -> bool {
        self.terms.state == SubscriptionState::Ended || self.ends_at.is_some()
    }

    fn instant(&self) -> (bool, bool, Time) {
        let has_ended = self.terms.state == SubscriptionState::Ended;
        (has_ended, self.is_final(), self.at)
    }

    fn says_the_same_as(&self, other: &Self) -> bool {
        (&self.terms, self.period_end, self.ends_at)
            == (&other.terms, other.period_end, other.ends_at)
    }
}

impl Subscription {
    pub(crate) fn new(key: GatewayKey) -> Self {
        Self {
            key,
            reference: None,
            claimed_reference: None,
            changes: BTreeSet::new(),
            answer: None,
            heard_at: Time::UNIX_EPOCH,
        }
    }

    /// Returns whether the report told anything.
    pub(crate) fn record(&mut self, report: &SubscriptionReport, now: Time) -> bool {
        match report.asked_at {
            Some(asked_at) => self.record_answer(report.change.clone(), asked_at),
            None => self.record_event(&report.change, now),
        }
    }

    fn instant(&self) -> Option<(bool, bool, Time)> {
        let newest = self.answer.as_ref().or(self.changes.first());
        newest.map(Change::instant)
    }

    fn record_event(&mut self, change: &Change, now: Time) -> bool {
        match Some(change.instant()).cmp(&self.instant()) {
            Ordering::Less => return false,
            Ordering::Equal if self.changes.contains(change) => return false,
            Ordering::Equal => _ = self.answer.take_if(|answer| answer.terms != change.terms),
            Ordering::Greater => {
                self.changes.clear();
                self.answer = None;
            }
        }
        self.changes.insert(change.clone());
        if self.changes.len() > MAX_CHANGES {
            self.changes.pop_first();
        }
        self.heard_at = now;
        true
    }

    /// An answer is newer than all that was heard before it was asked for, whatever the clocks say.
    fn record_answer(&mut self, mut answer: Change, asked_at: Time) -> bool {
        let known = self.instant();
        let is_after_all_news = self.heard_at <= asked_at;
        if is_after_all_news && let Some((.., at)) = known {
            answer.at = answer.at.max(at);
        }
        match Some(answer.instant()).cmp(&known) {
            Ordering::Less => return false,
            Ordering::Equal if !is_after_all_news => return false,
            Ordering::Equal | Ordering::Greater => {}
        }
        let is_news = self
            .latest()
            .is_none_or(|latest| latest.is_unclear || !latest.change.says_the_same_as(&answer));
        self.changes
            .retain(|change| change.instant() == answer.instant());
        self.answer = Some(answer);
        self.heard_at = self.heard_at.max(asked_at);
        is_news
    }

    pub fn latest(&self) -> Option<Latest<'_>> {
        if let Some(change) = &self.answer {
            return Some(Latest {
                change,
                is_unclear: false,
            });
        }
        let progress = self.changes.last()?.progress;
        let furthest = || self.changes.iter().filter(|one| one.progress == progress);
        let mut last: Vec<&Change> = furthest()
            .filter(|change| self.may_be_last(&change.terms))
            .collect();
        if last.is_empty() {
            last = furthest().collect();
        }
        let change = *last
            .iter()
            .max_by_key(|change| (&change.terms, change.period_end))?;
        Some(Latest {
            change,
            is_unclear: !change.is_final() && last.iter().any(|other| other.terms != change.terms),
        })
    }

    /// Whether more changes lead to these terms than away from them, or none tells.
    fn may_be_last(&self, terms: &Terms) -> bool {
        let (mut arrivals, mut departures) = (0, 0);
        for change in &self.changes {
            match &change.previous {
                Previous::Unknown => {}
                Previous::Terms(before) if *before == change.terms => {}
                Previous::Terms(before) if before == terms => departures += 1,
                Previous::Terms(_) | Previous::Nothing => {
                    arrivals += u32::from(change.terms == *terms);
                }
            }
        }
        departures == 0 || arrivals > departures
    }
}

#[cfg(test)]
mod tests {
    use super::{SubscriptionState::*, *};

    fn second(number: i64) -> Time {
        Time::UNIX_EPOCH + chrono::TimeDelta::seconds(number)
    }

    fn terms(state: SubscriptionState) -> Terms {
        Terms {
            state,
            plan: None,
            quantity: None,
            cancel_at_period_end: false,
        }
    }

    fn event(
        at: i64,
        from: Option<SubscriptionState>,
        to: SubscriptionState,
    ) -> SubscriptionReport {
        SubscriptionReport {
            id: GatewayRef::fitting("sub"),
            change: Change {
                previous: from.map_or(Previous::Unknown, |state| Previous::Terms(terms(state))),
                ..Change::new(second(at), terms(to))
            },
            asked_at: None,
        }
    }

    fn answer(at: i64, asked_at: i64, state: SubscriptionState) -> SubscriptionReport {
        SubscriptionReport {
            asked_at: Some(second(asked_at)),
            ..event(at, None, state)
        }
    }

    /// Each is heard of at second 100. An unclear state ends in a question mark.
    fn state_after<'a>(reports: impl IntoIterator<Item = &'a SubscriptionReport>) -> String {
        let mut subscription = Subscription::new(GatewayKey {
            tenant: crate::Tenant::default(),
            gateway: "gateway".parse().unwrap(),
            id: GatewayRef::fitting("sub"),
        });
        for report in reports {
            subscription.record(report, second(100));
        }
        let latest = subscription.latest().unwrap();
        let mark = if latest.is_unclear { "?" } else { "" };
        format!("{}{mark}", latest.change.terms.state)
    }

    #[test]
    fn two_events_come_to_the_same_in_either_order() {
        for (events, expected) in [
            ([event(1, None, Active), event(2, None, Unpaid)], "unpaid"),
            ([event(1, None, Ended), event(2, None, Active)], "ended"),
            (
                [event(1, None, Incomplete), event(1, None, Paused)],
                "paused",
            ),
            (
                [
                    event(1, Some(Trialing), Active),
                    event(1, Some(Active), Unpaid),
                ],
                "unpaid",
            ),
            (
                [event(1, None, Active), event(1, Some(Active), Unpaid)],
                "unpaid",
            ),
            (
                [
                    event(1, Some(Active), Unpaid),
                    event(1, Some(Unpaid), Active),
                ],
                "active?",
            ),
            ([event(1, None, Active), event(1, None, Unpaid)], "active?"),
        ] {
            assert_eq!(state_after(&events), expected);
            assert_eq!(state_after(events.iter().rev()), expected);
        }
    }

    #[test]
    fn an_answer_settles_what_was_heard_before_it_was_asked_for() {
        let [one, two] = [event(50, None, Active), event(50, None, Unpaid)];
        assert_eq!(
            state_after([&one, &two, &answer(9, 101, Unpaid), &one]),
            "unpaid"
        );
        assert_eq!(
            state_after([&one, &two, &answer(50, 99, Unpaid)]),
            "active?"
        );
        assert_eq!(state_after([&answer(60, 99, Unpaid), &one]), "unpaid");
        assert_eq!(state_after([&answer(40, 99, Unpaid), &one]), "active");
        assert_eq!(
            state_after([&event(1, None, Ended), &answer(60, 101, Active)]),
            "ended"
        );
    }
}
