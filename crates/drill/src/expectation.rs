//! Which orders a round creates, and which of them must ship. No I/O.
//!
//! Events are grouped by payment. A payment's order is the one that the capture file gives, or else
//! one made up from the reference and amount in its events. Whether that order ships is then asked
//! of the domain's [`Ledger`], so the drill expects just what shiponce's own rules decide.

use std::collections::BTreeMap;

use shiponce_domain::{
    Class, Fact, GatewayKey, GatewayName, Ledger, Link, Money, Order, PaymentEvent, PaymentId,
    Reference, Report, Routing, Snapshot, Tenant, Time,
};
use shiponce_store::operator::drill::{Expected, NewOrder};

/// An order, and the amount that it awaits.
#[derive(Clone, Debug)]
pub(crate) struct Awaited {
    pub reference: Reference,
    pub amount: Money,
}

/// What one event says about one payment.
pub(crate) struct Observation {
    pub tenant: Tenant,
    pub gateway: GatewayName,
    pub payment_id: PaymentId,
    pub event: PaymentEvent,
    /// Where the capture file gives it.
    pub order: Option<Awaited>,
}

#[derive(Default)]
pub(crate) struct Expectation {
    pub orders: Vec<NewOrder>,
    pub expected: Expected,
}

/// An order, with all that is observed of its payments.
struct Case<'a> {
    order: NewOrder,
    observations: Vec<&'a Observation>,
}

impl Expectation {
    pub fn of(observations: &[Observation]) -> Self {
        let mut expectation = Self::default();
        for case in cases(observations) {
            // A refunded order may rightly ship or not, by whether its refund comes first.
            let (refunds, others): (Vec<_>, Vec<_>) = case
                .observations
                .into_iter()
                .partition(|seen| seen.event.class() == Class::Refund);
            let reference = &case.order.reference;
            let expected = &mut expectation.expected;
            expected.all.push(reference.clone());
            if !ships(&case.order, &others) {
                expected.must_not_ship.push(reference.clone());
            } else if refunds.is_empty() {
                expected.must_ship.push(reference.clone());
            }
            expectation.orders.push(case.order);
        }
        expectation
    }
}

fn cases(observations: &[Observation]) -> Vec<Case<'_>> {
    let mut payments = BTreeMap::<_, Vec<&Observation>>::new();
    for seen in observations {
        let payment = (&seen.tenant, &seen.gateway, &seen.payment_id);
        payments.entry(payment).or_default().push(seen);
    }

    let mut cases = BTreeMap::new();
    for ((tenant, gateway, payment_id), observations) in payments {
        let Some(awaited) = order_of(&observations) else {
            continue;
        };
        let order = (tenant, awaited.reference.clone());
        let case = cases.entry(order).or_insert_with(|| Case {
            order: NewOrder {
                reference: awaited.reference,
                amount: awaited.amount,
                tenant: tenant.clone(),
                gateway: gateway.clone(),
                payment_ids: Vec::new(),
            },
            observations: Vec::new(),
        });
        // `create_order` is told of one gateway only.
        if case.order.gateway == *gateway {
            case.order.payment_ids.push(payment_id.clone());
        }
        case.observations.extend(observations);
    }
    cases.into_values().collect()
}

/// The order of one payment.
fn order_of(observations: &[&Observation]) -> Option<Awaited> {
    if let Some(given) = observations.iter().find_map(|seen| seen.order.as_ref()) {
        return Some(given.clone());
    }
    let events = || observations.iter().map(|seen| &seen.event);
    let reference = events().find_map(PaymentEvent::likeliest_reference)?;
    let amount = events().flat_map(|event| &event.facts).find_map(figure)?;
    Some(Awaited {
        reference: reference.clone(),
        amount: amount.clone(),
    })
}

fn figure(fact: &Fact) -> Option<&Money> {
    match fact {
        Fact::Authorized { figure, .. } => figure.as_ref(),
        // Under the `list` basis the list price comes last, in a report that has it.
        Fact::Captured(capture) if !capture.awaits_price => capture.figures.last(),
        Fact::Captured(_)
        | Fact::Pending
        | Fact::Failed { .. }
        | Fact::Cancelled
        | Fact::Refund(_)
        | Fact::Dispute(_)
        | Fact::Price(_)
        | Fact::Invoice(_)
        | Fact::Vouched(_) => None,
    }
}

/// Whether shiponce would ship the order on these events, with each payment linked to it.
fn ships(order: &NewOrder, observations: &[&Observation]) -> bool {
    let link = |seen: &&Observation| Link {
        key: GatewayKey {
            tenant: seen.tenant.clone(),
            gateway: seen.gateway.clone(),
            id: seen.payment_id.to_gateway_ref(),
        },
        reference: order.reference.clone(),
    };
    let mut ledger = Ledger::from(Snapshot {
        orders: vec![Order::new(
            order.tenant.clone(),
            order.reference.clone(),
            order.amount.clone(),
        )],
        links: observations.iter().map(link).collect(),
        ..Snapshot::default()
    });
    for seen in observations {
        let report = Report {
            tenant: &seen.tenant,
            gateway: &seen.gateway,
            event: &seen.event,
            routing: Routing::ENFORCED,
            traceparent: None,
        };
        ledger.apply(report, Time::default());
    }
    let changes = ledger.into_changes();
    changes.orders.iter().any(|order| order.is_shipped)
}

#[cfg(test)]
mod tests {
    use shiponce_domain::{Claim, Rank, Refund, RefundStatus};

    use super::*;

    fn rupees(minor: i64) -> Money {
        Money {
            currency: "INR".parse().unwrap(),
            minor: minor.try_into().unwrap(),
        }
    }

    /// An event of the payment `pay_{reference}`, whose order the file says awaits 500.
    fn seen(reference: &str, fact: Fact) -> Observation {
        let payment_id: PaymentId = format!("pay_{reference}").parse().unwrap();
        Observation {
            tenant: "shop".parse().unwrap(),
            gateway: "stripe".parse().unwrap(),
            event: PaymentEvent::new(payment_id.clone(), fact),
            payment_id,
            order: Some(Awaited {
                reference: reference.parse().unwrap(),
                amount: rupees(500),
            }),
        }
    }

    fn names(references: &[Reference]) -> Vec<&str> {
        references.iter().map(Reference::as_str).collect()
    }

    #[test]
    fn a_covered_order_must_ship_an_uncovered_must_not_and_a_refunded_may() {
        let refund = Fact::Refund(Refund::new(
            "re_1".parse().unwrap(),
            RefundStatus::Succeeded,
            rupees(500),
        ));
        let expected = Expectation::of(&[
            seen("back", refund),
            seen("back", Fact::captured(rupees(500))),
            seen("failed", Fact::FAILED),
            seen("paid", Fact::captured(rupees(500))),
            seen("short", Fact::captured(rupees(499))),
        ])
        .expected;
        assert_eq!(names(&expected.all), ["back", "failed", "paid", "short"]);
        assert_eq!(names(&expected.must_ship), ["paid"]);
        assert_eq!(names(&expected.must_not_ship), ["failed", "short"]);
    }

    #[test]
    fn an_order_that_the_file_lacks_is_taken_from_an_event_that_names_one() {
        let mut named = seen("named", Fact::captured(rupees(700)));
        named.order = None;
        named
            .event
            .claims
            .push(Claim::new(Rank::Key, "ord_7".parse().unwrap()));
        let mut nameless = seen("nameless", Fact::captured(rupees(700)));
        nameless.order = None;

        let expectation = Expectation::of(&[named, nameless]);
        assert_eq!(expectation.orders.len(), 1);
        assert_eq!(expectation.orders[0].amount, rupees(700));
        assert_eq!(names(&expectation.expected.must_ship), ["ord_7"]);
    }
}
