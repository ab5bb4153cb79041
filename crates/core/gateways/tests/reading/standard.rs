//! Standard Webhooks, and times, which every gateway reads alike.

use serde_json::{Value, json};

use crate::{Shop, with_headers_renamed};

fn shop() -> Shop {
    Shop::new(json!({ "gateway": "standard" }))
}

fn refund_at(timestamp: &str) -> Value {
    let data = json!({ "payment_id": "p", "refund_id": "1", "amount_minor": 5, "currency": "EUR" });
    json!({ "type": "refund.succeeded", "timestamp": timestamp, "data": data })
}

#[test]
fn svix_headers_are_accepted() {
    let request = with_headers_renamed(shop().sign(&refund_at("")), "webhook-", "svix-");
    assert_eq!(shop().receive(&request).unwrap().event_id.as_str(), "evt");
}

#[test]
fn a_time_that_cannot_be_stored_is_absent() {
    let time = |text| shop().read(&refund_at(text)).gateway_time;
    for odd in [
        "9999-12-31T23:59:60Z",
        "2016-12-31T23:59:60Z",
        "9999-12-31T23:00:00-05:00",
        "0001-01-01T00:00:00Z",
    ] {
        assert_eq!(time(odd), None, "{odd}");
    }
    let last = time("9999-12-31T23:59:59.999999999Z").unwrap();
    assert_eq!(last.to_rfc3339(), "9999-12-31T23:59:59.999999+00:00");
}
