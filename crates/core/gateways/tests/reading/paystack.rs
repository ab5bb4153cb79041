//! Paystack: amounts in hundredths, references, and ids made from the body.

use serde_json::{Value, json};
use shiponce_domain::{Fact, Rank};

use crate::{Shop, claim, endpoint, merged, money};

fn shop() -> Shop {
    Shop::new(json!({ "gateway": "paystack" }))
}

fn event(name: &str, more: Value) -> Value {
    let data = json!({ "domain": "live", "reference": "T1", "amount": 50000, "currency": "NGN" });
    json!({ "event": name, "data": merged(data, more) })
}

#[test]
fn an_amount_is_in_hundredths_as_a_number_or_a_string() {
    for amount in [json!(50000), json!("50000")] {
        for (currency, minor) in [("NGN", 50000), ("XOF", 500)] {
            let body = event(
                "charge.success",
                json!({ "amount": amount, "currency": currency }),
            );
            assert_eq!(shop().fact(&body), Fact::captured(money(minor, currency)));
        }
    }
    assert!(
        shop()
            .read(&event(
                "charge.success",
                json!({ "amount": 50001, "currency": "XOF" })
            ))
            .meaning
            .is_err()
    );
}

#[test]
fn a_fee_on_top_is_no_mismatch_and_a_partial_debit_pays_only_what_it_took() {
    let figures = |requested: i64| {
        shop()
            .capture(&event(
                "charge.success",
                json!({ "requested_amount": requested }),
            ))
            .figures
    };
    assert!(figures(49000).contains(&money(49000, "NGN")));
    assert_eq!(figures(90000), [money(50000, "NGN")]);
}

#[test]
fn metadata_of_any_shape_comes_before_the_reference() {
    let claims = |metadata: Value| {
        shop()
            .read(&event("charge.success", json!({ "metadata": metadata })))
            .payment_event()
            .unwrap()
            .claims
            .clone()
    };
    for named in [json!({ "order_ref": "a" }), json!(r#"{"order_ref":"a"}"#)] {
        assert_eq!(
            claims(named),
            [claim(Rank::Key, "a"), claim(Rank::Field, "T1")]
        );
    }
    for empty in [json!(0), json!(""), Value::Null] {
        assert_eq!(claims(empty), [claim(Rank::Field, "T1")]);
    }
}

#[test]
fn two_refunds_of_one_payment_are_two_events() {
    let id = |refund: &str| {
        shop()
            .read(&event(
                "refund.processed",
                json!({ "refund_reference": refund }),
            ))
            .event_id
    };
    assert_ne!(id("R1"), id("R2"));
}

#[test]
fn test_and_live_never_meet_and_the_public_key_is_no_secret() {
    assert!(
        shop()
            .read(&event("charge.success", json!({ "domain": "test" })))
            .payment_event()
            .is_none()
    );
    for key in ["sk_test_1", "pk_live_1"] {
        assert!(
            endpoint(json!({ "gateway": "paystack", "secrets": [key] })).is_err(),
            "{key}"
        );
    }
}

#[test]
fn a_subscriptions_event_is_an_error_and_a_transfer_is_not_ours() {
    assert!(
        shop()
            .read(&event("subscription.disable", json!({})))
            .meaning
            .is_err()
    );
    assert!(shop().ignores(&event("transfer.success", json!({}))));
}

#[test]
fn an_unreadable_event_of_the_other_mode_still_names_its_order() {
    let reading = shop().read(&event("charge.novel", json!({ "domain": "test" })));
    assert_eq!(
        reading.foreign_event().unwrap().claims,
        [claim(Rank::Field, "T1")]
    );
}
