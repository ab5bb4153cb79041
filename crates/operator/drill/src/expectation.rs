//! Which orders a round creates, and which of them must ship. No I/O.
//!
//! `grouping` sorts the events by order. Whether each order ships is then asked of the domain's
//! [`Ledger`], so the drill expects just what shiponce's own rules decide.

use shiponce_domain::{DisputeResult, Fact, Ledger, Link, Order, Report, Routing, Snapshot, Time};

use crate::{
    checks::{Expected, NewOrder},
    grouping::group_by_order,
    payment_line::PaymentLine,
};

#[derive(Default)]
pub(crate) struct Expectation {
    pub orders: Vec<NewOrder>,
    pub expected: Expected,
}

impl Expectation {
    pub fn of(lines: &[PaymentLine]) -> Self {
        let mut expectation = Self::default();
        for group in group_by_order(lines) {
            // An order may rightly ship or not, by whether its refund or lost dispute comes first.
            let (reversals, others): (Vec<_>, Vec<_>) = group
                .lines
                .into_iter()
                .partition(|line| line.event.facts.iter().any(takes_money_back));
            let reference = &group.order.reference;
            let expected = &mut expectation.expected;
            expected.all.push(reference.clone());
            if !ships(&group.order, &others) {
                expected.must_not_ship.push(reference.clone());
            } else if reversals.is_empty() {
                expected.must_ship.push(reference.clone());
            }
            expectation.orders.push(group.order);
        }
        expectation
    }
}

fn takes_money_back(fact: &Fact) -> bool {
    match fact {
        Fact::Refund(_) | Fact::RefundTotal(_) => true,
        Fact::Dispute(dispute) => dispute.result == Some(DisputeResult::Lost),
        Fact::Pending
        | Fact::Authorized { .. }
        | Fact::Captured(_)
        | Fact::Failed { .. }
        | Fact::Cancelled
        | Fact::Price(_)
        | Fact::Invoice(_)
        | Fact::Mandate
        | Fact::Subscription(_)
        | Fact::Vouched(_) => false,
    }
}

/// Whether shiponce would ship the order on these events, with each payment linked to it.
fn ships(order: &NewOrder, lines: &[&PaymentLine]) -> bool {
    let link = |line: &&PaymentLine| Link {
        key: line.payment_key(),
        reference: order.reference.clone(),
    };
    let mut ledger = Ledger::from(Snapshot {
        orders: vec![Order::new(
            order.tenant.clone(),
            order.reference.clone(),
            order.amount.clone(),
        )],
        links: lines.iter().map(link).collect(),
        ..Snapshot::default()
    });
    for line in lines {
        let report = Report {
            tenant: &line.tenant,
            gateway: &line.gateway,
            event: &line.event,
            routing: Routing::ENFORCED,
            gateway_time: None,
            traceparent: None,
        };
        ledger.apply(report, Time::default());
    }
    let changes = ledger.into_changes();
    changes.orders.iter().any(|order| order.is_shipped)
}

#[cfg(test)]
mod tests {
    use shiponce_domain::{
        Capture, Claim, Closing, Dispute, Invoice, Money, PaymentEvent, PaymentId, Rank, Reference,
        Refund, RefundStatus,
    };

    use super::*;
    use crate::payment_line::GivenOrder;

    fn rupees(minor: i64) -> Money {
        Money {
            currency: "INR".parse().unwrap(),
            minor: minor.try_into().unwrap(),
        }
    }

    /// An event of the payment `pay_{reference}`, whose order the file says awaits 500.
    fn seen(reference: &str, fact: Fact) -> PaymentLine {
        let payment_id: PaymentId = format!("pay_{reference}").parse().unwrap();
        PaymentLine {
            tenant: "shop".parse().unwrap(),
            gateway: "stripe".parse().unwrap(),
            event: PaymentEvent::new(payment_id.clone(), fact),
            payment_id,
            order: Some(GivenOrder {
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

    /// An event of a payment whose order the file does not give.
    fn unmatched(payment: &str, fact: Fact) -> PaymentLine {
        PaymentLine {
            order: None,
            ..seen(payment, fact)
        }
    }

    fn claim(rank: Rank, reference: &str) -> Claim {
        Claim::new(rank, reference.parse().unwrap())
    }

    #[test]
    fn an_order_whose_dispute_is_lost_may_ship_or_not() {
        let lost = Fact::Dispute(Dispute::new(
            "du_1".parse().unwrap(),
            "chargeback",
            Some(DisputeResult::Lost),
        ));
        let events = [seen("a", lost), seen("a", Fact::captured(rupees(500)))];
        let expected = Expectation::of(&events).expected;
        assert_eq!(names(&expected.all), ["a"]);
        assert!(expected.must_ship.is_empty());
        assert!(expected.must_not_ship.is_empty());
    }

    #[test]
    fn parts_make_one_order_under_the_best_claim_and_for_the_whole_price() {
        let purchase: Vec<_> = vec!["order_1".parse().unwrap()];
        let part = |minor| Capture {
            purchases: purchase.clone(),
            ..Capture::of(rupees(minor))
        };
        let mut first = unmatched("1", Fact::Captured(part(450)));
        first.event.links = purchase.clone();
        let mut noted = unmatched("2", Fact::Captured(part(50)));
        noted.event.claims = vec![claim(Rank::Browser, "forged")];
        let closing = Capture {
            figures: vec![rupees(500)],
            closing: Some(Closing {
                price: rupees(500),
                is_in_parts: true,
            }),
            ..part(50)
        };
        let mut last = unmatched("2", Fact::Captured(closing));
        last.event.links = purchase.clone();
        last.event.claims = vec![claim(Rank::Field, "ord_1")];

        let expectation = Expectation::of(&[first, noted, last]);
        assert_eq!(expectation.orders.len(), 1);
        assert_eq!(expectation.orders[0].amount, rupees(500));
        assert_eq!(expectation.orders[0].payment_ids.len(), 2);
        assert_eq!(expectation.orders[0].gateway_order_ids, purchase);
        assert_eq!(names(&expectation.expected.must_ship), ["ord_1"]);
    }

    #[test]
    fn a_refund_finds_its_order_through_the_invoice() {
        let invoice = Fact::Invoice(Invoice::named("in_1".parse().unwrap()));
        let mut session = unmatched("session", Fact::captured(rupees(500)));
        session.event.facts.push(invoice.clone());
        session.event.claims = vec![claim(Rank::Field, "ord_1")];
        let mut intent = unmatched("intent", Fact::captured(rupees(500)));
        intent.event.facts.push(invoice);
        let refund = Refund::new(
            "re_1".parse().unwrap(),
            RefundStatus::Succeeded,
            rupees(500),
        );
        let refund = unmatched("intent", Fact::Refund(refund));

        let expected = Expectation::of(&[refund, intent, session]).expected;
        assert_eq!(names(&expected.all), ["ord_1"]);
        assert!(expected.must_ship.is_empty());
        assert!(expected.must_not_ship.is_empty());
    }
}
