//! What vouches for a PayU request.
//!
//! Every request must carry the `url_token` in its query. A payment must
//! also have the right hash. A JSON notice is unsigned, so it is accepted on the token alone.

use std::collections::BTreeMap;

use secrecy::{ExposeSecret, SecretString};
use serde_json::value::{RawValue, to_raw_value};
use sha2::{Digest, Sha256};

use super::{body::hashed_payment, hash, settings::Settings};
use crate::{
    Outgoing, Rejection,
    adapter::{Proof, Request},
    form::Form,
    json::{self, Object},
    signature::any_match,
};

pub(super) fn verify(settings: &Settings, request: Request) -> Result<Proof, Rejection> {
    verify_token(&settings.url_token, request.query)?;
    match hashed_payment(request.body) {
        Some(form) => hash::verify(settings, &form)?,
        None => verify_notice(settings, request.body)?,
    }
    Ok(Proof::default())
}

/// Compares digests, so that the time taken does not give away the token's length.
fn verify_token(token: &SecretString, query: &str) -> Result<(), Rejection> {
    let query = Form::parse(query.as_bytes());
    let offered = Sha256::digest(query.get("token")).to_vec();
    let expected = Sha256::digest(token.expose_secret()).to_vec();
    any_match([expected], &[offered]).map_err(|_| Rejection::Token)
}

fn verify_notice(settings: &Settings, body: &[u8]) -> Result<(), Rejection> {
    let text = json::repair(body);
    let key = Object::parse(&text).unwrap_or_default().field("key");
    if key.is_present() && key.text() != settings.merchant_key {
        return Err(Rejection::Mismatch);
    }
    Ok(())
}

pub(super) fn sign(settings: &Settings, body: Vec<u8>) -> Outgoing {
    let mut outgoing = if json::looks_like_object(&body) {
        Outgoing::json(signed_json(settings, &body).unwrap_or(body))
    } else {
        let mut form = Form::parse(&body);
        hash::sign(settings, &mut form);
        Outgoing::form(form.encode())
    };
    outgoing.query = form_urlencoded::Serializer::new(String::new())
        .append_pair("token", settings.url_token.expose_secret())
        .finish();
    outgoing
}

/// The body with this endpoint's merchant key, if it names a merchant at all. A payment also gets
/// a new hash.
fn signed_json(settings: &Settings, body: &[u8]) -> Option<Vec<u8>> {
    let mut members: BTreeMap<String, Box<RawValue>> = serde_json::from_slice(body).ok()?;
    *members.get_mut("key")? = to_raw_value(&settings.merchant_key).ok()?;
    if let Some(mut form) = hashed_payment(body) {
        hash::sign(settings, &mut form);
        *members.get_mut("hash")? = to_raw_value(form.field("hash").text()).ok()?;
    }
    serde_json::to_vec(&members).ok()
}
