//! What each gateway's description promises of its settings and its secrets.
#![allow(clippy::unwrap_used, reason = "a failure here should fail the test")]

use secrecy::ExposeSecret;
use serde_json::{Value, json};
use shiponce_gateways::{EndpointSettings, GatewayKind, NamedSecret, export::Field};
use strum::VariantArray;

fn settings(table: Value) -> EndpointSettings {
    serde_json::from_value(table).unwrap()
}

fn payu() -> EndpointSettings {
    settings(
        json!({ "gateway": "payu", "secrets": ["new", "old"], "url_token": "token", "api": {} }),
    )
}

fn razorpay() -> EndpointSettings {
    settings(
        json!({ "gateway": "razorpay", "secrets": ["hook"], "api": { "key": "id", "secret": "word" } }),
    )
}

fn spelled(secrets: Vec<NamedSecret>) -> Vec<String> {
    let spell = |(name, value): NamedSecret| format!("{name}={}", value.expose_secret());
    secrets.into_iter().map(spell).collect()
}

#[test]
fn webhooks_and_the_api_each_list_their_own_secrets() {
    assert_eq!(spelled(razorpay().webhook_secrets_mut()), ["secrets=hook"]);
    assert_eq!(
        spelled(razorpay().api_secrets_mut()),
        ["api.key=id", "api.secret=word"]
    );
    assert_eq!(
        spelled(payu().webhook_secrets_mut()),
        ["secrets=new", "secrets=old", "url_token=token"]
    );
    assert_eq!(spelled(payu().api_secrets_mut()), ["secrets=new"]);
}

#[test]
fn blinding_leaves_only_the_secrets_that_the_api_takes() {
    let left = |settings: EndpointSettings| {
        let known = ["new", "old", "token", "hook", "id", "word"];
        let secrets = settings
            .all_secrets()
            .map(|secret| secret.expose_secret().to_owned());
        Vec::from_iter(secrets.filter(|secret| known.contains(&secret.as_str())))
    };
    assert_eq!(left(payu().blinded_except_api()), ["new"]);
    assert_eq!(left(razorpay().blinded_except_api()), ["id", "word"]);
    assert!(left(payu().blinded()).is_empty());
}

#[test]
fn every_export_names_the_payments_column_in_headings_that_can_match() {
    for kind in GatewayKind::VARIANTS {
        let headings = kind.gateway().export.headings;
        assert!(
            headings.iter().any(|(field, _)| *field == Field::Payment),
            "{kind}"
        );
        for heading in headings.iter().flat_map(|(_, names)| *names) {
            let is_simple = |c: char| c.is_lowercase() || c.is_numeric();
            assert!(heading.chars().all(is_simple), "{kind}: {heading}");
        }
    }
}
