//! PayU: discounts, attempts, and payments as JSON.

use serde_json::{Value, json};
use shiponce_domain::Fact;
use shiponce_gateways::Rejection;

use crate::{Shop, inr};

fn shop() -> Shop {
    Shop::new(json!({ "gateway": "payu", "merchant_key": "k", "url_token": "t" }))
}

fn form(more: &str) -> Value {
    json!(format!("txnid=t1&mihpayid=6&amount=100.00&{more}"))
}

fn as_json() -> Value {
    json!({ "txnid": "t1", "mihpayid": 6, "amount": "100.00", "status": "success", "unmappedstatus": "captured", "key": "", "hash": "0" })
}

#[test]
fn a_discount_lowers_what_was_charged_and_not_what_it_pays_for() {
    let discounted =
        form("status=success&unmappedstatus=captured&discount=10.00&net_amount_debit=90");
    let capture = shop().capture(&discounted);
    assert_eq!(capture.charged, inr(9000));
    assert_eq!(capture.figures, [inr(10000)]);
    assert_eq!(capture.attempt.unwrap().as_str(), "6");
}

#[test]
fn a_debit_that_is_no_discount_changes_nothing() {
    for debit in ["0", "102.36", ""] {
        let body = form(&format!(
            "status=success&unmappedstatus=captured&net_amount_debit={debit}"
        ));
        assert_eq!(shop().capture(&body).charged, inr(10000), "{debit}");
    }
}

#[test]
fn failures_and_refunds_name_their_attempt() {
    let attempt = Some("6".parse().unwrap());
    let notice = json!({
        "action": "refund", "status": "success", "merchantTxnId": "t1", "mihpayid": " 6 ", "request_id": "9", "amt": "90",
    });
    assert_eq!(shop().refund(&notice).attempt, attempt);
    assert_eq!(
        shop().fact(&form("status=failure")),
        Fact::Failed { attempt }
    );
}

#[test]
fn a_hashed_payment_as_json_is_the_same_event_as_its_form() {
    let shop = shop();
    let form = form("status=success&unmappedstatus=captured");
    assert_eq!(shop.event(&as_json()), shop.event(&form));
    assert_eq!(shop.read(&as_json()).event_id, shop.read(&form).event_id);
    let mut request = shop.sign(&as_json());
    assert!(
        shop.endpoint
            .is_same_event(&request.body, &shop.sign(&form).body)
    );

    let text = String::from_utf8(request.body).unwrap();
    request.body = text.replace("100.00", "900.00").into_bytes();
    assert_eq!(shop.receive(&request).err(), Some(Rejection::Mismatch));
}

#[test]
fn a_payments_hash_vouches_for_nothing_without_the_token() {
    let mut request = shop().sign(&as_json());
    request.query.clear();
    assert_eq!(shop().receive(&request).err(), Some(Rejection::Token));
}

#[test]
fn any_other_payment_as_json_is_an_error() {
    let unhashed = json!({ "txnid": "t1", "amount": "100.00", "status": "success" });
    for body in [json!({ "result": as_json() }), unhashed] {
        let fault = shop().read(&body).meaning.unwrap_err();
        assert!(fault.to_string().contains("payment as JSON"), "{fault}");
    }
}
