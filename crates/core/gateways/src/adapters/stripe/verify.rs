//! Stripe's signature: one header, `t=TIMESTAMP,v1=DIGEST`, with a `v1` for each active secret.
//!
//! The digest is the HMAC-SHA256 of `TIMESTAMP.BODY`, in hex.

use shiponce_domain::Time;

use super::settings::Settings;
use crate::{
    Outgoing, Rejection,
    adapter::{Proof, Request},
    signature::{any_match, timestamped_hmac, unix_seconds},
};

const SIGNATURE: &str = "stripe-signature";

pub(super) fn verify(settings: &Settings, request: Request) -> Result<Proof, Rejection> {
    let header = request.header(SIGNATURE)?;
    let timestamp = items(header, "t=").next().ok_or(Rejection::Malformed)?;
    let offered: Vec<_> = items(header, "v1=").flat_map(hex::decode).collect();
    let expected = timestamped_hmac(settings.secret.key(), timestamp, request.body);
    any_match([expected], &offered)?;
    Ok(Proof {
        signed_at: Some(unix_seconds(timestamp)?),
        event_id: None,
        transmission_id: None,
    })
}

pub(super) fn sign(settings: &Settings, body: Vec<u8>, now: Time) -> Outgoing {
    let timestamp = now.timestamp().to_string();
    let signature = hex::encode(timestamped_hmac(settings.secret.key(), &timestamp, &body));
    Outgoing::json(body).with_header(SIGNATURE, &format!("t={timestamp},v1={signature}"))
}

fn items<'a>(header: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    header
        .split(',')
        .filter_map(move |item| item.trim().strip_prefix(prefix))
}
