//! PayPal: references, links, modes, and what is not read.

use serde_json::{Value, json};
use shiponce_domain::{DisputeResult, Fact, Rank};

use crate::{Shop, claim, ids, merged, money};

fn shop() -> Shop {
    Shop::new(json!({ "gateway": "paypal", "livemode": false }))
}

fn event(event_type: &str, more: Value) -> Value {
    let resource = json!({ "id": "C1", "status": "COMPLETED", "amount": { "value": "12.50", "currency_code": "USD" } });
    json!({ "id": "WH-1", "event_type": event_type, "resource": merged(resource, more) })
}

fn up(url: &str) -> Value {
    json!([{ "rel": "self", "href": "https://api.sandbox.paypal.com/v2/payments/refunds/R1" }, { "rel": "up", "href": url }])
}

#[test]
fn custom_id_comes_before_invoice_id_and_a_link_names_the_order() {
    let links = up("https://api.sandbox.paypal.com/v2/checkout/orders/O1");
    let body = event(
        "PAYMENT.CAPTURE.COMPLETED",
        json!({ "custom_id": "a", "invoice_id": "b", "links": links }),
    );
    let event = shop().event(&body);
    assert_eq!(
        event.claims,
        [claim(Rank::Key, "a"), claim(Rank::Field, "b")]
    );
    assert_eq!(ids(&event), ["C1", "O1", "a", "b"]);
    assert_eq!(event.facts, [Fact::captured(money(1250, "USD"))]);
}

#[test]
fn a_completed_event_whose_capture_is_pending_pays_nothing() {
    assert_eq!(
        shop().fact(&event(
            "PAYMENT.CAPTURE.COMPLETED",
            json!({ "status": "PENDING" })
        )),
        Fact::Pending
    );
}

#[test]
fn a_refund_is_of_the_capture_that_its_link_names_and_claims_no_order() {
    let links = up("https://api.sandbox.paypal.com/v2/payments/captures/C9");
    let body = event(
        "PAYMENT.CAPTURE.REFUNDED",
        json!({ "id": "R1", "invoice_id": "credit-note-4", "links": links }),
    );
    assert_eq!(ids(&shop().event(&body)), ["C9"]);
    assert!(
        shop()
            .read(&event("PAYMENT.CAPTURE.REFUNDED", json!({})))
            .meaning
            .is_err()
    );
}

#[test]
fn a_dispute_is_lost_only_when_the_seller_pays() {
    let dispute = |outcome: &str| {
        event(
            "CUSTOMER.DISPUTE.RESOLVED",
            json!({
                "dispute_id": "D1", "status": "RESOLVED", "dispute_amount": { "value": "5", "currency_code": "USD" },
                "dispute_outcome": { "outcome_code": outcome }, "disputed_transactions": [{ "seller_transaction_id": "C1" }],
            }),
        )
    };
    for (outcome, result) in [
        ("RESOLVED_BUYER_FAVOUR", DisputeResult::Lost),
        ("RESOLVED_WITH_PAYOUT", DisputeResult::Won),
    ] {
        assert!(
            matches!(shop().fact(&dispute(outcome)), Fact::Dispute(dispute) if dispute.result == Some(result))
        );
    }
    assert!(shop().read(&dispute("SPLIT")).meaning.is_err());
}

#[test]
fn a_live_capture_pays_nothing_in_the_sandbox() {
    let links = up("https://api.paypal.com/v2/checkout/orders/O1");
    let body = event(
        "PAYMENT.CAPTURE.COMPLETED",
        json!({ "custom_id": "a", "links": links }),
    );
    assert!(shop().read(&body).payment_event().is_none());
}

#[test]
fn a_subscriptions_event_is_an_error_unless_it_is_another_handlers() {
    let other_handler =
        Shop::new(json!({ "gateway": "paypal", "livemode": false, "invoices": false }));
    for event_type in ["PAYMENT.SALE.COMPLETED", "BILLING.SUBSCRIPTION.CANCELLED"] {
        assert!(shop().read(&event(event_type, json!({}))).meaning.is_err());
        assert!(other_handler.ignores(&event(event_type, json!({}))));
    }
    assert!(shop().ignores(&event("CHECKOUT.ORDER.APPROVED", json!({}))));
}

#[test]
fn the_webhooks_id_alone_signs_nothing_for_a_live_endpoint() {
    let request = shop().sign(&event("PAYMENT.CAPTURE.COMPLETED", json!({})));
    assert!(
        Shop::new(json!({ "gateway": "paypal" }))
            .receive(&request)
            .is_err()
    );
}

#[test]
fn an_unreadable_event_of_the_other_mode_still_names_its_order() {
    let links = up("https://api.paypal.com/v2/payments/captures/C0");
    let more = json!({ "status": "NOVEL", "custom_id": "a", "links": links });
    let reading = shop().read(&event("PAYMENT.CAPTURE.COMPLETED", more));
    assert_eq!(ids(reading.foreign_event().unwrap()), ["C1", "C0", "a"]);
}
