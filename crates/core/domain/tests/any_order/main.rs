//! What becomes of an order depends on what happened, and not on how the news of it arrives.
//!
//! Each case makes up a `trade`, and tells it as `steps`, first in order and then shuffled with
//! repeats. The real ledger takes them through an in-memory `store`. The `audit` holds the result
//! against a `model` that shares nothing with the judge. `PROPTEST_CASES` asks for a longer run.
#![allow(clippy::unwrap_used, reason = "a failure here should fail the test")]

mod audit;
mod cases;
mod heard;
mod model;
mod plans;
mod steps;
mod store;
mod trade;

use proptest::{
    prelude::*,
    test_runner::{RngSeed, TestCaseResult},
};
use shiponce_domain::{MessageType, Outcome, Review, ReviewReason};

use crate::{
    audit::Audit,
    steps::{Script, Step},
    store::Store,
    trade::{Trade, trade},
};

const CASES: u32 = 500;

fn config() -> ProptestConfig {
    let asked = std::env::var("PROPTEST_CASES").ok();
    ProptestConfig {
        cases: asked.map_or(CASES, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn play(trade: &Trade, script: &Script, steps: &[Step], batch: usize) -> TestCaseResult {
    let mut store = Store::default();
    store.play(&script.opening, 1);
    store.play(steps, batch);
    store.pause();
    let result = Audit::check(trade, &store)
        .and_then(|()| nothing_is_news_again(&mut store, script))
        .and_then(|()| accepting_returned_money_gives_the_goods(&mut store));
    result.map_err(|error| TestCaseError::fail(format!("{error}\n{}\n", store.journal.join("\n"))))
}

fn nothing_is_news_again(store: &mut Store, script: &Script) -> TestCaseResult {
    let orders = store.orders.clone();
    let messages = store.messages.len();
    store.journal.push("everything again".to_owned());
    for step in &script.steps {
        if let Step::Event(event) = step {
            let outcomes = store.receive(vec![event.clone()]);
            prop_assert!(
                matches!(outcomes[0], Outcome::NoChange | Outcome::Waiting),
                "a repeat was news"
            );
        }
    }
    for reference in Vec::from_iter(store.orders.keys().cloned()) {
        store.judge(&reference);
    }
    prop_assert_eq!(
        store.messages.len(),
        messages,
        "judging again said something"
    );
    for (reference, before) in orders {
        prop_assert_eq!(
            format!("{before:?}"),
            format!("{:?}", store.orders[&reference])
        );
    }
    Ok(())
}

fn accepting_returned_money_gives_the_goods(store: &mut Store) -> TestCaseResult {
    for order in Vec::from_iter(store.orders.values().cloned()) {
        let mut reviews = order.reviews.iter();
        let is_open = |review: &&Review| {
            review.reason == ReviewReason::RefundReversed && review.resolution.is_none()
        };
        let Some(review) = reviews.find(is_open) else {
            continue;
        };
        let before = store.messages.len();
        store.accept(&order.reference, &review.payment);
        let after = &store.orders[&order.reference];
        let restorations = store.messages[before..]
            .iter()
            .filter(|message| store::is(message, MessageType::OrderRestored, after));
        prop_assert_eq!(restorations.count(), usize::from(order.is_revoked));
        prop_assert!(!after.is_revoked && (after.is_shipped || after.parts.is_some()));
    }
    Ok(())
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_trade_told_in_order_comes_to_what_the_model_says(trade in trade()) {
        let script = Script::of(&trade);
        play(&trade, &script, &script.steps, 1)?;
    }

    #[test]
    fn any_shuffle_with_repeats_comes_to_the_same(
        trade in trade(),
        seed in any::<u64>().no_shrink(),
        batch in prop_oneof![3 => Just(1), 1 => 2..6_usize],
    ) {
        let script = Script::of(&trade);
        play(&trade, &script, &script.shuffled(seed), batch)?;
    }
}
