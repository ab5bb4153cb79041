//! Checks the relay's protocol in every order that its steps can take, on outboxes of a few rows.
//!
//! Each relay drives the real `Scheduler`. Postgres, the broker and the relay's loop are modelled
//! in `steps`. `--show-output` prints how many states each test visits, and `./tests/run slow`
//! runs the larger searches.

mod model;
#[path = "../outbox/mod.rs"]
mod outbox;
mod progress;
mod shared;
mod steps;
mod world;

use shiponce_domain::OutboxState;
use stateright::{Checker, HasDiscoveries, Model};

use crate::{
    model::{CONFIRMED_FIRST, EXACTLY_ONCE, IN_SEQUENCE, NO_RESEND, Protocol, Scenario},
    outbox::{MAIL, PAID, REFUNDED},
    progress::Progress,
    steps::Flaw,
};

/// A search that takes this many steps has been cut short, and fails.
const MAX_STEPS: usize = 10_000_000;

fn explore(
    scenario: Scenario,
    flaw: Option<Flaw>,
    until: HasDiscoveries,
) -> impl Checker<Protocol> {
    let protocol = Protocol {
        scenario,
        flaw,
        progress: Progress::default(),
    };
    let search = protocol.checker().target_state_count(MAX_STEPS);
    let checker = search.finish_when(until).spawn_bfs().join();
    println!(
        "{} states, {} steps",
        checker.unique_state_count(),
        checker.state_count()
    );
    checker
}

fn assert_sound(scenario: Scenario) {
    let checker = explore(scenario, None, HasDiscoveries::AnyFailures);
    assert!(
        checker.state_count() < MAX_STEPS,
        "the search was cut short"
    );
    checker.assert_properties();
}

fn assert_breaks(property: &'static str, flaw: Flaw, scenario: Scenario) {
    let until = HasDiscoveries::AnyOf([property].into());
    let checker = explore(scenario, Some(flaw), until);
    let path = checker.assert_any_discovery(property);
    println!("{:?}", path.into_actions());
}

fn two_relays_on_one_route() -> Scenario {
    Scenario {
        relays: 2,
        faults: 1,
        rows: vec![PAID.of_key(1), PAID.of_key(1)],
    }
}

fn two_relays_on_a_key_of_two_types() -> Scenario {
    Scenario {
        relays: 2,
        faults: 0,
        rows: vec![PAID.of_key(1), REFUNDED.of_key(1)],
    }
}

fn a_lone_relay() -> Scenario {
    Scenario {
        relays: 1,
        faults: 2,
        rows: vec![MAIL.of_key(1), PAID.of_key(1)],
    }
}

#[test]
fn two_relays_share_a_route() {
    assert_sound(two_relays_on_one_route());
}

#[test]
fn two_relays_share_a_key_of_two_types() {
    assert_sound(two_relays_on_a_key_of_two_types());
}

#[test]
fn two_relays_share_a_key_that_is_longer_than_a_batch() {
    assert_sound(Scenario {
        relays: 2,
        faults: 0,
        rows: vec![PAID.of_key(1); 3],
    });
}

#[test]
fn two_relays_race_an_operators_retry() {
    assert_sound(Scenario {
        relays: 2,
        faults: 0,
        rows: vec![PAID.of_key(1).in_state(OutboxState::Dead), PAID.of_key(1)],
    });
}

#[test]
fn three_relays_share_a_key() {
    assert_sound(Scenario {
        relays: 3,
        faults: 0,
        rows: vec![PAID.of_key(1); 2],
    });
}

#[test]
#[ignore = "./tests/run slow"]
fn two_relays_share_a_key_of_two_types_through_a_fault() {
    assert_sound(Scenario {
        faults: 1,
        ..two_relays_on_a_key_of_two_types()
    });
}

#[test]
#[ignore = "./tests/run slow"]
fn three_relays_share_a_row_through_a_fault() {
    assert_sound(Scenario {
        relays: 3,
        faults: 1,
        rows: vec![PAID],
    });
}

#[test]
fn a_lone_relay_outlasts_two_faults() {
    assert_sound(a_lone_relay());
}

#[test]
fn a_lone_relay_serves_one_route_while_another_is_parked() {
    assert_sound(Scenario {
        relays: 1,
        faults: 1,
        rows: vec![PAID.of_key(1), REFUNDED.of_key(1), REFUNDED],
    });
}

#[test]
fn without_locks_a_row_goes_twice() {
    assert_breaks(
        EXACTLY_ONCE,
        Flaw::ClaimsWithoutLocks,
        two_relays_on_one_route(),
    );
}

#[test]
fn without_the_rows_of_other_types_a_refund_overtakes() {
    assert_breaks(
        IN_SEQUENCE,
        Flaw::ReadsOnlyOneType,
        two_relays_on_a_key_of_two_types(),
    );
}

#[test]
fn marking_first_publishes_a_row_that_the_broker_lacks() {
    assert_breaks(
        CONFIRMED_FIRST,
        Flaw::MarksBeforeConfirm,
        two_relays_on_one_route(),
    );
}

#[test]
fn ending_a_batch_whose_marking_failed_sends_it_again() {
    assert_breaks(NO_RESEND, Flaw::EndsBeforeMarkingAgain, a_lone_relay());
}
