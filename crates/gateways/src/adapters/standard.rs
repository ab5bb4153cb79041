//! Standard Webhooks, carrying shiponce's own payload, for any other sender.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use serde_json::json;
use shiponce_domain::{Fact, Key, PaymentEvent, Refund, RefundStatus, Time};

use crate::{
    EndpointSettings, Meaning, Outgoing, Rejection, Request, Sample, SampleKind, SettingError,
    Unreadable,
    adapter::{Adapter, Parsed, Proof},
    fields::references,
    json::{self, Object},
    signature::{any_match, hmac_sha256, unix_seconds},
};

const ID: &str = "webhook-id";
const TIMESTAMP: &str = "webhook-timestamp";
const SIGNATURE: &str = "webhook-signature";

pub struct Standard;

/// Unlike Stripe's, which has the same prefix, this secret is base64.
fn decode(secret: &[u8]) -> Option<Vec<u8>> {
    let encoded = str::from_utf8(secret)
        .ok()?
        .trim_start_matches("whsec_")
        .trim_end_matches('=');
    BASE64_STANDARD_NO_PAD
        .decode(encoded)
        .ok()
        .filter(|key| !key.is_empty())
}

fn digest(key: &[u8], id: &str, timestamp: &str, body: &[u8]) -> Vec<u8> {
    hmac_sha256(
        key,
        &[id.as_bytes(), b".", timestamp.as_bytes(), b".", body],
    )
}

impl Adapter for Standard {
    fn name(&self) -> &'static str {
        super::STANDARD
    }

    fn own_settings(&self) -> &'static [&'static str] {
        &["tolerance_seconds"]
    }

    fn check(&self, settings: &EndpointSettings) -> Result<(), SettingError> {
        let are_keys = settings.keys().all(|secret| decode(secret).is_some());
        are_keys
            .then_some(())
            .ok_or_else(|| SettingError::new("secrets", "must each be whsec_ and a key in base64"))
    }

    fn default_tolerance_seconds(&self) -> Option<u32> {
        Some(300)
    }

    fn verify(&self, settings: &EndpointSettings, request: Request) -> Result<Proof, Rejection> {
        let (id, timestamp) = (request.header(ID)?, request.header(TIMESTAMP)?);
        let offered = request
            .header(SIGNATURE)?
            .split(' ')
            .filter_map(|item| item.strip_prefix("v1,"));
        let offered: Vec<_> = offered
            .flat_map(|item| BASE64_STANDARD.decode(item))
            .collect();
        any_match(
            settings
                .keys()
                .filter_map(decode)
                .map(|key| digest(&key, id, timestamp, request.body)),
            &offered,
        )?;
        let event_id = (!id.is_empty()).then(|| Key::fitting(id));
        Ok(Proof {
            signed_at: Some(unix_seconds(timestamp)?),
            event_id,
        })
    }

    fn parse(&self, _settings: &EndpointSettings, body: &[u8]) -> Result<Parsed, Unreadable> {
        let text = json::repair(body);
        let event = Object::parse(&text)?;
        let (event_type, gateway_time) = (
            event.field("type").text().to_owned(),
            event.field("timestamp").time(),
        );
        let meaning = meaning(&event_type, &event.object("data"), gateway_time);
        let meaning =
            meaning.map_err(|fault| fault.about(event.object("data").field("payment_id")));
        Ok(Parsed {
            event_id: None,
            event_type,
            gateway_time,
            meaning,
        })
    }

    fn content(&self, body: &[u8]) -> Vec<u8> {
        json::canonical(body, |name| name != "timestamp")
    }

    fn sign(
        &self,
        settings: &EndpointSettings,
        event_id: &str,
        body: Vec<u8>,
        now: Time,
    ) -> Outgoing {
        let (key, timestamp) = (
            decode(settings.signing_key()).unwrap_or_default(),
            now.timestamp().to_string(),
        );
        let signature = format!(
            "v1,{}",
            BASE64_STANDARD.encode(digest(&key, event_id, &timestamp, &body))
        );
        Outgoing::json(
            body,
            &[
                (ID, event_id),
                (TIMESTAMP, &timestamp),
                (SIGNATURE, &signature),
            ],
        )
    }

    fn compose(&self, _settings: &EndpointSettings, sample: &Sample) -> Option<Vec<u8>> {
        let event_type = match sample.kind {
            SampleKind::Authorized => "payment.authorized",
            SampleKind::Captured => "payment.captured",
            SampleKind::Failed => "payment.failed",
            SampleKind::Refund => "refund.succeeded",
            SampleKind::RefundFailed => "refund.failed",
            _ => return None,
        };
        let mut data = json!({ "reference": sample.reference, "payment_id": sample.payment_id(),
            "amount_minor": sample.amount.minor, "currency": sample.amount.currency });
        if event_type.starts_with("refund.") {
            data["refund_id"] = json!(sample.case_id());
        }
        Some(
            json!({ "type": event_type, "timestamp": sample.time, "data": data })
                .to_string()
                .into_bytes(),
        )
    }

    fn impersonal_paths(&self) -> &'static [&'static str] {
        &[
            "type|timestamp",
            "data.reference|payment_id|refund_id|amount_minor|currency",
        ]
    }
}

fn meaning(
    event_type: &str,
    data: &Object,
    gateway_time: Option<Time>,
) -> Result<Meaning, Unreadable> {
    let amount = || {
        data.field("amount_minor")
            .minor(data.field("currency").currency()?)
    };
    let refund = |status| -> Result<Fact, Unreadable> {
        let (refund_id, amount_minor) = (
            data.field("refund_id").id()?,
            data.field("amount_minor").scaled(0)?,
        );
        Ok(Fact::Refund(Refund {
            refund_id,
            status,
            amount_minor,
            merchant_ref: None,
            gateway_time,
        }))
    };
    let fact = match event_type {
        "payment.authorized" => Fact::Authorized {
            figure: Some(amount()?),
        },
        "payment.captured" => Fact::captured(amount()?),
        "payment.failed" => Fact::Failed,
        "refund.succeeded" => refund(RefundStatus::Succeeded)?,
        "refund.failed" => refund(RefundStatus::Failed)?,
        _ => {
            return Ok(Meaning::unhandled_type(
                data.field("payment_id").optional_id(),
            ));
        }
    };
    let references = references(&[data.field("reference")])?;
    Ok(PaymentEvent {
        references,
        ..PaymentEvent::new(data.field("payment_id").id()?, fact)
    }
    .into())
}
