//! VyaparGateway's signature: the HMAC-SHA256 of `TIMESTAMP.BODY`, in hex. The signature and the
//! timestamp each have a header, whose name is a setting.

use shiponce_domain::Time;

use super::settings::Settings;
use crate::{
    Outgoing, Rejection,
    adapter::{Proof, Request},
    signature::{any_match, timestamped_hmac, unix_seconds},
};

pub(super) fn verify(settings: &Settings, request: Request) -> Result<Proof, Rejection> {
    let signature = request.header(&settings.signature_header)?;
    let timestamp = request.header(&settings.timestamp_header)?;
    let offered = hex::decode(signature).map_err(|_| Rejection::Malformed)?;
    let expected = timestamped_hmac(settings.secret.key(), timestamp, request.body);
    any_match([expected], &[offered])?;
    Ok(Proof {
        signed_at: Some(unix_seconds(timestamp)?),
        event_id: None,
        transmission_id: None,
    })
}

pub(super) fn sign(settings: &Settings, body: Vec<u8>, now: Time) -> Outgoing {
    let timestamp = now.timestamp().to_string();
    let signature = hex::encode(timestamped_hmac(settings.secret.key(), &timestamp, &body));
    Outgoing::json(body)
        .with_header(&settings.signature_header, &signature)
        .with_header(&settings.timestamp_header, &timestamp)
}
