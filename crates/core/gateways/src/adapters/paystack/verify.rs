//! Paystack's signature: the HMAC-SHA512 of the body, in hex. It has no time, so it is good for ever.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha512;

use super::settings::Settings;
use crate::{
    Outgoing, Rejection,
    adapter::{Proof, Request},
    signature::any_match,
};

const SIGNATURE: &str = "x-paystack-signature";

pub(super) fn verify(settings: &Settings, request: Request) -> Result<Proof, Rejection> {
    let offered = hex::decode(request.header(SIGNATURE)?).map_err(|_| Rejection::Malformed)?;
    any_match([digest(settings, request.body)], &[offered])?;
    Ok(Proof::default())
}

pub(super) fn sign(settings: &Settings, body: Vec<u8>) -> Outgoing {
    let signature = hex::encode(digest(settings, &body));
    Outgoing::json(body).with_header(SIGNATURE, &signature)
}

fn digest(settings: &Settings, body: &[u8]) -> Vec<u8> {
    let mac = Hmac::<Sha512>::new_from_slice(settings.secret.key())
        .expect("HMAC takes a key of any length");
    mac.chain_update(body).finalize().into_bytes().to_vec()
}
