//! Razorpay's signature: the HMAC-SHA256 of the body, in hex.
//!
//! It covers no time and no header. So the event id is a convenience, and the payment's facts are
//! what stop a replay.

use super::settings::Settings;
use crate::{
    Outgoing, Rejection,
    adapter::{Proof, Request},
    fields::header_event_id,
    signature::{any_match, hmac_sha256},
};

const SIGNATURE: &str = "x-razorpay-signature";
const EVENT_ID: &str = "x-razorpay-event-id";

pub(super) fn verify(settings: &Settings, request: Request) -> Result<Proof, Rejection> {
    let offered = hex::decode(request.header(SIGNATURE)?).map_err(|_| Rejection::Malformed)?;
    let expected = hmac_sha256(settings.secret.key(), &[request.body]);
    any_match([expected], &[offered])?;
    Ok(Proof {
        signed_at: None,
        event_id: request.header(EVENT_ID).ok().and_then(header_event_id),
        transmission_id: None,
    })
}

pub(super) fn sign(settings: &Settings, event_id: &str, body: Vec<u8>) -> Outgoing {
    let signature = hex::encode(hmac_sha256(settings.secret.key(), &[&body]));
    Outgoing::json(body)
        .with_header(SIGNATURE, &signature)
        .with_header(EVENT_ID, event_id)
}
