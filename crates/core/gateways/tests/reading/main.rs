//! What each gateway's bodies mean, a module per gateway.
//!
//! A test writes a body by hand, and [`Shop`] signs, verifies and reads it. Every body that reads
//! as a payment must also mean the same once scrubbed, and keep its ties under fresh ids, because
//! the drill plays it that way.
#![allow(clippy::unwrap_used, reason = "a failure here should fail the test")]

mod cashfree;
mod paypal;
mod paystack;
mod payu;
mod phonepe;
mod razorpay;
mod standard;
mod stripe;

use http::{HeaderMap, HeaderName};
use serde_json::{Value, json};
use shiponce_domain::{Capture, Claim, Fact, Money, PaymentEvent, Rank, Refund, Time};
use shiponce_gateways::{Endpoint, Meaning, Outgoing, Reading, Rejection, SettingError, fresh_id};

const NOW: Time = Time::UNIX_EPOCH;
const TAG: u32 = 7;

struct Shop {
    endpoint: Endpoint,
}

fn endpoint(settings: Value) -> Result<Endpoint, SettingError> {
    let settings = merged(
        json!({ "secrets": ["whsec_c2VjcmV0IG9mIHRoZSBzaG9w"] }),
        settings,
    );
    Endpoint::new(serde_json::from_value(settings).unwrap())
}

impl Shop {
    fn new(settings: Value) -> Self {
        Self {
            endpoint: endpoint(settings).unwrap(),
        }
    }

    /// A JSON string is sent as its text, for a form.
    fn sign(&self, body: &Value) -> Outgoing {
        let text = body
            .as_str()
            .map_or_else(|| body.to_string(), str::to_owned);
        self.endpoint.sign("evt", text.into_bytes(), NOW)
    }

    fn receive(&self, request: &Outgoing) -> Result<Reading, Rejection> {
        let mut headers = HeaderMap::new();
        for (name, value) in &request.headers {
            headers.append(HeaderName::try_from(name).unwrap(), value.parse().unwrap());
        }
        let body = request.body.clone().into();
        let verified = self
            .endpoint
            .verify(&headers, &request.query, &body, None, NOW)?;
        Ok(self.endpoint.read(&verified))
    }

    fn read(&self, body: &Value) -> Reading {
        self.receive(&self.sign(body)).unwrap()
    }

    fn ignores(&self, body: &Value) -> bool {
        matches!(self.read(body).meaning, Ok(Meaning::Ignored { .. }))
    }

    fn event_in(&self, body: Vec<u8>) -> PaymentEvent {
        let reading = self.receive(&self.endpoint.sign("evt", body, NOW)).unwrap();
        let event = reading.payment_event().cloned();
        event.unwrap_or_else(|| panic!("{reading:?}"))
    }

    fn event(&self, body: &Value) -> PaymentEvent {
        let body = self.sign(body).body;
        let event = self.event_in(body.clone());
        assert_eq!(self.event_in(self.endpoint.scrubbed(&body)), event);
        let fresh = self.event_in(self.endpoint.with_fresh_ids(&body, TAG));
        let renamed: Vec<_> = ids(&event).iter().map(|id| fresh_id(id, TAG)).collect();
        assert_eq!(ids(&fresh), renamed);
        event
    }

    fn fact(&self, body: &Value) -> Fact {
        self.event(body).facts.remove(0)
    }

    fn capture(&self, body: &Value) -> Capture {
        match self.fact(body) {
            Fact::Captured(capture) => capture,
            other => panic!("{other:?}"),
        }
    }

    fn refund(&self, body: &Value) -> Refund {
        self.event(body).refunds().next().unwrap().clone()
    }
}

/// The payment's id, its links, its invoice and subscription, and then the references.
fn ids(event: &PaymentEvent) -> Vec<String> {
    let mut ids: Vec<_> = event
        .gateway_refs()
        .iter()
        .map(ToString::to_string)
        .collect();
    ids.extend(event.claims.iter().map(|claim| claim.reference.to_string()));
    ids
}

/// `base` with the members of `more` added or replaced.
fn merged(mut base: Value, more: Value) -> Value {
    for (name, value) in more.as_object().unwrap() {
        base[name] = value.clone();
    }
    base
}

fn with_headers_renamed(mut request: Outgoing, from: &str, to: &str) -> Outgoing {
    for (name, _) in &mut request.headers {
        *name = name.replace(from, to);
    }
    request
}

fn money(minor: i64, currency: &str) -> Money {
    Money {
        currency: currency.parse().unwrap(),
        minor: minor.try_into().unwrap(),
    }
}

fn inr(minor: i64) -> Money {
    money(minor, "INR")
}

fn claim(rank: Rank, reference: &str) -> Claim {
    Claim::new(rank, reference.parse().unwrap())
}

#[test]
fn any_gateway_can_be_shared_and_only_some_have_invoices() {
    assert!(
        !endpoint(json!({ "gateway": "cashfree" }))
            .unwrap()
            .settings
            .shared_account
    );
    let shared = endpoint(json!({ "gateway": "cashfree", "shared_account": true }));
    assert!(shared.unwrap().settings.shared_account);
    let refused = endpoint(json!({ "gateway": "cashfree", "invoices": true }));
    assert_eq!(
        refused.err().unwrap().to_string(),
        "`invoices` does not apply to cashfree"
    );
}
