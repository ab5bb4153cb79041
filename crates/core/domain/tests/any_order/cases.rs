//! Orders of arrival that are too rare to leave to chance.

use shiponce_domain::ReviewReason;

use crate::{
    steps::Script,
    store::Store,
    trade::{Naming, PRICE, Paying, Refunds, Sale, Subscription, Terms, Trade},
};

fn opened(trade: &Trade) -> (Store, Script) {
    let script = Script::of(trade);
    let mut store = Store::default();
    store.play(&script.opening, 1);
    (store, script)
}

fn is_under_review(store: &Store, payment: &str, reason: ReviewReason) -> bool {
    store.order(0).reviews.iter().any(|review| {
        review.payment.id.as_str() == payment
            && review.reason == reason
            && review.resolution.is_none()
    })
}

#[test]
fn a_part_after_a_revocation_is_reviewed_even_if_its_price_comes_after_it() {
    let converted = |refunds| Sale {
        order: 0,
        naming: Naming::Key,
        payment: Paying::Converted {
            is_refunded_in_rupees: false,
        },
        refunds,
        dispute: None,
    };
    let (mut store, script) = opened(&Trade {
        orders: vec![Terms::Parts { ship_at: PRICE }],
        sales: vec![converted(Refunds::Halves), converted(Refunds::None)],
    });
    store.play(&script.steps, 1);
    store.play(&script.steps, 1);
    assert!(is_under_review(&store, "pay1", ReviewReason::AlreadyPaid));
}

#[test]
fn a_first_invoice_restores_an_order_that_a_later_one_has_shipped_and_its_refund_revoked() {
    let (mut store, script) = opened(&Trade {
        orders: vec![Terms::Subscription(Subscription {
            invoices: 2,
            has_stand_ins: false,
            first_refunds: Refunds::None,
            first_dispute: None,
            later_refunds: Refunds::Halves,
        })],
        sales: Vec::new(),
    });
    let (first_invoice, the_rest) = script.steps.split_at(2);
    store.play(the_rest, 1);
    store.play(first_invoice, 1);
    store.play(the_rest, 1);
    assert!(!store.order(0).is_revoked);
    assert!(!is_under_review(
        &store,
        "paid0-1",
        ReviewReason::AlreadyPaid
    ));
}
