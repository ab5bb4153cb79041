//! A plan's life comes to the same state, access and periods however its events arrive.

use chrono::TimeDelta;
use proptest::{collection::vec, prelude::*, sample::select, test_runner::TestCaseResult};
use serde_json::Value;
use shiponce_domain::*;

use crate::{
    config,
    steps::{Script, Step, claim, event, refund, rupees},
    store::{self, Store},
    trade::{self, PRICE},
};

#[derive(Clone, Debug)]
struct Life {
    is_registered_late: bool,
    /// Each state and plan, and how many seconds after the one before it came.
    changes: Vec<(SubscriptionState, &'static str, i64)>,
    /// What becomes of the money of each month.
    months: Vec<Month>,
    has_proration: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Month {
    Kept,
    Free,
    Refunded,
    ChargedBack,
}

prop_compose! {
    fn life()(
        is_registered_late in any::<bool>(),
        changes in vec((select(<SubscriptionState as strum::VariantArray>::VARIANTS), select(vec!["basic", "pro"]), 0..3_i64), 1..7),
        first in select(vec![Month::Kept, Month::Kept, Month::Refunded, Month::ChargedBack]),
        later in vec(select(vec![Month::Kept, Month::Kept, Month::Free, Month::Refunded, Month::ChargedBack]), 0..4),
        has_proration in any::<bool>(),
    ) -> Life {
        let mut changes = changes;
        let length = changes.iter().position(|change| change.0 == SubscriptionState::Ended).map_or(usize::MAX, |last| last + 1);
        changes.truncate(length);
        for change in &mut changes[1..] {
            if change.0 == SubscriptionState::Incomplete {
                change.0 = SubscriptionState::Active;
            }
        }
        Life { is_registered_late, changes, months: [vec![first], later].concat(), has_proration }
    }
}

fn month_start(number: usize) -> Time {
    Time::default() + TimeDelta::days(30 * number as i64)
}

fn paid_invoice(name: &str, minor: i64, invoice: Invoice) -> Step {
    let mut event = event(name, Fact::captured(rupees(minor)));
    event.facts.push(Fact::Invoice(invoice));
    event.claims.push(claim(Rank::SubscriptionKey, 0));
    Step::Event(event)
}

fn invoice(name: &str, issued_at: Time) -> Invoice {
    Invoice {
        is_described: true,
        subscription: Some(GatewayRef::fitting("sub")),
        issued_at: Some(issued_at),
        ..Invoice::named(GatewayRef::fitting(&format!("invoice-{name}")))
    }
}

impl Life {
    fn script(&self) -> Script {
        let mut script = Script::default();
        let register = Step::Register {
            order: 0,
            terms: trade::Terms::Whole,
        };
        if self.is_registered_late {
            script.steps.push(register)
        } else {
            script.opening.push(register)
        }
        let (mut at, mut previous) = (Time::default(), Previous::Nothing);
        for &(state, plan, seconds) in &self.changes {
            at += TimeDelta::seconds(seconds);
            let terms = Terms {
                state,
                plan: Some(GatewayRef::fitting(plan)),
                quantity: None,
                cancel_at_period_end: false,
            };
            let previous = std::mem::replace(&mut previous, Previous::Terms(terms.clone()));
            let report = SubscriptionReport {
                id: GatewayRef::fitting("sub"),
                change: Change {
                    previous,
                    ..Change::new(at, terms)
                },
                asked_at: None,
            };
            let claims = vec![claim(Rank::SubscriptionKey, 0)];
            script
                .steps
                .push(Step::Event(PaymentEvent::of_subscription(report, claims)));
        }
        for (number, month) in self.months.iter().enumerate() {
            let name = format!("month{number}");
            let invoice = Invoice {
                is_first: number == 0,
                period: Period::between(Some(month_start(number)), Some(month_start(number + 1))),
                ..invoice(&name, month_start(number))
            };
            let minor = if *month == Month::Free { 0 } else { PRICE };
            script.steps.push(paid_invoice(&name, minor, invoice));
            let back = match month {
                Month::Kept | Month::Free => continue,
                Month::Refunded => Fact::Refund(refund(&name, rupees(PRICE))),
                Month::ChargedBack => Fact::Dispute(Dispute::new(
                    DisputeId::fitting(&name),
                    "chargeback",
                    Some(DisputeResult::Lost),
                )),
            };
            script.steps.push(Step::Event(event(&name, back)));
        }
        if self.has_proration {
            let invoice = Invoice {
                is_proration: true,
                ..invoice("proration", month_start(0) + TimeDelta::days(9))
            };
            script.steps.push(paid_invoice("proration", 70, invoice));
        }
        script
    }

    fn last_kept(&self) -> Option<usize> {
        self.months
            .iter()
            .rposition(|month| matches!(month, Month::Kept | Month::Free))
    }

    fn is_revoked(&self) -> bool {
        let last_lost = self
            .months
            .iter()
            .rposition(|month| *month == Month::ChargedBack);
        self.last_kept().is_none() || last_lost > self.last_kept()
    }

    /// Whether the last second's changes come back to terms that they have left.
    fn may_be_unclear(&self) -> bool {
        let first = self
            .changes
            .iter()
            .rposition(|change| change.2 > 0)
            .unwrap_or(0);
        let mut passed: Vec<_> = self.changes[first.saturating_sub(1)..]
            .iter()
            .map(|change| (change.0, change.1))
            .collect();
        passed.dedup();
        (1..passed.len()).any(|place| passed[..place].contains(&passed[place]))
    }
}

/// Returns the `data` of the last `subscription.changed`, which is all that a consumer keeps.
fn play(script: &Script, steps: &[Step], batch: usize) -> Result<(Store, Value), TestCaseError> {
    let mut store = Store::default();
    store.play(&script.opening, 1);
    store.play(steps, batch);
    store.pause();
    let mut last = Value::Null;
    for message in &store.messages {
        if store::is(message, MessageType::SubscriptionChanged, store.order(0)) {
            let body: Value = serde_json::from_str(&message.body).unwrap();
            let fields = ["state", "plan", "has_access", "paid_through"];
            let data: Value = fields
                .iter()
                .map(|name| (*name, body["data"][name].clone()))
                .collect();
            prop_assert_ne!(&data, &last, "a message told of no change");
            prop_assert!(
                last["state"] != "ended" || data["state"] == "ended",
                "the end was undone"
            );
            last = data;
        }
    }
    Ok((store, last))
}

fn check(life: &Life, seed: u64, batch: usize) -> TestCaseResult {
    let script = life.script();
    let (_, in_order) = play(&script, &script.steps, 1)?;
    let (store, shuffled) = play(&script, &script.shuffled(seed), batch)?;
    let journal = store.journal.join("\n");
    prop_assert_eq!(&shuffled, &in_order, "{}", journal);

    let paid_through = life.last_kept().map(|last| month_start(last + 1));
    prop_assert_eq!(
        &shuffled["paid_through"],
        &serde_json::json!(paid_through),
        "{}",
        journal
    );
    let is_unclear = store.order(0).plans[0].is_unclear;
    prop_assert!(!is_unclear || life.may_be_unclear());
    if !life.may_be_unclear() {
        let (state, plan, _) = *life.changes.last().unwrap();
        prop_assert_eq!(
            [&shuffled["state"], &shuffled["plan"]],
            [state.into_str(), plan]
        );
        prop_assert_eq!(
            &shuffled["has_access"],
            state.gives_access() && !life.is_revoked(),
            "{}",
            journal
        );
    }
    if life.months[0] == Month::Kept {
        let renewals = store
            .messages
            .iter()
            .filter(|message| store::is(message, MessageType::OrderRenewed, store.order(0)));
        prop_assert_eq!(renewals.count(), life.months.len() - 1, "{}", journal);
        let is_open = |review: &Review| review.resolution.is_none();
        prop_assert!(!store.order(0).reviews.iter().any(is_open), "{}", journal);
    }
    Ok(())
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_shuffle_of_a_life_gives_the_same_access(life in life(), seed in any::<u64>().no_shrink(), batch in 1..3_usize) {
        check(&life, seed, batch)?;
    }
}
