//! What every adapter must do. A new one is tested by being listed.
//!
//! Each test builds an endpoint for every gateway, has it compose and sign a sample, and passes
//! that back through `verify` and `read`. `vectors.json` holds signatures made by other code.
#![allow(clippy::unwrap_used, reason = "a failure here should fail the test")]

use chrono::TimeDelta;
use http::{HeaderMap, HeaderName};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value, json};
use shiponce_domain::{
    DisputeResult, EventId, Fact, Money, PaymentEvent, PaymentLocator, Reference, RefundStatus,
    Time,
};
use shiponce_gateways::*;
use strum::VariantArray;

const SECRET: &str = "whsec_c2lnbmVkIGJ5IHRoZSBzdWl0ZQ==";

fn endpoint(gateway: &str, more: Value) -> Endpoint {
    let mut settings = json!({ "gateway": gateway, "secrets": [SECRET] });
    if gateway == "payu" {
        settings["merchant_key"] = json!("key");
        settings["url_token"] = json!("token");
    }
    if gateway == "phonepe" {
        settings["secrets"] = json!(["shop:word"]);
    }
    // Only PayPal itself can sign for a live endpoint.
    if gateway == "paypal" {
        settings["livemode"] = json!(false);
    }
    settings
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap_or_default());
    Endpoint::new(serde_json::from_value(settings).unwrap()).unwrap()
}

fn endpoints() -> impl Iterator<Item = Endpoint> {
    gateway_names().map(|name| endpoint(name, Value::Null))
}

fn now() -> Time {
    Time::from_timestamp(1_800_000_000, 0).unwrap()
}

fn sample(kind: SampleKind) -> Sample {
    let amount = Money::parse_major("159.20", "INR".parse().unwrap()).unwrap();
    Sample::new(kind, Reference::fitting("ord_1"), amount, now())
}

fn receive_at(endpoint: &Endpoint, request: &Outgoing, time: Time) -> Result<Reading, Rejection> {
    let mut headers = HeaderMap::new();
    for (name, value) in &request.headers {
        headers.append(HeaderName::try_from(name).unwrap(), value.parse().unwrap());
    }
    let body = request.body.clone().into();
    let verified = endpoint.verify(&headers, &request.query, &body, None, time)?;
    Ok(endpoint.read(&verified))
}

fn receive(endpoint: &Endpoint, request: &Outgoing) -> Result<Reading, Rejection> {
    receive_at(endpoint, request, now())
}

fn event_in(endpoint: &Endpoint, body: Vec<u8>) -> PaymentEvent {
    let reading = receive(endpoint, &endpoint.sign("evt", body, now())).unwrap();
    reading
        .payment_event()
        .unwrap_or_else(|| panic!("{endpoint}: {reading:?}"))
        .clone()
}

fn capture(endpoint: &Endpoint) -> Outgoing {
    endpoint.compose(&sample(SampleKind::Captured)).unwrap()
}

/// Every id in the event, whatever its kind.
fn ids_in(event: &PaymentEvent) -> Vec<String> {
    let mut ids = vec![payment_named(event)];
    ids.extend(event.alias.iter().map(ToString::to_string));
    ids.extend(event.gateway_refs().iter().map(ToString::to_string));
    ids.extend(event.claims.iter().map(|claim| claim.reference.to_string()));
    ids
}

fn payment_named(event: &PaymentEvent) -> String {
    match &event.payment {
        PaymentLocator::Id(id) => id.to_string(),
        PaymentLocator::Alias(id) | PaymentLocator::Subscription(id) => id.to_string(),
    }
}

/// Whether the event says what a sample of this kind is meant to.
fn means(kind: SampleKind, event: &PaymentEvent) -> bool {
    let amount = sample(kind).amount;
    match (kind, &event.facts[0]) {
        (SampleKind::Captured | SampleKind::OrderPaid, Fact::Captured(capture)) => {
            capture.charged == amount && capture.figures == [amount]
        }
        (SampleKind::Renewal, Fact::Captured(capture)) => {
            capture.charged == amount
                && event.subscription().is_some()
                && event.invoice().unwrap().period.is_some()
        }
        (SampleKind::Proration, Fact::Captured(_)) => {
            event.invoice().is_some_and(|invoice| invoice.is_proration)
        }
        (SampleKind::Subscription, Fact::Subscription(report)) => {
            report.change.terms == sample(kind).terms
        }
        (SampleKind::Authorized, Fact::Authorized { figure, .. }) => *figure == Some(amount),
        (SampleKind::Refund, Fact::Refund(refund)) => {
            refund.status == RefundStatus::Succeeded
                && refund.amount_minor == amount.minor
                && refund.currency == Some(amount.currency)
        }
        (SampleKind::RefundPending, Fact::Refund(refund)) => refund.status == RefundStatus::Pending,
        (SampleKind::DisputeLost, Fact::Dispute(dispute)) => {
            dispute.result == Some(DisputeResult::Lost)
                && dispute.amount_minor == Some(amount.minor)
        }
        (SampleKind::RefundFailed, Fact::Refund(refund)) => refund.status == RefundStatus::Failed,
        (SampleKind::DisputeOpened, Fact::Dispute(dispute)) => dispute.result.is_none(),
        (SampleKind::DisputeClosed, Fact::Dispute(dispute)) => dispute.result.is_some(),
        (SampleKind::Pending, Fact::Pending)
        | (SampleKind::Failed, Fact::Failed { .. })
        | (SampleKind::Expired, Fact::Cancelled) => true,
        _ => false,
    }
}

#[test]
fn every_sample_verifies_and_means_what_its_kind_says() {
    for endpoint in endpoints() {
        let paid = event_in(&endpoint, capture(&endpoint).body);
        let mut ids = Vec::new();
        assert_eq!(
            paid.likeliest_reference(),
            Some(&Reference::fitting("ord_1")),
            "{endpoint}"
        );
        for &kind in SampleKind::VARIANTS {
            let Some(request) = endpoint.compose(&sample(kind)) else {
                continue;
            };
            let reading = receive(&endpoint, &request).unwrap();
            let event = reading.payment_event().unwrap();
            assert!(means(kind, event), "{endpoint} {kind}: {event:?}");
            let is_same_payment = payment_named(event) == payment_named(&paid)
                || paid
                    .alias
                    .as_ref()
                    .is_some_and(|alias| alias.as_str() == payment_named(event));
            let is_another = match kind {
                SampleKind::Renewal | SampleKind::Proration | SampleKind::Subscription => true,
                SampleKind::Authorized | SampleKind::Expired => {
                    endpoint.kind == GatewayKind::PayPal
                }
                _ => false,
            };
            assert_eq!(is_same_payment, !is_another, "{endpoint} {kind}");
            assert!(
                !ids.contains(&reading.event_id),
                "{endpoint} {kind} shares an event id"
            );
            ids.push(reading.event_id);
        }
    }
}

#[test]
fn each_attempt_and_each_renewal_is_another_payment_for_the_same_order() {
    let mut endpoints: Vec<_> = endpoints().collect();
    // With the reference as the payment's id, an order has only one payment.
    endpoints.retain(|endpoint| !matches!(endpoint.kind, GatewayKind::PayU | GatewayKind::PhonePe));
    endpoints
        .extend(["payu", "phonepe"].map(|name| endpoint(name, json!({ "reference_key": "udf1" }))));
    let second_part = Sample {
        attempt: 2,
        ..sample(SampleKind::Captured)
    };
    let second_renewal = Sample {
        number: 2,
        ..sample(SampleKind::Renewal)
    };
    for endpoint in endpoints {
        for second in [&second_part, &second_renewal] {
            let Some(first) = endpoint.compose(&sample(second.kind)) else {
                continue;
            };
            let first = event_in(&endpoint, first.body);
            let second = event_in(&endpoint, endpoint.compose(second).unwrap().body);
            assert_ne!(first.payment, second.payment, "{endpoint}");
            assert_eq!(
                first.likeliest_reference(),
                second.likeliest_reference(),
                "{endpoint}"
            );
            assert_eq!(first.subscription(), second.subscription(), "{endpoint}");
        }
    }
}

#[test]
fn a_retry_is_the_same_event_and_another_amount_is_not() {
    for endpoint in endpoints() {
        let body = capture(&endpoint).body;
        let later = now() + TimeDelta::days(3);
        let changed = endpoint.with_other_amounts(&body);
        let id = |body: &[u8], time| {
            receive_at(&endpoint, &endpoint.sign("evt", body.to_vec(), time), time)
                .unwrap()
                .event_id
        };
        let first = id(&body, now());
        assert_eq!(id(&body, later), first, "{endpoint}");
        assert_eq!(id(&changed, now()), first, "{endpoint}");
        let respaced = [&body[..], b"\n"].concat();
        assert!(endpoint.is_same_event(&body, &respaced), "{endpoint}");
        assert!(!endpoint.is_same_event(&body, &changed), "{endpoint}");
    }
}

#[test]
fn scrubbing_keeps_the_meaning_and_fresh_ids_keep_the_amounts() {
    for endpoint in endpoints() {
        for body in SampleKind::VARIANTS
            .iter()
            .filter_map(|kind| Some(endpoint.compose(&sample(*kind))?.body))
        {
            let scrubbed = endpoint.scrubbed(&body);
            let event = event_in(&endpoint, body.clone());
            assert!(
                !String::from_utf8_lossy(&scrubbed).contains("example"),
                "{endpoint}"
            );
            assert_eq!(event_in(&endpoint, scrubbed), event, "{endpoint}");
            let fresh = event_in(&endpoint, endpoint.with_fresh_ids(&body, 7));
            let renamed: Vec<_> = ids_in(&event).iter().map(|id| fresh_id(id, 7)).collect();
            assert_eq!(ids_in(&fresh), renamed, "{endpoint}");
            assert_eq!(fresh.class(), event.class(), "{endpoint}");
        }
    }
}

#[test]
fn each_currency_arrives_in_iso_minor_units() {
    for endpoint in endpoints()
        .filter(|endpoint| !matches!(endpoint.kind, GatewayKind::PayU | GatewayKind::PhonePe))
    {
        for (major, code) in [
            ("500", "JPY"),
            ("1.230", "KWD"),
            ("500", "ISK"),
            ("500", "UGX"),
            ("500", "MGA"),
            ("0.07", "USD"),
        ] {
            let amount = Money::parse_major(major, code.parse().unwrap()).unwrap();
            let body = endpoint
                .compose(&Sample {
                    amount: amount.clone(),
                    ..sample(SampleKind::Captured)
                })
                .unwrap()
                .body;
            if endpoint.kind == GatewayKind::Stripe && matches!(code, "ISK" | "UGX" | "MGA") {
                let on_the_wire = if code == "MGA" { 500 } else { 50000 };
                let member = format!("\"amount\":{on_the_wire},");
                assert!(String::from_utf8_lossy(&body).contains(&member));
            }
            let event = event_in(&endpoint, body);
            let Fact::Captured(capture) = &event.facts[0] else {
                panic!("{endpoint} {code}: {event:?}");
            };
            assert_eq!(capture.charged, amount, "{endpoint} {code}");
            assert_eq!(capture.figures, [amount], "{endpoint} {code}");
        }
    }
}

/// `VECTORS` may name another file of the same form.
#[test]
fn signatures_from_the_gateways_own_sdks_verify() {
    let vectors = std::env::var("VECTORS")
        .map_or(include_str!("vectors.json").to_owned(), |path| {
            std::fs::read_to_string(path).unwrap()
        });
    let vectors: Vec<Value> = serde_json::from_str(&vectors).unwrap();
    assert!(vectors.len() >= 10);
    for vector in vectors {
        let text = |name: &str| vector[name].as_str().unwrap();
        let more = match text("gateway") {
            "payu" => json!({ "secrets": [text("salt")], "merchant_key": text("key") }),
            "paypal" => {
                json!({ "secrets": [text("webhook_id")], "certificate": text("certificate_pem") })
            }
            "phonepe" => {
                json!({ "secrets": [format!("{}:{}", text("username"), text("password"))] })
            }
            _ => json!({ "secrets": [text("secret")] }),
        };
        let headers = vector["headers"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| (name.clone(), value.as_str().unwrap().to_owned()));
        let request = Outgoing {
            headers: headers.collect(),
            query: "token=token".to_owned(),
            body: vector["body"].as_str().unwrap().into(),
        };
        let gateway = vector["gateway"].as_str().unwrap();
        let signed_at = Time::from_timestamp(1_700_000_000, 0).unwrap();
        assert_eq!(
            receive_at(&endpoint(gateway, more), &request, signed_at).is_ok(),
            vector["valid"] != false,
            "{vector}"
        );
        assert!(
            receive_at(&endpoint(gateway, Value::Null), &request, signed_at).is_err(),
            "{vector}"
        );
    }
}

#[test]
fn payu_reads_multipart_and_refuses_a_repeated_field() {
    let payu = endpoint("payu", Value::Null);
    let form = capture(&payu);
    let part = |(name, value)| {
        format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
    };
    let multipart = form_urlencoded::parse(&form.body)
        .map(part)
        .collect::<String>()
        + "--edge--\r\n";
    let reading = receive(
        &payu,
        &Outgoing {
            body: multipart.into(),
            ..form.clone()
        },
    )
    .unwrap();
    assert_eq!(
        reading.payment_event(),
        receive(&payu, &form).unwrap().payment_event()
    );
    let doubled = Outgoing {
        body: [&form.body[..], b"&amount=1.00"].concat(),
        ..form
    };
    assert_eq!(receive(&payu, &doubled).err(), Some(Rejection::Malformed));
}

#[test]
fn vyapars_header_names_can_be_changed() {
    let renamed = endpoint(
        "vyapar",
        json!({ "signature_header": "X-Sign", "timestamp_header": "X-Time" }),
    );
    assert!(receive(&renamed, &capture(&renamed)).is_ok());
    assert_eq!(
        receive(&renamed, &capture(&endpoint("vyapar", Value::Null))).err(),
        Some(Rejection::Missing)
    );
}

/// A change to one byte.
#[derive(Clone, Copy, Debug)]
enum Damage {
    Flip { place: Index, bits: u8 },
    Remove { place: Index },
    Insert { place: Index, byte: u8 },
}

fn damage() -> impl Strategy<Value = Damage> {
    prop_oneof![
        (any::<Index>(), 1..=u8::MAX).prop_map(|(place, bits)| Damage::Flip { place, bits }),
        any::<Index>().prop_map(|place| Damage::Remove { place }),
        any::<(Index, u8)>().prop_map(|(place, byte)| Damage::Insert { place, byte }),
    ]
}

fn damaged(mut bytes: Vec<u8>, damage: Damage) -> Vec<u8> {
    let length = bytes.len();
    match damage {
        Damage::Flip { place, bits } => bytes[place.index(length)] ^= bits,
        Damage::Remove { place } => _ = bytes.remove(place.index(length)),
        Damage::Insert { place, byte } => bytes.insert(place.index(length), byte),
    }
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn no_input_panics(
        noise in any::<Vec<u8>>(),
        header in "[ -~]{0,80}",
        damage in prop::array::uniform3(damage()),
        kind in prop::sample::select(SampleKind::VARIANTS)
    ) {
        for endpoint in endpoints() {
            let mut request = endpoint.compose(&sample(kind)).unwrap_or_else(|| capture(&endpoint));
            let spoiled = damage.into_iter().fold(request.body.clone(), damaged);
            for body in [noise.clone(), spoiled] {
                let stored = Verified::from_receipt(EventId::fitting("evt"), body.clone().into());
                let reading = endpoint.read(&stored);
                let fault = reading.meaning.err().map(|fault| fault.to_string());
                let fault = fault.unwrap_or_default();
                let texts = format!("{}{fault}", reading.event_type);
                prop_assert!(!texts.contains('\0'), "Postgres could not store this");
                prop_assert!(endpoint.is_same_event(&body, &body));
                endpoint.with_fresh_ids(&endpoint.scrubbed(&body), 1);
            }
            for (_, value) in &mut request.headers {
                value.clone_from(&header);
            }
            request.query.clone_from(&header);
            prop_assert!(receive(&endpoint, &request).is_err());
        }
    }

    #[test]
    fn no_change_to_signed_content_verifies(damage in damage()) {
        // PhonePe signs nothing.
        for endpoint in endpoints().filter(|endpoint| endpoint.kind != GatewayKind::PhonePe) {
            let original = capture(&endpoint);
            let changed = Outgoing {
                body: damaged(original.body.clone(), damage),
                ..original.clone()
            };
            // PayU's hash covers only some fields, and those decoded.
            let is_unsigned_part = endpoint.kind == GatewayKind::PayU
                && endpoint.is_same_event(&original.body, &changed.body);
            prop_assert!(is_unsigned_part || receive(&endpoint, &changed).is_err(), "{}", endpoint);
        }
    }

    #[test]
    fn odd_text_in_a_field_that_is_not_needed_loses_no_payment(
        bytes in any::<Vec<u8>>(),
        escapes in r"(\\u[0d][0-9a-f]{3}|\\[nt/\\]|\\u0000){0,6}"
    ) {
        for endpoint in endpoints() {
            let mut body = capture(&endpoint).body;
            let paid = event_in(&endpoint, body.clone());
            let mut odd = bytes.clone();
            // These two would end the JSON string, or begin an escape.
            odd.retain(|byte| *byte != b'"' && *byte != b'\\');
            odd.extend(escapes.bytes());
            if endpoint.kind == GatewayKind::PayU {
                let odd: String = form_urlencoded::byte_serialize(&odd).collect();
                body.extend(format!("&udf2={odd}&lastname={odd}").bytes());
            } else {
                body.splice(1..1, [b"\"note", &odd[..], b"\":\"", &odd[..], b"\","].concat());
            }
            prop_assert_eq!(event_in(&endpoint, body), paid, "{}", endpoint);
        }
    }
}
