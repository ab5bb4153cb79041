//! However the mode is switched while an order's events arrive, exactly one side ships it.
#![allow(clippy::unwrap_used, reason = "a failure here should fail the test")]

use proptest::{prelude::*, test_runner::RngSeed};
use shiponce_domain::*;
use strum::VariantArray;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Said {
    Failed,
    Authorized,
    Captured,
}

#[derive(Clone, Copy, Debug)]
struct Arrival {
    payment: u8,
    said: Said,
    mode: Mode,
}

fn price() -> Money {
    Money::parse_major("100", Currency::inr()).unwrap()
}

fn event(arrival: Arrival) -> PaymentEvent {
    let fact = match arrival.said {
        Said::Failed => Fact::FAILED,
        Said::Authorized => Fact::authorized(price()),
        Said::Captured => Fact::captured(price()),
    };
    let id = format!("p{}", arrival.payment).parse().unwrap();
    PaymentEvent {
        claims: vec![Claim::new(Rank::Key, "o".parse().unwrap())],
        ..PaymentEvent::new(id, fact)
    }
}

/// What each side has been told to ship.
#[derive(Debug, Default)]
struct Told {
    old_handler: bool,
    queue: usize,
}

/// Each event is a transaction of its own, and is forwarded or not as the receiver would.
fn play(arrivals: &[Arrival], has_old_handler: bool) -> Told {
    let tenant: Tenant = "shop".parse().unwrap();
    let gateway: GatewayName = "gateway".parse().unwrap();
    let mut order = Order::new(tenant.clone(), "o".parse().unwrap(), price());
    let mut payments: Vec<Payment> = Vec::new();
    let mut told = Told::default();
    for arrival in arrivals {
        let routing = Routing {
            mode: arrival.mode,
            has_old_handler,
        };
        let mut ledger = Ledger::from(Snapshot {
            orders: vec![order],
            payments: payments.clone(),
            ..Snapshot::default()
        });
        let report = Report {
            tenant: &tenant,
            gateway: &gateway,
            event: &event(*arrival),
            routing,
            gateway_time: None,
            traceparent: None,
        };
        let effect = ledger.apply(report, Time::default());
        let mut changes = ledger.into_changes();
        order = changes.orders.pop().unwrap();
        payments.extend(changes.payments);

        let ownership = Ownership {
            receipt: Some(Ownership::of_receipt(effect.owner)),
            payment: effect.owner,
            order: OrderOwner {
                owner: order.handled_by,
                is_final: order.is_shipped,
            },
        };
        let forwarding = routing.forwarding(ownership.owner());
        assert_ne!(forwarding, Forwarding::Undecided);
        told.old_handler |= arrival.said == Said::Captured && forwarding != Forwarding::Nothing;
        told.queue += changes
            .messages
            .iter()
            .filter(|message| message.event_type == MessageType::OrderPaid.into_str())
            .filter(|message| message.state == OutboxState::Pending)
            .count();
    }
    told
}

fn arrivals() -> impl Strategy<Value = Vec<Arrival>> {
    let said = prop::sample::select(vec![Said::Failed, Said::Authorized, Said::Captured]);
    let arrival =
        (0..3_u8, said, prop::sample::select(Mode::VARIANTS)).prop_map(|(payment, said, mode)| {
            Arrival {
                payment,
                said,
                mode,
            }
        });
    prop::collection::vec(arrival, 1..10)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_paid_order_is_shipped_by_exactly_one_side(arrivals in arrivals()) {
        let told = play(&arrivals, true);
        let is_paid = arrivals.iter().any(|arrival| arrival.said == Said::Captured);
        prop_assert_eq!(usize::from(told.old_handler) + told.queue, usize::from(is_paid));
    }

    #[test]
    fn with_no_old_handler_a_payment_begun_in_enforce_ships(mut arrivals in arrivals()) {
        arrivals.retain(|arrival| arrival.said != Said::Captured);
        arrivals.push(Arrival { payment: 9, said: Said::Captured, mode: Mode::Enforce });
        let told = play(&arrivals, false);
        prop_assert_eq!((told.old_handler, told.queue), (false, 1));
    }
}

#[test]
fn a_refund_of_an_unknown_payment_is_claimed_only_where_no_old_handler_can_want_it() {
    let claim = |routing: Routing| routing.claim(Class::Refund, OrderOwner::default());
    assert_eq!(claim(Routing::ENFORCED), Some(Owner::Shiponce));
    assert_eq!(
        claim(Routing {
            has_old_handler: true,
            ..Routing::ENFORCED
        }),
        None
    );
}
