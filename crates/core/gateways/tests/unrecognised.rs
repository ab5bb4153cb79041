//! No adapter passes over an event about money, or guesses what it says.
//!
//! Each sample of each gateway is read again with every field left out in turn, and with every status
//! and type changed. It must then be an error, or still say the same of the money.
#![allow(clippy::unwrap_used, reason = "a failure here should fail the test")]

use serde_json::{Value, json};
use shiponce_domain::{EventId, Fact, Money, Reference, Time};
use shiponce_gateways::*;
use strum::VariantArray;

fn endpoints() -> impl Iterator<Item = Endpoint> {
    gateway_names().map(|name| {
        let mut settings =
            json!({ "gateway": name, "secrets": ["whsec_c2lnbmVkIGJ5IHRoZSBzdWl0ZQ=="] });
        if name == "payu" {
            settings["merchant_key"] = json!("key");
            settings["url_token"] = json!("token");
        }
        if name == "phonepe" {
            settings["secrets"] = json!(["shop:word"]);
        }
        Endpoint::new(serde_json::from_value(settings).unwrap()).unwrap()
    })
}

/// A body as a tree, whether it is JSON or a form.
#[derive(Clone)]
struct Body {
    tree: Value,
    is_form: bool,
}

impl Body {
    fn of(endpoint: &Endpoint, kind: SampleKind) -> Option<Self> {
        let amount = Money::parse_major("159.25", "INR".parse().unwrap()).unwrap();
        let time = Time::from_timestamp(1_800_000_000, 0).unwrap();
        let sample = Sample::new(kind, Reference::fitting("ord_1"), amount, time);
        let bytes = endpoint.compose(&sample)?.body;
        let json: Option<Value> = serde_json::from_slice(&bytes).ok();
        let fields = || form_urlencoded::parse(&bytes).map(|(name, value)| (name, json!(value)));
        Some(Self {
            is_form: json.is_none(),
            tree: json.unwrap_or_else(|| fields().collect()),
        })
    }

    fn bytes(&self) -> Vec<u8> {
        if !self.is_form {
            return self.tree.to_string().into_bytes();
        }
        let fields = self.tree.as_object().unwrap().iter();
        let fields = fields.map(|(name, value)| (name, value.as_str().unwrap()));
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .finish()
            .into_bytes()
    }

    /// The JSON pointer of every member, at any depth.
    fn paths(&self) -> Vec<String> {
        let mut paths = vec![String::new()];
        let mut next = 0;
        while let Some(path) = paths.get(next).cloned() {
            let members = self
                .tree
                .pointer(&path)
                .unwrap()
                .as_object()
                .into_iter()
                .flatten();
            paths.extend(members.map(|(name, _)| format!("{path}/{name}")));
            next += 1;
        }
        paths.split_off(1)
    }

    fn without(&self, path: &str) -> Self {
        let (parent, name) = path.rsplit_once('/').unwrap();
        let mut body = self.clone();
        body.tree
            .pointer_mut(parent)
            .unwrap()
            .as_object_mut()
            .unwrap()
            .remove(name);
        body
    }

    fn with(&self, path: &str, text: &str) -> Self {
        let mut body = self.clone();
        *body.tree.pointer_mut(path).unwrap() = json!(text);
        body
    }

    /// What it says of the money, or why it cannot be read. It is never ignored.
    fn money(&self, endpoint: &Endpoint, case: &str) -> Result<String, Unreadable> {
        let verified = Verified::from_receipt(EventId::fitting("evt"), self.bytes().into());
        let event = match endpoint.read(&verified).meaning? {
            Meaning::Payment(event) => event,
            other => panic!("{case}: {other:?}"),
        };
        Ok(match &event.facts[0] {
            Fact::Captured(capture) => format!("captured {}", capture.charged),
            Fact::Authorized { held, .. } => format!("held {held}"),
            Fact::Refund(refund) => {
                format!("refund {} {}", refund.amount_minor.get(), refund.status)
            }
            Fact::Dispute(dispute) => {
                format!("dispute {:?} {:?}", dispute.amount_minor, dispute.result)
            }
            _ => event.label(),
        })
    }
}

fn for_each_sample(check: impl Fn(&Endpoint, SampleKind, &Body, &str)) {
    for endpoint in endpoints() {
        let mut count = 0;
        for &kind in SampleKind::VARIANTS {
            if let Some(body) = Body::of(&endpoint, kind) {
                check(
                    &endpoint,
                    kind,
                    &body,
                    &body.money(&endpoint, "the sample").unwrap(),
                );
                count += 1;
            }
        }
        assert!(count >= 3, "{endpoint} has {count} samples");
    }
}

#[test]
fn with_any_field_left_out_an_event_is_an_error_or_says_the_same() {
    for_each_sample(|endpoint, kind, body, whole| {
        let mut errors = 0;
        for path in body.paths() {
            // Paystack names a refund only once it is under way, and nothing has moved until then.
            if (kind, path.as_str()) == (SampleKind::RefundPending, "/data/refund_reference") {
                continue;
            }
            let case = format!("{endpoint} {kind} without {path}");
            match body.without(&path).money(endpoint, &case) {
                // Only `unmappedstatus` tells PayU's released hold from a failure, and neither has money.
                Ok(money) if money == "failed" && whole == "cancelled" => {}
                // A dispute with no amount is for the whole payment.
                Ok(money) if money == whole.replace("Some(Minor(15925))", "None") => {}
                Ok(money) => assert_eq!(money, whole, "{case}"),
                Err(_) => errors += 1,
            }
        }
        assert!(errors > 0, "{endpoint} {kind} needs none of its fields");
    });
}

#[test]
fn a_status_that_is_not_known_is_an_error_wherever_money_moves() {
    for_each_sample(|endpoint, kind, body, whole| {
        let statuses = body
            .paths()
            .into_iter()
            .filter(|path| path.ends_with("status") || path.ends_with("/state"));
        let readings: Vec<_> = statuses
            .map(|path| {
                body.with(&path, "mystery")
                    .money(endpoint, &format!("{endpoint} {kind} {path}"))
            })
            .collect();
        for money in readings.iter().flatten() {
            assert!(
                money == whole || money == "failed",
                "{endpoint} {kind}: {money}"
            );
        }
        let moves_money = whole.starts_with("captured")
            || whole.starts_with("dispute")
            || whole.starts_with("subscription")
            || whole.ends_with("succeeded");
        let is_named = |fault: &Unreadable| fault.to_string().contains("stat");
        assert!(
            !moves_money
                || readings.is_empty()
                || readings
                    .iter()
                    .any(|money| money.as_ref().is_err_and(is_named)),
            "{endpoint} {kind} is applied whatever its status"
        );
    });
}

#[test]
fn a_type_that_is_not_known_is_an_error_if_its_family_is_about_money() {
    for_each_sample(|endpoint, kind, body, whole| {
        for path in ["/type", "/event", "/event_type", "/action"] {
            let Some(name) = body.tree.pointer(path).and_then(Value::as_str) else {
                continue;
            };
            // What else befalls an invoice moves no money.
            if !matches!(kind, SampleKind::Renewal | SampleKind::Proration) {
                let case = format!("{endpoint} {name}_mystery");
                let money = body
                    .with(path, &format!("{name}_mystery"))
                    .money(endpoint, &case);
                assert!(money.ok().is_none_or(|money| money == whole), "{case}");
            }
        }
    });
}

#[test]
fn an_amount_or_a_currency_that_cannot_be_read_is_an_error_or_was_not_needed() {
    for_each_sample(|endpoint, kind, body, whole| {
        let is_of_money = |path: &String| {
            ["amount", "amt", "total", "currency"]
                .iter()
                .any(|word| path.contains(word))
        };
        for path in body.paths().into_iter().filter(is_of_money) {
            let case = format!("{endpoint} {kind} {path}");
            let money = body.with(&path, "plenty").money(endpoint, &case);
            assert!(money.ok().is_none_or(|money| money == whole), "{case}");
        }
    });
}
