//! The Standard Webhooks signature: the HMAC-SHA256 of `ID.TIMESTAMP.BODY`, in base64.
//!
//! Its header lists `v1,DIGEST` for each of the sender's keys, with spaces between. Svix sends the
//! same three headers under names of its own.

use base64::prelude::{BASE64_STANDARD, Engine};
use shiponce_domain::Time;

use super::settings::Settings;
use crate::{
    Outgoing, Rejection,
    adapter::{Proof, Request},
    fields::header_event_id,
    signature::{any_match, hmac_sha256, unix_seconds},
};

const ID: &str = "webhook-id";
const TIMESTAMP: &str = "webhook-timestamp";
const SIGNATURE: &str = "webhook-signature";
const SVIX_ID: &str = "svix-id";
const SVIX_TIMESTAMP: &str = "svix-timestamp";
const SVIX_SIGNATURE: &str = "svix-signature";

pub(super) fn verify(settings: &Settings, request: Request) -> Result<Proof, Rejection> {
    let id = request.header_or(ID, SVIX_ID)?;
    let timestamp = request.header_or(TIMESTAMP, SVIX_TIMESTAMP)?;
    let offered: Vec<_> = request
        .header_or(SIGNATURE, SVIX_SIGNATURE)?
        .split(' ')
        .filter_map(|item| item.strip_prefix("v1,"))
        .flat_map(|item| BASE64_STANDARD.decode(item))
        .collect();
    let expected = digest(settings.secret.key(), id, timestamp, request.body);
    any_match([expected], &offered)?;
    Ok(Proof {
        signed_at: Some(unix_seconds(timestamp)?),
        event_id: header_event_id(id),
        transmission_id: None,
    })
}

pub(super) fn sign(settings: &Settings, event_id: &str, body: Vec<u8>, now: Time) -> Outgoing {
    let timestamp = now.timestamp().to_string();
    let digest = digest(settings.secret.key(), event_id, &timestamp, &body);
    let signature = format!("v1,{}", BASE64_STANDARD.encode(digest));
    Outgoing::json(body)
        .with_header(ID, event_id)
        .with_header(TIMESTAMP, &timestamp)
        .with_header(SIGNATURE, &signature)
}

fn digest(key: &[u8], id: &str, timestamp: &str, body: &[u8]) -> Vec<u8> {
    hmac_sha256(
        key,
        &[id.as_bytes(), b".", timestamp.as_bytes(), b".", body],
    )
}
