//! Cashfree: holds and payment links.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use shiponce_domain::{Capture, Fact, Rank};

use crate::{Shop, claim, ids, inr, merged, with_headers_renamed};

fn shop() -> Shop {
    Shop::new(json!({ "gateway": "cashfree" }))
}

fn success(more: Value) -> Value {
    let order = json!({ "order_id": "ord_1", "order_amount": 500, "order_currency": "INR" });
    let payment =
        json!({ "cf_payment_id": "41", "payment_status": "SUCCESS", "payment_amount": 500 });
    json!({ "type": "PAYMENT_SUCCESS_WEBHOOK", "data": { "order": order, "payment": merged(payment, more) } })
}

fn held(authorization: Value) -> Value {
    success(json!({ "payment_message": "PRE_AUTH|ok", "authorization": authorization }))
}

fn link(status: &str, order: Value) -> Value {
    let data = json!({
        "cf_link_id": 88, "link_id": "ord_1", "link_status": status, "link_currency": "INR", "order": order,
    });
    json!({ "type": "PAYMENT_LINK_EVENT", "data": data })
}

#[test]
fn a_hold_its_capture_and_its_void_are_different_events() {
    let hold = held(Value::Null);
    let capture = held(json!({ "action": "CAPTURE", "status": "SUCCESS", "captured_amount": 500 }));
    let void = held(json!({ "action": "VOID", "status": "SUCCESS" }));
    let plain = success(json!({}));
    assert_eq!(shop().fact(&hold), Fact::authorized(inr(50000)));
    assert_eq!(shop().fact(&capture), Fact::captured(inr(50000)));
    assert_eq!(shop().fact(&void), Fact::Cancelled);
    assert_eq!(
        shop().read(&plain).event_id.as_str(),
        "PAYMENT_SUCCESS_WEBHOOK:41:SUCCESS"
    );
    let event_ids = [hold, capture, void, plain].map(|body| shop().read(&body).event_id);
    assert_eq!(BTreeSet::from(event_ids).len(), 4);
}

#[test]
fn a_capture_pays_only_for_what_it_has_taken() {
    let pending = held(json!({ "action": "CAPTURE", "status": "PENDING" }));
    assert_eq!(shop().fact(&pending), Fact::authorized(inr(50000)));
    let part = held(json!({ "action": "CAPTURE", "status": "SUCCESS", "captured_amount": 200 }));
    let expected = Capture {
        held: Some(inr(50000)),
        ..Capture::of(inr(20000))
    };
    assert_eq!(shop().capture(&part), expected);
}

#[test]
fn a_links_event_and_its_payments_say_the_same() {
    let order = json!({
        "order_id": "CFPay_a_b", "order_amount": "500.00", "transaction_id": 41, "transaction_status": "SUCCESS",
    });
    let paid = link("PAID", order);
    let mut own = success(json!({}));
    own["data"]["order"]["order_id"] = json!("CFPay_a_b");
    own["data"]["order"]["order_tags"] = json!({ "cf_link_id": "88", "link_id": "ord_1" });

    let event = shop().event(&paid);
    assert_eq!(ids(&event), ids(&shop().event(&own)));
    assert_eq!(
        shop().capture(&paid),
        Capture {
            is_charge_assumed: true,
            ..shop().capture(&own)
        }
    );
    assert_eq!(ids(&event), ["41", "CFPay_a_b", "88", "ord_1"]);
    assert_eq!(event.claims, [claim(Rank::Field, "ord_1")]);
    let request = with_headers_renamed(shop().sign(&paid), "x-webhook-", "x-cashfree-");
    assert_eq!(
        shop().receive(&request).unwrap().payment_event(),
        Some(&event)
    );
}

#[test]
fn a_link_with_no_payment_is_ignored_unless_it_is_paid() {
    assert!(shop().ignores(&link("EXPIRED", Value::Null)));
    assert!(shop().read(&link("PAID", Value::Null)).meaning.is_err());
}
