//! Cashfree's signature: the HMAC-SHA256 of the timestamp followed by the body, in base64.

use base64::prelude::{BASE64_STANDARD, Engine};
use shiponce_domain::Time;

use super::settings::Settings;
use crate::{
    Outgoing, Rejection,
    adapter::{Proof, Request},
    signature::{any_match, hmac_sha256, unix_seconds},
};

const SIGNATURE: &str = "x-webhook-signature";
const TIMESTAMP: &str = "x-webhook-timestamp";
/// A payment link's events use the same formula under these names.
const LINK_SIGNATURE: &str = "x-cashfree-signature";
const LINK_TIMESTAMP: &str = "x-cashfree-timestamp";

pub(super) fn verify(settings: &Settings, request: Request) -> Result<Proof, Rejection> {
    let signature = request.header_or(SIGNATURE, LINK_SIGNATURE)?;
    let timestamp = request.header_or(TIMESTAMP, LINK_TIMESTAMP)?;
    // Nothing separates the two, so the timestamp's last digits could pass for the body's first.
    if request.body.first().is_some_and(u8::is_ascii_digit) {
        return Err(Rejection::Malformed);
    }
    let offered = BASE64_STANDARD
        .decode(signature)
        .map_err(|_| Rejection::Malformed)?;
    let expected = digest(settings.secret.key(), timestamp, request.body);
    any_match([expected], &[offered])?;
    Ok(Proof {
        signed_at: Some(unix_seconds(timestamp)?),
        event_id: None,
        transmission_id: None,
    })
}

pub(super) fn sign(settings: &Settings, body: Vec<u8>, now: Time) -> Outgoing {
    let timestamp = now.timestamp_millis().to_string();
    let signature = digest(settings.secret.key(), &timestamp, &body);
    Outgoing::json(body)
        .with_header(SIGNATURE, &BASE64_STANDARD.encode(signature))
        .with_header(TIMESTAMP, &timestamp)
}

fn digest(key: &[u8], timestamp: &str, body: &[u8]) -> Vec<u8> {
    hmac_sha256(key, &[timestamp.as_bytes(), body])
}
