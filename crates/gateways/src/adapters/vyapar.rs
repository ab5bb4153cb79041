//! VyaparGateway. It publishes no specification, so this follows what its integrators report,
//! and the header names are settings.

use serde_json::json;
use shiponce_domain::{Fact, PaymentEvent, Time};

use crate::{
    EndpointSettings, Meaning, Outgoing, Rejection, Request, Sample, SampleKind, Unreadable,
    adapter::{Adapter, Parsed, Proof},
    fields::{derived_id, references},
    json::{self, Object},
    signature::{any_match, hmac_sha256, unix_seconds},
};

pub struct Vyapar;

/// The names of the signature and timestamp headers.
fn headers(settings: &EndpointSettings) -> (&str, &str) {
    (
        settings
            .signature_header
            .as_deref()
            .unwrap_or("x-vyapargateway-signature"),
        settings
            .timestamp_header
            .as_deref()
            .unwrap_or("x-vyapargateway-timestamp"),
    )
}

impl Adapter for Vyapar {
    fn name(&self) -> &'static str {
        "vyapar"
    }

    fn own_settings(&self) -> &'static [&'static str] {
        &[
            "tolerance_seconds",
            "currency",
            "signature_header",
            "timestamp_header",
        ]
    }

    fn default_tolerance_seconds(&self) -> Option<u32> {
        Some(300)
    }

    fn verify(&self, settings: &EndpointSettings, request: Request) -> Result<Proof, Rejection> {
        let (signature, timestamp) = headers(settings);
        let (offered, timestamp) = (request.header(signature)?, request.header(timestamp)?);
        let expected = settings
            .keys()
            .map(|key| hmac_sha256(key, &[timestamp.as_bytes(), b".", request.body]));
        any_match(expected, &Vec::from_iter(hex::decode(offered)))?;
        Ok(Proof {
            signed_at: Some(unix_seconds(timestamp)?),
            event_id: None,
        })
    }

    fn parse(&self, settings: &EndpointSettings, body: &[u8]) -> Result<Parsed, Unreadable> {
        let text = json::repair(body);
        let event = Object::parse(&text)?;
        let (order_id, status) = (event.field("order_id"), event.field("status").lowercase());
        let derived = order_id
            .is_present()
            .then(|| derived_id(&[order_id.text(), &status]));
        Ok(Parsed {
            event_id: event.field("event_id").event_id().or(derived),
            event_type: event
                .field("event")
                .or(event.field("status"))
                .text()
                .to_owned(),
            gateway_time: event.field("timestamp").time(),
            meaning: meaning(settings, &event, &status)
                .map_err(|fault| fault.about(event.field("upi_txn_id").or(order_id))),
        })
    }

    fn content(&self, body: &[u8]) -> Vec<u8> {
        json::canonical(body, |name| name != "timestamp")
    }

    fn sign(
        &self,
        settings: &EndpointSettings,
        _event_id: &str,
        body: Vec<u8>,
        now: Time,
    ) -> Outgoing {
        let (names, timestamp) = (headers(settings), now.timestamp().to_string());
        let signature = hex::encode(hmac_sha256(
            settings.signing_key(),
            &[timestamp.as_bytes(), b".", &body],
        ));
        Outgoing::json(body, &[(names.0, &signature), (names.1, &timestamp)])
    }

    fn compose(&self, _settings: &EndpointSettings, sample: &Sample) -> Option<Vec<u8>> {
        let status = match sample.kind {
            SampleKind::Captured => "success",
            SampleKind::Failed => "failed",
            SampleKind::Expired => "expired",
            _ => return None,
        };
        Some(sample.with_major_amounts(
            &json!({ "event": format!("payment.{status}"), "event_id": sample.event_id(),
            "status": status, "order_id": sample.order_id(), "client_txn_id": sample.reference,
            "upi_txn_id": sample.payment_id(), "amount": "@amount", "currency": sample.amount.currency,
            "payer_vpa": "buyer@example", "timestamp": sample.time.timestamp() }),
        ))
    }

    fn impersonal_paths(&self) -> &'static [&'static str] {
        &["event|event_id|status|order_id|client_txn_id|upi_txn_id|amount|currency|timestamp"]
    }
}

fn meaning(
    settings: &EndpointSettings,
    event: &Object,
    status: &str,
) -> Result<Meaning, Unreadable> {
    let payment_id = event.field("upi_txn_id").or(event.field("order_id"));
    // Some other event, a refund perhaps, could also have the status "success".
    let event_type = event.field("event");
    if event_type.is_present()
        && !matches!(
            event_type.text(),
            "payment.success" | "payment.failed" | "payment.expired"
        )
    {
        return Ok(Meaning::unhandled_type(payment_id.optional_id()));
    }
    let fact = match status {
        "success" => {
            let currency = event.field("currency");
            let currency = if currency.is_present() {
                currency.currency()?
            } else {
                settings.currency()
            };
            Fact::captured(event.field("amount").major(currency)?)
        }
        "failed" => Fact::Failed,
        "expired" => Fact::Cancelled,
        other => return Ok(Meaning::unknown_status(other, payment_id.optional_id())),
    };
    Ok(PaymentEvent {
        links: event.field("order_id").optional_id().into_iter().collect(),
        references: references(&[event.field("client_txn_id")])?,
        ..PaymentEvent::new(payment_id.id()?, fact)
    }
    .into())
}
