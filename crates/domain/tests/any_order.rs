//! An order's status and totals depend on the set of its events, and not on how they arrive.
#![allow(clippy::unwrap_used, reason = "a failure here should fail the test")]

use std::collections::BTreeSet;

use proptest::{prelude::*, test_runner::RngSeed};
use shiponce_domain::*;

const PRICE: i64 = 100;

/// An event's payment, and what it says.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Said {
    Pending,
    Failed,
    Released,
    Authorized,
    Captured,
    /// Refund 0 is for all that was charged, and 1 and 2 are for 50 each.
    Refund(u8, RefundStatus),
}

/// Payments 0 and 1 are for the price, and payment 2 falls short.
fn charged(payment: u8) -> i64 {
    if payment == 2 { PRICE - 1 } else { PRICE }
}

fn refund_amount(payment: u8, refund: u8) -> i64 {
    if refund == 0 { charged(payment) } else { 50 }
}

fn money(minor: i64) -> Money {
    Money {
        currency: Currency::inr(),
        minor: minor.try_into().unwrap(),
    }
}

fn event((payment, said): (u8, Said)) -> PaymentEvent {
    let fact = match said {
        Said::Pending => Fact::Pending,
        Said::Failed => Fact::FAILED,
        Said::Released => Fact::Cancelled,
        Said::Authorized => Fact::authorized(money(charged(payment))),
        Said::Captured => Fact::captured(money(charged(payment))),
        Said::Refund(refund, status) => Fact::Refund(Refund::new(
            RefundId::fitting(&format!("r{payment}{refund}")),
            status,
            money(refund_amount(payment, refund)),
        )),
    };
    // As with Stripe, a refund names no order.
    let claims = Vec::from_iter(
        (fact.class() == Class::Payment).then(|| Claim::new(Rank::Key, Reference::fitting("o"))),
    );
    PaymentEvent {
        claims,
        ..PaymentEvent::new(PaymentId::fitting(&format!("p{payment}")), fact)
    }
}

fn order(is_cancelled: bool) -> Order {
    Order {
        is_cancelled,
        ..Order::new(Tenant::default(), "o".parse().unwrap(), money(PRICE))
    }
}

/// The first `early` events come before the order does, and are tried again afterwards.
fn play(events: &[(u8, Said)], early: usize, is_cancelled: bool) -> Changes {
    let name = Tenant::default();
    let now = Time::default();
    let apply = |ledger: &mut Ledger, said: &(u8, Said)| {
        let report = Report {
            tenant: &name,
            gateway: &"gateway".parse().unwrap(),
            event: &event(*said),
            routing: Routing::ENFORCED,
            traceparent: None,
        };
        ledger.apply(report, now).outcome
    };
    let (before, after) = events.split_at(early.min(events.len()));
    let mut ledger = Ledger::default();
    before
        .iter()
        .for_each(|said| assert_eq!(apply(&mut ledger, said), Outcome::Waiting));
    let mut ledger = Ledger::from(Snapshot {
        orders: vec![order(is_cancelled)],
        payments: ledger.into_changes().payments,
        ..Snapshot::default()
    });
    after
        .iter()
        .chain(before)
        .for_each(|said| _ = apply(&mut ledger, said));
    for said in events {
        assert!(
            matches!(
                apply(&mut ledger, said),
                Outcome::NoChange | Outcome::Waiting
            ),
            "a repeat was news"
        );
    }
    ledger.judge(
        &OrderKey {
            tenant: name.clone(),
            reference: Reference::fitting("o"),
        },
        now,
    );
    ledger.into_changes()
}

/// The table of statuses in docs/orders.md, worked out from the set alone.
fn expected(events: &[(u8, Said)], is_cancelled: bool) -> (OrderStatus, i64) {
    let has = |payment, said| events.contains(&(payment, said));
    let refunded = |payment| -> i64 {
        let counts = |r: &u8| {
            has(payment, Said::Refund(*r, RefundStatus::Succeeded))
                && !has(payment, Said::Refund(*r, RefundStatus::Failed))
        };
        (0..3)
            .filter(counts)
            .map(|refund| refund_amount(payment, refund))
            .sum()
    };
    let covering: Vec<i64> = (0..2)
        .filter(|payment| !is_cancelled && has(*payment, Said::Captured))
        .map(refunded)
        .collect();
    let status = match covering.iter().min() {
        Some(0) => OrderStatus::Paid,
        Some(..PRICE) => OrderStatus::PartiallyRefunded,
        Some(_) => OrderStatus::Refunded,
        None if is_cancelled => OrderStatus::Cancelled,
        None if (0..2)
            .any(|payment| has(payment, Said::Authorized) && !has(payment, Said::Released)) =>
        {
            OrderStatus::Authorized
        }
        None => OrderStatus::PaymentPending,
    };
    (status, covering.iter().sum())
}

fn events() -> impl Strategy<Value = Vec<(u8, Said)>> {
    let said = prop_oneof![
        3 => prop::sample::select(vec![Said::Pending, Said::Failed, Said::Released, Said::Authorized]),
        3 => Just(Said::Captured),
        3 => (0..3_u8).prop_map(|refund| Said::Refund(refund, RefundStatus::Succeeded)),
        1 => (0..3_u8, prop::sample::select(RefundStatus::ALL)).prop_map(|(refund, status)| Said::Refund(refund, status)),
    ];
    prop::collection::vec((0..3_u8, said), 0..14)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_shuffle_with_repeats_gives_the_same_status_and_totals(
        (events, shuffled) in events().prop_flat_map(|events| (Just(events.clone()), Just(events.repeat(2)).prop_shuffle())),
        early in 0..20_usize,
        is_cancelled in prop::bool::weighted(0.1),
    ) {
        for changes in [play(&events, 0, is_cancelled), play(&shuffled, early, is_cancelled)] {
            let order = &changes.orders[0];
            prop_assert_eq!((order.status, order.refunded_minor.get()), expected(&events, is_cancelled));

            let count = |kind: MessageType| changes.messages.iter().filter(|m| m.event_type == kind.as_str()).count();
            let shipped = count(MessageType::OrderPaid);
            let is_open = |review: &Review| review.resolution.is_none();
            prop_assert!(shipped <= usize::from(!order.covered_by.is_empty()));
            prop_assert!(count(MessageType::OrderRefunded) == 0 || shipped == 1);
            if matches!(order.status, OrderStatus::Paid | OrderStatus::PartiallyRefunded) {
                prop_assert!(shipped == 1 || order.reviews.iter().any(is_open), "money was kept, and nobody was told");
            }
            if order.status == OrderStatus::Refunded && shipped == 1 {
                prop_assert!(count(MessageType::OrderRefunded) > 0, "shipped and refunded, but not revoked");
            }
            let sequences: Vec<i64> = changes.messages.iter().filter_map(|message| message.sequence).collect();
            prop_assert_eq!(sequences, (1..=order.last_sequence).collect::<Vec<_>>());
            let ids: BTreeSet<_> = changes.messages.iter().map(|message| &message.id).collect();
            prop_assert_eq!(ids.len(), changes.messages.len());
        }
    }
}
